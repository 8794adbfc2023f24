//! The one error type of the public API.

use std::fmt;

use crate::wal::{Break, BreakKind};

/// What went wrong. Its message names the file, the LSN, the cause and the remedy where there is one.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

/// The broad class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request could not be carried out: an unreadable path, an unknown table, a target past
    /// the end of the WAL.
    Input,
    /// Segments are missing between others.
    Gap,
    /// WAL is there, but wrong.
    Damage,
}

impl Error {
    /// Its class.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn input(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { kind: ErrorKind::Input, cause: cause.into() }
    }

    pub(super) fn broken(broken: &Break) -> Self {
        let kind = match broken.kind {
            BreakKind::Gap => ErrorKind::Gap,
            BreakKind::Damage => ErrorKind::Damage,
        };
        Self { kind, cause: format!("{broken}; {}", broken.remedy()).into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {}
