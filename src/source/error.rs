//! Why the paths given cannot be used, and why one file cannot be read.

use std::io;
use std::path::Path;

use crate::pg::{Layout, Major, PAGE_SIZE, SystemId, TimelineId, quote};

/// A path as messages show it.
pub(super) fn shown(path: &Path) -> String {
    quote::terminal(&path.to_string_lossy()).into_owned()
}

/// The paths given do not hold the WAL of one supported cluster.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read {path}: {cause}; {}", io_remedy(.cause))]
    Io { path: String, cause: io::Error },
    #[error("cannot read {file}: {cause}; {}", .cause.remedy())]
    File { file: String, cause: ReadError },
    #[error(
        "no WAL segments in {path}; give a data directory, its pg_wal, an archive, a tar file, or \
         files named like 000000010000000000000001"
    )]
    NoSegments { path: String },
    #[error(
        "{file} does not start with a WAL page header, and no other file given does; it is unused, \
         damaged, encrypted or not WAL, so give a segment that a server has written, or the \
         archiver's own --restore-command"
    )]
    NoHeader { file: String },
    #[error(
        "{file} does not start with a WAL page header, and {key} shows that this cluster encrypts \
         its WAL; decrypt it with the vendor's tools first"
    )]
    EncryptedCluster { file: String, key: String },
    #[error("a {scheme}:// URL was given that cannot be used: {cause}")]
    Url { scheme: String, cause: &'static str },
    #[error("the restore command {0}")]
    RestoreCommand(&'static str),
    #[error(
        "the restore command found no WAL: {answer}\nit cannot list the archive, so if it works, \
         name any segment that it has with --known-segment, such as last_archived_wal in \
         pg_stat_archiver"
    )]
    NothingRestored { answer: String },
    #[error("{path} is more than {limit} folders deep; give a path closer to the segments")]
    TooDeep { path: String, limit: usize },
    #[error(
        "cannot read the tar file {path} to its end: {cause}; use another copy, or unpack what is \
         left of it and give that folder"
    )]
    Tar { path: String, cause: ReadError },
    #[error(
        "the WAL is from more than one cluster: {} is from {}, but {} is from {}; give the paths \
         of one cluster only",
        .files[0], .clusters[0], .files[1], .clusters[1]
    )]
    SeveralClusters { files: [String; 2], clusters: [SystemId; 2] },
    #[error(
        "{file} has page magic {magic:04X}, {}; walscan reads the WAL of PostgreSQL {} to {}, so \
         use that server's own pg_waldump",
        product(*.magic), .supported.0, .supported.1
    )]
    UnknownMagic { file: String, magic: u16, supported: (Major, Major) },
    #[error(
        "{file} has WAL pages of {page_size} bytes, as Greenplum, Cloudberry and custom builds \
         write; walscan reads only the stock {PAGE_SIZE}, so use that server's own pg_waldump"
    )]
    PageSize { file: String, page_size: u32 },
    #[error(
        "{file} is not a possible name with segments of {segment_size} bytes; it is misnamed or \
         from another cluster, so move it away"
    )]
    ImpossibleName { file: String, segment_size: u64 },
    #[error("{file} is not a timeline history: {cause}; restore it from another copy")]
    History { file: String, cause: &'static str },
    #[error(
        "{} and {} hold different histories of timeline {timeline}, so two servers were promoted \
         to it; give the paths of one of them only",
        .files[0], .files[1]
    )]
    HistoriesDiffer { timeline: TimelineId, files: [String; 2] },
    #[error("cannot tell which timeline to follow; the choices are:{choices}")]
    AmbiguousTimeline { choices: String },
    #[error("there is no WAL of timeline {timeline}; the choices are:{choices}")]
    UnknownTimeline { timeline: TimelineId, choices: String },
}

impl Error {
    pub(super) fn io(path: &Path, cause: io::Error) -> Self {
        Self::Io { path: shown(path), cause }
    }

    /// Whether a store, a restore command or the cache has failed, which says nothing of the WAL.
    pub(crate) fn is_of_the_source(&self) -> bool {
        matches!(self, Self::File { cause, .. } if cause.is_of_the_source())
    }

    pub(super) fn fetching(url: String) -> impl FnOnce(FetchFailure) -> Self {
        move |failure| Self::File { file: shown(url.as_ref()), cause: ReadError::Fetch(failure) }
    }
}

fn io_remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => "check the path",
        io::ErrorKind::PermissionDenied => "run as a user who may read it, such as postgres",
        _ => "use a readable copy",
    }
}

fn product(magic: u16) -> String {
    match Layout::unsupported_product(magic) {
        Some(product) => format!("that of {product}"),
        None => "which no known PostgreSQL version uses".to_owned(),
    }
}

/// A store or a restore command has failed, so nothing is known of the file.
#[derive(Clone, Debug)]
pub(crate) struct FetchFailure {
    pub(super) cause: String,
    pub(super) remedy: &'static str,
}

