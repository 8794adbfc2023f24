//! Tagged messages: their framing, and the few whose bodies a relay reads or writes.

use crate::pg::{Fields, Malformed};
use crate::replay::error::ErrorResponse;

/// Message tags. A letter may mean one thing from the consumer and another from the server.
pub(in crate::replay) mod tag {
    pub(in crate::replay) const AUTHENTICATION: u8 = b'R';
    pub(in crate::replay) const COPY_BOTH_RESPONSE: u8 = b'W';
    pub(in crate::replay) const COPY_DATA: u8 = b'd';
    pub(in crate::replay) const DATA_ROW: u8 = b'D';
    pub(in crate::replay) const ERROR_RESPONSE: u8 = b'E';
    pub(in crate::replay) const FUNCTION_CALL: u8 = b'F';
    pub(in crate::replay) const NOTICE_RESPONSE: u8 = b'N';
    pub(in crate::replay) const NOTIFICATION: u8 = b'A';
    pub(in crate::replay) const PARAMETER_STATUS: u8 = b'S';
    pub(in crate::replay) const PASSWORD: u8 = b'p';
    pub(in crate::replay) const QUERY: u8 = b'Q';
    pub(in crate::replay) const READY_FOR_QUERY: u8 = b'Z';
    pub(in crate::replay) const ROW_DESCRIPTION: u8 = b'T';
    pub(in crate::replay) const SYNC: u8 = b'S';
}

pub(in crate::replay) const HEADER_LEN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::replay) struct WireHeader {
    pub(in crate::replay) tag: u8,
    /// Of the whole message, its header included.
    pub(in crate::replay) len: usize,
}

impl WireHeader {
    /// The header that `bytes` begin with, or `None` if more bytes are needed.
    #[inline]
    pub(in crate::replay) fn parse(bytes: &[u8]) -> Result<Option<Self>, Malformed> {
        let Some(&[tag, len @ ..]) = bytes.first_chunk::<HEADER_LEN>() else { return Ok(None) };
        match i32::from_be_bytes(len) {
            len @ 4.. => Ok(Some(Self { tag, len: len as usize + 1 })),
            _ => Err(Malformed("a message has an invalid length")),
        }
    }
}

/// A whole message. It has no `Debug`, since it may hold a password.
pub(in crate::replay) struct WireMessage {
    pub(in crate::replay) tag: u8,
    pub(in crate::replay) body: Vec<u8>,
}

impl WireMessage {
    pub(in crate::replay) fn query(text: &[u8]) -> Self {
        Self { tag: tag::QUERY, body: [text, b"\0"].concat() }
    }

    /// An error that ends the connection.
    pub(in crate::replay) fn fatal(refusal: &ErrorResponse) -> Self {
        let (state, message) = (refusal.state.0, refusal.message.replace('\0', " "));
        let body = format!("SFATAL\0VFATAL\0C{state}\0Mwalscan: {message}\0\0");
        Self { tag: tag::ERROR_RESPONSE, body: body.into_bytes() }
    }

    /// Whether the server may send it at any time, and not in answer to anything.
    pub(in crate::replay) fn is_asynchronous(&self) -> bool {
        matches!(self.tag, tag::NOTICE_RESPONSE | tag::NOTIFICATION | tag::PARAMETER_STATUS)
    }

    pub(in crate::replay) fn write(&self, out: &mut Vec<u8>) {
        write(out, self.tag, &[&self.body]);
    }
}

/// Appends a message whose body is `parts`, which together must be shorter than 2 GiB.
#[inline]
pub(in crate::replay) fn write(out: &mut Vec<u8>, tag: u8, parts: &[&[u8]]) {
    let len = parts.iter().map(|part| part.len()).sum::<usize>() + 4;
    out.push(tag);
    out.extend_from_slice(&(len as u32).to_be_bytes());
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

/// The next `N` bytes, for a `from_be_bytes`.
pub(super) fn array<const N: usize>(fields: &mut Fields<'_>) -> Result<[u8; N], Malformed> {
    fields.bytes(N)?.try_into().map_err(|_| Malformed::TOO_SHORT)
}

/// The primary message of an ErrorResponse.
pub(in crate::replay) fn error_text(body: &[u8]) -> String {
    let text = body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(b"M"));
    String::from_utf8_lossy(text.unwrap_or_default()).into_owned()
}

