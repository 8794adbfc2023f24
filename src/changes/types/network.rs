//! Network addresses. An `inet` or a `cidr` is a family, a prefix length and the address.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::pg::{Append, Fields, Malformed};

const IPV4: u8 = 2;
const IPV6: u8 = 3;

pub(super) fn print_address(
    mut fields: Fields<'_>,
    is_cidr: bool,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let (family, prefix_len, address) = (fields.u8()?, fields.u8()?, fields.rest());
    match (family, <[u8; 4]>::try_from(address), <[u8; 16]>::try_from(address)) {
        (IPV4, Ok(octets), _) => out.display(Ipv4Addr::from(octets)),
        (IPV6, _, Ok(octets)) => print_ipv6(octets.into(), out),
        _ => return Err(Malformed("a network address has an unknown family")),
    }
    if is_cidr || usize::from(prefix_len) != address.len() * 8 {
        out.push(b'/');
        out.integer(prefix_len);
    }
    Ok(())
}

/// As RFC 5952, except that the obsolete IPv4-compatible addresses keep their dotted form.
fn print_ipv6(address: Ipv6Addr, out: &mut Vec<u8>) {
    match (address.segments(), address.to_ipv4()) {
        ([0, 0, 0, 0, 0, 0, 1..=u16::MAX, _], Some(ipv4)) => out.display(format_args!("::{ipv4}")),
        _ => out.display(address),
    }
}

pub(super) fn print_mac_address(octets: &[u8], out: &mut Vec<u8>) {
    for (index, octet) in octets.chunks(1).enumerate() {
        if index > 0 {
            out.push(b':');
        }
        out.hex(octet);
    }
}
