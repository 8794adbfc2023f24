//! `aclitem`: grantee, grantor, a bit for each privilege, and a bit for each grant option.

use super::namer::{Namer, print_double_quoted};
use crate::catalog::rows::Role;
use crate::changes::types::error::Unprintable;
use crate::changes::types::scalar::Scalar;
use crate::pg::{Append, Fields, Oid};

/// From the lowest bit up.
const PRIVILEGES: &[u8] = b"arwdDxtXUCTcsAm";

pub(crate) fn print(
    namer: Namer<'_>,
    mut fields: Fields<'_>,
    is_input: bool,
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    namer.require(Scalar::AclItem)?;
    let (grantee, grantor) = (fields.oid()?, fields.oid()?);
    let (privileges, grant_options) = if namer.layout.has_wide_acl_items {
        (fields.u32()?, fields.u32()?)
    } else {
        (fields.u16()?.into(), fields.u16()?.into())
    };
    // PUBLIC has no name.
    if grantee.is_valid() {
        print_role(namer, grantee, is_input, out)?;
    }
    out.push(b'=');
    for (bit, &letter) in PRIVILEGES.iter().enumerate() {
        out.extend((privileges >> bit & 1 == 1).then_some(letter));
        out.extend((grant_options >> bit & 1 == 1).then_some(b'*'));
    }
    out.push(b'/');
    print_role(namer, grantor, is_input, out)
}

/// Unlike SQL, this syntax lets capitals, keywords and leading digits go unquoted.
fn print_role(
    namer: Namer<'_>,
    oid: Oid,
    is_input: bool,
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    let is_bare =
        |name: &[u8]| name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match namer.view.get::<Role>(oid).map(|role| role.name.bytes()) {
        Some(name) if is_bare(name) => out.extend_from_slice(name),
        Some(name) => print_double_quoted(name, out),
        None if is_input => return Err(Unprintable::DroppedRole),
        None => out.integer(oid.0),
    }
    Ok(())
}
