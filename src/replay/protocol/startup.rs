//! The first packet of a connection, as `ProcessStartupPacket` reads it.

use crate::pg::{Fields, Malformed};

/// The server's `MAX_STARTUP_PACKET_LENGTH`, and the length word.
const MAX_LEN: usize = 10_004;
const CANCEL: u32 = 1234 << 16 | 5678;
const SSL: u32 = 1234 << 16 | 5679;
const GSS: u32 = 1234 << 16 | 5680;

/// The first byte of a TLS handshake, with which no packet of an allowed length begins.
pub(in crate::replay) const TLS_HANDSHAKE: u8 = 0x16;
pub(in crate::replay) const SSL_REQUEST: [u8; 8] = (8 << 32 | SSL as u64).to_be_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::replay) enum Startup {
    SslRequest,
    GssRequest,
    Cancel,
    /// Of any minor version: the consumer and the server settle that between them.
    Session {
        /// Whether it has `replication=database`, without which no logical slot can be started.
        is_logical: bool,
    },
}

impl Startup {
    /// The packet that `bytes` begin with and its length, or `None` if more bytes are needed.
    pub(in crate::replay) fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, Malformed> {
        let Some(&len) = bytes.first_chunk() else { return Ok(None) };
        let len = u32::from_be_bytes(len) as usize;
        if !(8..=MAX_LEN).contains(&len) {
            return Err(Malformed("the startup packet has an invalid length"));
        }
        let Some((&code, body)) = bytes.get(4..len).and_then(<[u8]>::split_first_chunk) else {
            return Ok(None);
        };
        let startup = match u32::from_be_bytes(code) {
            SSL => Self::SslRequest,
            GSS => Self::GssRequest,
            CANCEL => Self::Cancel,
            version if version >> 16 == 3 => Self::Session { is_logical: is_logical(body)? },
            _ => return Err(Malformed("only version 3 of the protocol is supported")),
        };
        Ok(Some((startup, len)))
    }
}

fn is_logical(parameters: &[u8]) -> Result<bool, Malformed> {
    let mut fields = Fields::new(parameters);
    let mut is_logical = false;
    while let name @ [_, ..] = fields.c_string()? {
        let value = fields.c_string()?;
        is_logical |= name == b"replication" && value == b"database";
    }
    Ok(is_logical)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packet(code: u32, body: &[u8]) -> Vec<u8> {
        [&(body.len() as u32 + 8).to_be_bytes(), &code.to_be_bytes(), body].concat()
    }

    #[test]
    fn tells_the_kinds_apart() {
        let session = |is_logical| Startup::Session { is_logical };
        for (packet, expected) in [
            (SSL_REQUEST.to_vec(), Startup::SslRequest),
            (packet(80_877_104, b""), Startup::GssRequest),
            (packet(80_877_102, &[7; 36]), Startup::Cancel),
            (packet(0x3_0000, b"user\0a\0replication\0true\0\0"), session(false)),
            (packet(0x3_0000, b"user\0replication\0database\0x\0\0"), session(false)),
            (packet(0x3_0002, b"replication\0database\0replication\0on\0\0"), session(true)),
        ] {
            assert_eq!(Startup::parse(&packet), Ok(Some((expected, packet.len()))));
            assert_eq!(Startup::parse(&packet[..packet.len() - 1]), Ok(None));
        }
    }

    #[test]
    fn refuses_a_bad_length_before_the_body_arrives() {
        for start in [&b"GET "[..], &[0, 0, 0, 7], &[0, 0, 0x27, 0x15]] {
            assert!(Startup::parse(start).is_err(), "{start:?}");
        }
        assert!(Startup::parse(&packet(0x2_0000, b"\0")).is_err());
        assert!(Startup::parse(&packet(0x3_0000, b"user\0a")).is_err());
    }
}
