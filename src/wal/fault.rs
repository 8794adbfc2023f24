//! Why reading stopped, and what that means: the end of the WAL, a gap, or damage.

use std::fmt;

use crate::pg::{Lsn, Malformed, SystemId, TimelineId};
use crate::source::{self, ReadError, ReadErrorKind, Segment, Wal};

/// One failure to read a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    /// Where the unreadable record or page starts.
    pub(crate) lsn: Lsn,
    /// Where the cause lies: a later page, if the record continues there.
    pub(crate) found_at: Lsn,
    pub(crate) cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the segment is missing")]
    MissingSegment,
    /// With how the restore command ended.
    #[error("the segment is missing: {0}")]
    NotRestored(String),
    #[error("the partial segment ends here")]
    PartialEnds,
    #[error("the segment was removed or recycled while it was being read")]
    Vanished,
    /// With the remedy.
    #[error("{0}")]
    Unreadable(String),
    /// `offset` is where the file fails, which may be before the page that was wanted.
    #[error("{cause}")]
    DamagedFile { cause: String, offset: u64 },
    #[error("there is not enough memory for a record of {0} bytes")]
    OutOfMemory(u32),
    #[error("there are only zeros here")]
    Zeros,
    #[error("the page is left over from {address} on timeline {timeline}")]
    StalePage { address: Lsn, timeline: TimelineId },
    #[error("the page belongs at {0}")]
    MisplacedPage(Lsn),
    #[error("the page magic is {found:04X}, not {expected:04X}")]
    WrongMagic { found: u16, expected: u16 },
    #[error("the segment was written by cluster {found}, not {expected}")]
    OtherCluster { found: SystemId, expected: SystemId },
    #[error("the page's timeline {0} is out of sequence")]
    WrongTimeline(TimelineId),
    #[error("the page header is invalid: {0}")]
    PageHeader(&'static str),
    #[error("the record length {0} is impossible")]
    RecordLength(u32),
    #[error("the record needs {expected} more bytes, but the next page's header says {found}")]
    Continuation { expected: u32, found: u32 },
    #[error("the record's CRC-32C does not match")]
    Checksum,
    #[error("the record links back to {found}, but the one before it is at {expected}")]
    BackLink { found: Lsn, expected: Lsn },
    #[error("the record is malformed, though its CRC-32C matches: {0}")]
    Malformed(Malformed),
}

impl From<Malformed> for Cause {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed)
    }
}

impl From<ReadError> for Cause {
    fn from(error: ReadError) -> Self {
        match error.kind() {
            ReadErrorKind::Vanished => Self::Vanished,
            ReadErrorKind::Absent => Self::NotRestored(error.to_string()),
            ReadErrorKind::Unreadable => Self::Unreadable(format!("{error}; {}", error.remedy())),
            ReadErrorKind::Damaged => {
                Self::DamagedFile { cause: error.to_string(), offset: error.offset() }
            }
        }
    }
}

impl Fault {
    pub(super) fn at(lsn: Lsn, cause: Cause) -> Self {
        Self { lsn, found_at: lsn, cause }
    }

    /// Whether the WAL here is absent, rather than wrong.
    pub(crate) fn is_gap(&self, wal: &Wal) -> bool {
        match self.cause {
            Cause::MissingSegment
            | Cause::NotRestored(_)
            | Cause::PartialEnds
            | Cause::Vanished => true,
            Cause::StalePage { .. } => self.found_at.0.is_multiple_of(wal.identity().segment_size),
            _ => false,
        }
    }

    /// Whether WAL that simply ends, or is cut short by a crash, can look like this.
    pub(super) fn may_be_the_end(&self, wal: &Wal) -> bool {
        match self.cause {
            Cause::MissingSegment | Cause::NotRestored(_) | Cause::PartialEnds => true,
            Cause::Zeros
            | Cause::StalePage { .. }
            | Cause::RecordLength(_)
            | Cause::Continuation { .. }
            | Cause::Checksum
            | Cause::BackLink { .. } => {
                !wal.segment_at(self.found_at).is_some_and(Segment::is_archived)
            }
            _ => false,
        }
    }