/// The names in a RowDescription.
pub(in crate::replay) fn column_names(body: &[u8]) -> Result<Vec<String>, Malformed> {
    /// Table, column number, type, length, modifier and format.
    const AFTER_NAME: usize = 18;
    let mut fields = Fields::new(body);
    let count = u16::from_be_bytes(array(&mut fields)?);
    let name = |_| {
        let name = String::from_utf8_lossy(fields.c_string()?).into_owned();
        fields.skip(AFTER_NAME).map(|()| name)
    };
    (0..count).map(name).collect()
}

/// The values in a DataRow, as text.
pub(in crate::replay) fn column_values(body: &[u8]) -> Result<Vec<Option<String>>, Malformed> {
    let mut fields = Fields::new(body);
    let count = u16::from_be_bytes(array(&mut fields)?);
    let value = |_| match usize::try_from(i32::from_be_bytes(array(&mut fields)?)) {
        Ok(len) => Ok(Some(String::from_utf8_lossy(fields.bytes(len)?).into_owned())),
        Err(_) => Ok(None),
    };
    (0..count).map(value).collect()
}

/// The SCRAM mechanism that ties the login to the server's TLS certificate.
pub(in crate::replay) const SCRAM_PLUS: &[u8] = b"SCRAM-SHA-256-PLUS";

/// What an Authentication message asks of the consumer.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::replay) enum Authentication<'a> {
    /// Nothing more: it is let in.
    Ok,
    /// To choose one of these SASL mechanisms.
    Sasl(Vec<&'a [u8]>),
    /// A password, or the next step of an exchange.
    Challenge,
}

impl<'a> Authentication<'a> {
    const SASL: u32 = 10;

    pub(in crate::replay) fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(body);
        Ok(match u32::from_be_bytes(array(&mut fields)?) {
            0 => Self::Ok,
            Self::SASL => {
                let mut mechanisms = Vec::new();
                while let name @ [_, ..] = fields.c_string()? {
                    mechanisms.push(name);
                }
                Self::Sasl(mechanisms)
            }
            _ => Self::Challenge,
        })
    }

    pub(in crate::replay) fn offer(mechanisms: impl Iterator<Item = &'a [u8]>) -> WireMessage {
        let names = mechanisms.flat_map(|name| name.iter().copied().chain([0]));
        let body = Self::SASL.to_be_bytes().into_iter().chain(names).chain([0]).collect();
        WireMessage { tag: tag::AUTHENTICATION, body }
    }
}

/// What a consumer's first SCRAM message says of channel binding (RFC 5802).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::replay) enum ChannelBinding {
    Unused,
    /// It would use it, but saw no offer. A server that made one takes that for an attack.
    NotOffered,
    Used,
}

impl ChannelBinding {
    /// Reads a SASLInitialResponse.
    pub(in crate::replay) fn parse(body: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(body);
        fields.c_string()?;
        fields.skip(size_of::<i32>())?;
        Ok(match fields.rest() {
            [b'p', ..] => Self::Used,
            [b'y', ..] => Self::NotOffered,
            _ => Self::Unused,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_counts_itself() {
        assert_eq!(WireHeader::parse(b"Q\0\0\0"), Ok(None));
        assert_eq!(WireHeader::parse(b"X\0\0\0\x04"), Ok(Some(WireHeader { tag: b'X', len: 5 })));
        assert!(WireHeader::parse(b"Q\0\0\0\x03").is_err());
        assert!(WireHeader::parse(b"Q\x80\0\0\0").is_err());
    }

    #[test]
    fn reads_a_row_with_a_null() {
        let row = b"\0\x02\xFF\xFF\xFF\xFF\0\0\0\x02hi";
        assert_eq!(column_values(row), Ok(vec![None, Some("hi".to_owned())]));
        assert!(column_values(&row[..row.len() - 1]).is_err());
    }

    #[test]
    fn reads_and_writes_an_offer_of_mechanisms() {
        let body = b"\0\0\0\x0ASCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0";
        let mechanisms = vec![SCRAM_PLUS, b"SCRAM-SHA-256"];
        assert_eq!(Authentication::offer(mechanisms.iter().copied()).body, body);
        assert_eq!(Authentication::parse(body), Ok(Authentication::Sasl(mechanisms)));
    }
}
