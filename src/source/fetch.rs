//! A file that has to be fetched before it can be read.

use std::fmt::Debug;
use std::time::SystemTime;

use super::contents::FileExtent;
use super::error::ReadError;

/// The largest segment, and what a codec adds to one that does not compress.
pub(super) const MAX_STORED_LEN: u64 = (1 << 30) + (16 << 20);
/// The most blocks of 4 GiB that one timeline of a remote archive is left unlisted for: 256 TiB.
pub(super) const MAX_UNLISTED_BLOCKS: u32 = 1 << 16;

pub(super) trait Fetch: Debug + Send + Sync {
    /// Its name in messages.
    fn location(&self) -> String;

    /// All of it, through the cache. A failure is remembered, so that it is waited for only once.
    fn fetch(&self) -> Result<FileExtent, ReadError>;

    /// The same bytes, for a reader that wants only the first few.
    fn fetch_lazily(&self) -> Result<FileExtent, ReadError> {
        self.fetch()
    }

    fn modified(&self) -> Option<SystemTime> {
        None
    }

    /// Whether it was presumed to exist, and fetching has shown that it does not.
    fn has_proved_absent(&self) -> bool {
        false
    }
}
