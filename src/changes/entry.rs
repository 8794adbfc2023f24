//! Finished lines of output, and warnings, packed into bytes while they wait for their commit.
//!
//! ```text
//! 0 LSN   8 length   16 kind   17 text
//! ```

use std::fmt::Display;

use super::filter::Operation;
use crate::pg::{Append, Fields, Lsn};

const HEADER_LEN: usize = 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Line(Operation),
    /// Says why the output is incomplete. It counts only if its transaction is delivered.
    Warning,
    /// A change that was logged below `wal_level = logical`.
    NotLogical,
}

impl Kind {
    fn code(self) -> u8 {
        match self {
            Self::Line(operation) => operation as u8,
            Self::Warning => 0xFE,
            Self::NotLogical => 0xFF,
        }
    }

    fn from_code(code: u8) -> Self {
        match Operation::ALL.get(usize::from(code)) {
            Some(&operation) => Self::Line(operation),
            None if code == Self::Warning.code() => Self::Warning,
            None => Self::NotLogical,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry<'a> {
    pub(super) lsn: Lsn,
    pub(super) kind: Kind,
    pub(super) text: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The entry at the start of `bytes`, if there is one.
    #[inline]
    pub(super) fn first(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Fields::new(bytes);
        let (lsn, len, code) = (fields.lsn().ok()?, fields.u64().ok()?, fields.u8().ok()?);
        Some(Self { lsn, kind: Kind::from_code(code), text: fields.bytes(len as usize).ok()? })
    }

    pub(super) fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            Self::first(bytes).inspect(|entry| bytes = &bytes[entry.packed_len()..])
        })
    }

    pub(super) fn packed_len(self) -> usize {
        HEADER_LEN + self.text.len()
    }
}

/// Appends the entries of one WAL record to a buffer.
pub(super) struct Entries<'a> {
    pub(super) lsn: Lsn,
    pub(super) packed: &'a mut Vec<u8>,
}

impl Entries<'_> {
    #[inline]
    pub(super) fn push(&mut self, kind: Kind, write_text: impl FnOnce(&mut Vec<u8>)) {
        let start = self.packed.len();
        self.packed.extend_from_slice(&[0; HEADER_LEN]);
        write_text(self.packed);
        let len = (self.packed.len() - start - HEADER_LEN) as u64;
        let header = &mut self.packed[start..start + HEADER_LEN];
        header[..8].copy_from_slice(&self.lsn.0.to_le_bytes());
        header[8..16].copy_from_slice(&len.to_le_bytes());
        header[16] = kind.code();
    }

    /// Adds a line, which `write_text` does not end.
    #[inline]
    pub(super) fn line(&mut self, operation: Operation, write_text: impl FnOnce(&mut Vec<u8>)) {
        self.push(Kind::Line(operation), write_text);
    }

    #[cold]
    pub(super) fn warning(&mut self, message: impl Display) {
        self.push(Kind::Warning, |out| out.display(message));
    }
}
