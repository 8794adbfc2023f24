//! The three requests that walscan makes of an object store.

use std::fmt::Debug;
use std::ops::Range;
use std::time::SystemTime;

use crate::source::codec::ByteStream;
use crate::source::error::FetchFailure;

#[derive(Clone, Debug)]
pub(super) struct BucketEntry {
    pub(super) key: String,
    pub(super) len: u64,
    pub(super) modified: SystemTime,
    pub(super) etag: Option<String>,
}

/// Asks for the keys that start with `prefix`, in order.
#[derive(Clone, Debug, Default)]
pub(super) struct ListRequest {
    pub(super) prefix: String,
    pub(super) after: Option<String>,
    /// From the page before.
    pub(super) token: Option<String>,
    pub(super) max_keys: Option<usize>,
    /// Leaves out the keys with a slash after the prefix.
    pub(super) is_shallow: bool,
}

pub(super) struct ListPage {
    pub(super) entries: Vec<BucketEntry>,
    /// Set if there are more.
    pub(super) token: Option<String>,
}

/// Each request has been retried, where that is right, by the time that it fails.
pub(super) trait Bucket: Debug + Send + Sync {
    fn list(&self, request: &ListRequest) -> Result<ListPage, FetchFailure>;

    /// `None` if there is no such object.
    fn head(&self, key: &str) -> Result<Option<BucketEntry>, FetchFailure>;

    /// All of the object if `range` is `None`. The stream fails rather than end early.
    fn get(
        &self,
        entry: &BucketEntry,
        range: Option<Range<u64>>,
    ) -> Result<ByteStream, FetchFailure>;
}