/// One file, or one of a segment's copies, cannot be read. The caller names the segment.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("the file was removed while it was being read")]
    Vanished,
    #[error("{0}")]
    Io(io::Error),
    #[error("{}", .0.cause)]
    Fetch(FetchFailure),
    /// With how the command ended.
    #[error("the restore command {0}")]
    NotRestored(String),
    #[error("cannot use a temporary file in {folder}: {cause}")]
    Temporary { folder: String, cause: io::Error },
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is encrypted ({0})")]
    Encrypted(&'static str),
    #[error("it is compressed with {0}, which walscan does not read")]
    UnsupportedCodec(&'static str),
    #[error("unpacking its {codec} data would take more than {limit_mib} MiB of memory")]
    DecoderMemory { codec: &'static str, limit_mib: u64 },
    #[error("its name says {0}, but its contents are not {0} data; it is damaged or encrypted")]
    NotAsNamed(&'static str),
    #[error("its {codec} data is damaged: {cause}")]
    Compression { codec: &'static str, cause: String },
    #[error("its {0} data is cut short")]
    Unfinished(&'static str),
    #[error("it holds {len} bytes, not the {expected} of a segment")]
    TooShort { len: u64, expected: u64 },
    #[error("it holds more than the {0} bytes that such a file can have")]
    TooLong(u64),
    #[error("the SHA-1 of its contents is {}, not the one in its name", hex::encode(.0))]
    Checksum([u8; 20]),
    #[error("{0}")]
    Tar(&'static str),
    #[error("the copies {} and {} differ at offset {offset}", .files[0], .files[1])]
    CopiesDiffer { files: Box<[String; 2]>, offset: u64 },
    #[error("it and {other} differ at offset {offset}, where it has not been written")]
    Unwritten { other: String, offset: u64 },
    /// Reading stopped at this offset in the unpacked contents.
    #[error("{cause}")]
    At { offset: u64, cause: Box<ReadError> },
    #[error("in the copy {file}: {cause}")]
    InCopy { file: String, cause: Box<ReadError> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadErrorKind {
    /// The file was there when its folder was listed.
    Vanished,
    /// It was presumed to exist, and does not.
    Absent,
    /// Nothing is known about the WAL in it.
    Unreadable,
    /// It does not hold what was written.
    Damaged,
}

impl ReadError {
    pub(super) fn temporary(cause: io::Error) -> Self {
        Self::Temporary { folder: shown(&std::env::temp_dir()), cause }
    }

    /// Whether the way to the file has failed, and would for the next file too.
    pub(crate) fn is_of_the_source(&self) -> bool {
        matches!(self, Self::Fetch(_) | Self::Temporary { .. })
    }

    pub(super) fn is_damage(&self) -> bool {
        self.kind() == ReadErrorKind::Damaged
    }

    pub(crate) fn kind(&self) -> ReadErrorKind {
        match self {
            Self::Vanished => ReadErrorKind::Vanished,
            Self::NotRestored(_) => ReadErrorKind::Absent,
            Self::Io(_)
            | Self::Fetch(_)
            | Self::Temporary { .. }
            | Self::NotAFile
            | Self::Encrypted(_)
            | Self::UnsupportedCodec(_)
            | Self::DecoderMemory { .. } => ReadErrorKind::Unreadable,
            Self::NotAsNamed(_)
            | Self::Compression { .. }
            | Self::Unfinished(_)
            | Self::TooShort { .. }
            | Self::TooLong(_)
            | Self::Checksum(_)
            | Self::Tar(_)
            | Self::Unwritten { .. }
            | Self::CopiesDiffer { .. } => ReadErrorKind::Damaged,
            Self::At { cause, .. } | Self::InCopy { cause, .. } => cause.kind(),
        }
    }

    pub(super) fn at(self, offset: u64) -> Self {
        Self::At { offset, cause: Box::new(self) }
    }

    /// Where the fault is in the unpacked contents. It is 0 for a fault of the file as a whole.
    pub(crate) fn offset(&self) -> u64 {
        match self {
            Self::At { offset, .. }
            | Self::TooShort { len: offset, .. }
            | Self::Unwritten { offset, .. }
            | Self::CopiesDiffer { offset, .. } => *offset,
            Self::InCopy { cause, .. } => cause.offset(),
            _ => 0,
        }
    }

    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::Vanished => "run again, and give the archive too",
            Self::Io(cause) => io_remedy(cause),
            Self::Fetch(failure) => failure.remedy,
            Self::Temporary { .. } => "make room there, or set TMPDIR to another folder",
            Self::NotAFile => "give a file or a folder; a pipe cannot be read twice",
            Self::Encrypted(_) | Self::NotAsNamed(_) => {
                "let the tool that archived it fetch it, as in --restore-command 'pgbackrest \
                 --stanza=main archive-get %f %p'"
            }
            Self::UnsupportedCodec(_) | Self::DecoderMemory { .. } => "unpack it first",
            Self::At { cause, .. } | Self::InCopy { cause, .. } => cause.remedy(),
            _ => "use another copy",
        }
    }
}

/// Decoders are stacked as `io::Read`s, so a cause travels through them inside an `io::Error`.
impl From<ReadError> for io::Error {
    fn from(error: ReadError) -> Self {
        Self::other(error)
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}
