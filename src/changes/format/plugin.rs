//! What the formats that imitate an output plugin share: each message goes out with an LSN.

use std::io;

use super::entry::{Entries, Entry, EntryKind};
use crate::changes::model::operation::ChangeKind;
use crate::pg::Lsn;

/// The LSN of a message that is not the last one of its callback (`WalSndPrepareWrite`).
pub(super) const NO_LSN: Lsn = Lsn(0);

/// Takes a plugin's output. It may block, and an error from it ends the stream.
pub(crate) trait Consumer {
    /// The payload of one XLogData message, and the LSN in its header.
    fn message(&mut self, lsn: Lsn, bytes: &[u8]) -> io::Result<()>;

    /// Called between transactions: all that commit before `lsn` have been sent.
    fn progress(&mut self, _lsn: Lsn) -> io::Result<()> {
        Ok(())
    }
}

/// Adds a logical message. Unlike other changes, it is reported at the end of its record.
pub(super) fn push_message(end: Lsn, entries: &mut Entries<'_>, write: impl FnOnce(&mut Vec<u8>)) {
    entries.change(ChangeKind::Message, |out| {
        out.extend_from_slice(&end.0.to_le_bytes());
        write(out);
    });
}

/// The LSN that the server reports a change at, and its bytes.
#[inline]
pub(super) fn locate(entry: Entry<'_>) -> (Lsn, &[u8]) {
    match (entry.kind, entry.bytes.split_first_chunk()) {
        (EntryKind::Change(ChangeKind::Message), Some((end, bytes))) => {
            (Lsn(u64::from_le_bytes(*end)), bytes)
        }
        _ => (entry.lsn, entry.bytes),
    }
}
