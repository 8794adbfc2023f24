//! Encoded changes, and warnings, packed into bytes while they wait for their commit.
//!
//! ```bytes
//! 0 LSN   8 length   16 kind   17 bytes
//! ```

use std::fmt::Display;

use crate::changes::model::operation::ChangeKind;
use crate::pg::{Append, Fields, Lsn};

const HEADER_LEN: usize = 17;
/// Entries are kept in blocks of up to this size. One long entry can make a block larger.
pub(crate) const BLOCK_LEN: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryKind {
    Change(ChangeKind),
    /// Says why the output is incomplete. It counts only if its transaction is delivered.
    Warning,
    /// A change that was logged below `wal_level = logical`.
    NotLogical,
}

impl EntryKind {
    fn code(self) -> u8 {
        match self {
            Self::Change(operation) => operation as u8,
            Self::Warning => 0xFE,
            Self::NotLogical => 0xFF,
        }
    }

    fn from_code(code: u8) -> Self {
        match ChangeKind::ALL.get(usize::from(code)) {
            Some(&operation) => Self::Change(operation),
            None if code == Self::Warning.code() => Self::Warning,
            None => Self::NotLogical,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry<'a> {
    pub(crate) lsn: Lsn,
    pub(crate) kind: EntryKind,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The entry at the start of `bytes`, if there is one.
    #[inline]
    pub(crate) fn first(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Fields::new(bytes);
        let (lsn, len, code) = (fields.lsn().ok()?, fields.u64().ok()?, fields.u8().ok()?);
        Some(Self {
            lsn,
            kind: EntryKind::from_code(code),
            bytes: fields.bytes(len as usize).ok()?,
        })
    }

    pub(crate) fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            Self::first(bytes).inspect(|entry| bytes = &bytes[entry.packed_len()..])
        })
    }

    /// A warning's cause and outcome.
    pub(crate) fn warning(self) -> (&'a str, &'a str) {
        let text = str::from_utf8(self.bytes).unwrap_or_default();
        let (outcome, cause) = text.split_once('\0').unwrap_or_default();
        (cause, outcome)
    }

    pub(crate) fn packed_len(self) -> usize {
        HEADER_LEN + self.bytes.len()
    }
}

/// Appends the entries of one WAL record to a buffer.
pub(crate) struct Entries<'a> {
    pub(crate) lsn: Lsn,
    pub(crate) packed: &'a mut Vec<u8>,
}

impl Entries<'_> {
    #[inline]
    pub(crate) fn push(&mut self, kind: EntryKind, write_bytes: impl FnOnce(&mut Vec<u8>)) {
        let start = self.packed.len();
        self.packed.extend_from_slice(&[0; HEADER_LEN]);
        write_bytes(self.packed);
        let len = (self.packed.len() - start - HEADER_LEN) as u64;
        let header = &mut self.packed[start..start + HEADER_LEN];
        header[..8].copy_from_slice(&self.lsn.0.to_le_bytes());
        header[8..16].copy_from_slice(&len.to_le_bytes());
        header[16] = kind.code();
    }

    /// Adds a line or a message of output. A line has no newline at its end.
    #[inline]
    pub(crate) fn change(&mut self, operation: ChangeKind, write_bytes: impl FnOnce(&mut Vec<u8>)) {
        self.push(EntryKind::Change(operation), write_bytes);
    }

    /// Says why a change is not exact, and what is output in its place.
    #[cold]
    pub(crate) fn warning(&mut self, cause: impl Display, outcome: &str) {
        self.push(EntryKind::Warning, |out| out.display(format_args!("{outcome}\0{cause}")));
    }
}