    /// Whether the file itself is at fault, so that it counts even where no record was expected.
    pub(super) fn is_in_the_file(&self) -> bool {
        matches!(self.cause, Cause::Unreadable(_) | Cause::DamagedFile { .. })
    }

    /// The file that holds the cause, or the name that it would have, and the offset in it.
    pub(crate) fn place(&self, wal: &Wal) -> FileOffset {
        let place = FileOffset::of(wal, self.found_at);
        match self.cause {
            Cause::DamagedFile { offset, .. } => FileOffset { offset, ..place },
            _ => place,
        }
    }
}

/// A position as a file and an offset in its unpacked contents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FileOffset {
    pub(crate) file: String,
    pub(crate) offset: u64,
}

impl FileOffset {
    pub(crate) fn of(wal: &Wal, lsn: Lsn) -> Self {
        let file = match wal.segment_at(lsn) {
            Some(segment) => segment.location(),
            None => wal.segment_name(lsn).to_string(),
        };
        Self { file, offset: lsn.0 % wal.identity().segment_size }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BreakKind {
    Gap,
    Damage,
}

/// A stretch of WAL that is missing or damaged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Break {
    pub(crate) kind: BreakKind,
    /// The first position that could not be read.
    pub(crate) start: Lsn,
    /// Where the next record, or the next break, starts. `None` if nothing follows.
    pub(crate) resume: Option<Lsn>,
    pub(crate) place: FileOffset,
    pub(crate) cause: Cause,
}

impl Break {
    pub(super) fn new(wal: &Wal, fault: Fault, resume: Option<Lsn>) -> Self {
        let kind = if fault.is_gap(wal) { BreakKind::Gap } else { BreakKind::Damage };
        Self { kind, start: fault.lsn, resume, place: fault.place(wal), cause: fault.cause }
    }

    pub(crate) fn remedy(&self) -> &'static str {
        match self.kind {
            BreakKind::Gap => "add the archive or standby that has the missing segments as a PATH",
            BreakKind::Damage => "use another copy of that segment, from an archive or a standby",
        }
    }
}

impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.kind {
            BreakKind::Gap => "missing",
            BreakKind::Damage => "damaged",
        };
        write!(f, "WAL is {state} from {}", self.start)?;
        if let Some(resume) = self.resume {
            write!(f, " to {resume}")?;
        }
        let FileOffset { file, offset } = &self.place;
        write!(f, ": {} ({file}, offset {offset})", self.cause)
    }
}

/// The scan could not run. Gaps and damage are results, not errors.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read {file} at {lsn}: {cause}")]
    Unreadable { file: String, lsn: Lsn, cause: String },
    #[error(
        "{file} at {lsn} was written by cluster {found}, and other segments by {expected}; \
         give the WAL of one cluster only"
    )]
    TwoClusters { file: String, lsn: Lsn, found: SystemId, expected: SystemId },
    #[error(
        "there is not enough memory for the record of {len} bytes at {lsn}; \
         raise the memory limit, or read a copy of the WAL on another machine"
    )]
    OutOfMemory { lsn: Lsn, len: u32 },
    #[error(transparent)]
    Source(Box<source::Error>),
    #[error("cannot start worker threads: {0}; try fewer jobs")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// Picks out the faults that are about the input given, not about the WAL.
    pub(super) fn check(wal: &Wal, fault: &Fault) -> Result<(), Self> {
        let (file, lsn) = (|| fault.place(wal).file, fault.found_at);
        match fault.cause {
            Cause::Unreadable(ref cause) => {
                Err(Self::Unreadable { file: file(), lsn, cause: cause.clone() })
            }
            Cause::OutOfMemory(len) => Err(Self::OutOfMemory { lsn: fault.lsn, len }),
            Cause::OtherCluster { found, expected } => {
                Err(Self::TwoClusters { file: file(), lsn, found, expected })
            }
            _ => Ok(()),
        }
    }
}
