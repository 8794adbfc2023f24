//! The bodies of the CopyData messages in a replication stream.
//!
//! ```text
//! from the server     'w'  start:u64  end:u64  time:i64  the plugin's message
//!                     'k'  sent:u64  time:i64  wants_reply:u8
//! from the consumer   'r'  written:u64  flushed:u64  applied:u64  time:i64  wants_reply:u8
//! ```

use super::message::{self, array, tag};
use crate::pg::{Fields, Lsn, Malformed, Timestamp};

/// The server's `MaxAllocSize`, less the header. It could not have sent a longer message.
pub(in crate::replay) const MAX_DATA_LEN: usize = (1 << 30) - 26;

pub(in crate::replay) fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}

fn lsn(fields: &mut Fields<'_>) -> Result<Lsn, Malformed> {
    array(fields).map(u64::from_be_bytes).map(Lsn)
}

/// Appends an XLogData message. A logical walsender gives the same LSN as its start and its end.
#[inline]
pub(in crate::replay) fn write_data(out: &mut Vec<u8>, lsn: Lsn, time: Timestamp, data: &[u8]) {
    let mut header = [b'w'; 25];
    header[1..9].copy_from_slice(&lsn.0.to_be_bytes());
    header[9..17].copy_from_slice(&lsn.0.to_be_bytes());
    header[17..].copy_from_slice(&time.0.to_be_bytes());
    message::write(out, tag::COPY_DATA, &[&header, data]);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::replay) struct Keepalive {
    /// Every commit before this has been sent, so a consumer may confirm it.
    pub(in crate::replay) sent: Lsn,
    pub(in crate::replay) wants_reply: bool,
}

impl Keepalive {
    /// Of the whole message.
    pub(in crate::replay) const LEN: usize = message::HEADER_LEN + 18;

    /// `None` if the body is of another kind.
    pub(in crate::replay) fn parse(body: &[u8]) -> Result<Option<Self>, Malformed> {
        let [b'k', rest @ ..] = body else { return Ok(None) };
        let mut fields = Fields::new(rest);
        let sent = lsn(&mut fields)?;
        fields.skip(size_of::<Timestamp>())?;
        Ok(Some(Self { sent, wants_reply: fields.bool()? }))
    }

    pub(in crate::replay) fn write(self, out: &mut Vec<u8>) {
        let (sent, time) = (self.sent.0.to_be_bytes(), now().0.to_be_bytes());
        message::write(out, tag::COPY_DATA, &[b"k", &sent, &time, &[self.wants_reply.into()]]);
    }
}

/// A standby status update. A position that is `None` travels as 0/0, and moves nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::replay) struct Feedback {
    pub(in crate::replay) written: Option<Lsn>,
    /// The one that confirms, and so moves the slot.
    pub(in crate::replay) flushed: Option<Lsn>,
    pub(in crate::replay) applied: Option<Lsn>,
    pub(in crate::replay) wants_reply: bool,
}

impl Feedback {
    /// `None` if the body is of another kind.
    pub(in crate::replay) fn parse(body: &[u8]) -> Result<Option<Self>, Malformed> {
        let [b'r', rest @ ..] = body else { return Ok(None) };
        let mut fields = Fields::new(rest);
        let mut position = || lsn(&mut fields).map(Lsn::if_valid);
        let (written, flushed, applied) = (position()?, position()?, position()?);
        fields.skip(size_of::<Timestamp>())?;
        Ok(Some(Self { written, flushed, applied, wants_reply: fields.bool()? }))
    }

    pub(in crate::replay) fn write(self, out: &mut Vec<u8>) {
        let positions = [self.written, self.flushed, self.applied];
        let positions = positions.map(|lsn| lsn.unwrap_or_default().0.to_be_bytes());
        let (time, wants_reply) = (now().0.to_be_bytes(), [self.wants_reply.into()]);
        message::write(out, tag::COPY_DATA, &[b"r", positions.as_flattened(), &time, &wants_reply]);
    }
}
