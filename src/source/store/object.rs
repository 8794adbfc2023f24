//! One object, and three ways to its bytes: whole, at any position, and from front to back.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use super::bucket::{Bucket, BucketEntry};
use super::url::StoreUrl;
use crate::source::cache::{Cache, CacheKey};
use crate::source::codec::ByteStream;
use crate::source::contents::{FileExtent, Medium};
use crate::source::error::{Error, FetchFailure, ReadError, shown};
use crate::source::fetch::{Fetch, MAX_STORED_LEN};
use crate::threads::side_by_side;

/// Enough for a segment's first page, unless its codec has large blocks.
const HEAD_LEN: u64 = 128 << 10;
/// Less than this is not worth a request of its own.
const CHUNK_LEN: u64 = 2 << 20;
const MAX_CHUNKS_AT_ONCE: u64 = 8;

/// A bucket, as its objects share it.
#[derive(Debug)]
pub(super) struct Remote {
    pub(super) bucket: Arc<dyn Bucket>,
    /// Its URL, with a slash at the end.
    pub(super) root: String,
    pub(super) cache: Arc<Cache>,
}

impl Remote {
    pub(super) fn connect(url: &StoreUrl) -> Result<Arc<Self>, Error> {
        #[cfg(feature = "object-stores")]
        let bucket = super::cloud::connect(url.service, &url.bucket);
        #[cfg(not(feature = "object-stores"))]
        let bucket = Err(FetchFailure {
            cause: "this walscan was built without object stores".to_owned(),
            remedy: "use a default build, or --restore-command",
        });
        let root = url.root();
        let bucket = bucket.map_err(Error::fetching(format!("{root}{}", url.key)))?;
        Ok(Arc::new(Self { bucket, root, cache: Cache::shared() }))
    }

    pub(super) fn failed(&self, key: &str) -> impl FnOnce(FetchFailure) -> Error {
        Error::fetching(format!("{}{key}", self.root))
    }

    pub(super) fn object(self: &Arc<Self>, entry: BucketEntry) -> Object {
        let url = format!("{}{}", self.root, entry.key).into();
        Object(Arc::new(ObjectState {
            remote: Arc::clone(self),
            entry,
            url,
            failure: OnceLock::new(),
        }))
    }

    pub(super) fn head(self: &Arc<Self>, key: &str) -> Result<Option<Object>, Error> {
        Ok(self.bucket.head(key).map_err(self.failed(key))?.map(|entry| self.object(entry)))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Object(Arc<ObjectState>);

#[derive(Debug)]
struct ObjectState {
    remote: Arc<Remote>,
    entry: BucketEntry,
    url: PathBuf,
    failure: OnceLock<FetchFailure>,
}

impl Object {
    pub(in crate::source) fn url(&self) -> &Path {
        &self.0.url
    }

    fn len(&self) -> u64 {
        self.0.entry.len
    }

    /// Differs between two objects, and after one is replaced.
    pub(in crate::source) fn version(&self) -> String {
        let BucketEntry { len, etag, modified, .. } = &self.0.entry;
        format!("{:?}", (self.url(), len, etag, modified))
    }

    /// The object of this name in the same folder.
    pub(in crate::source) fn sibling(&self, name: &str) -> Result<Option<Self>, Error> {
        let folder = self.0.entry.key.trim_end_matches(|character| character != '/');
        self.0.remote.head(&format!("{folder}{name}"))
    }

    /// Fetches only the parts that are read.
    pub(in crate::source) fn in_chunks(&self) -> FileExtent {
        self.in_chunks_of(CHUNK_LEN)
    }

    fn in_chunks_of(&self, chunk_len: u64) -> FileExtent {
        let chunks =
            ObjectChunks { object: self.clone(), version: self.version().into(), chunk_len };
        FileExtent::new(Arc::new(chunks), self.len())
    }

    /// Keeps nothing in the cache, where it would push out what is unpacked from it.
    pub(in crate::source) fn front_to_back(&self) -> ByteStream {
        Box::new(Sequential { object: self.clone(), fetched: 0, chunks: VecDeque::new() })
    }

    fn download(&self, range: Range<u64>) -> Result<ByteStream, ReadError> {
        let part = Some(range).filter(|range| *range != (0..self.len()));
        self.0.remote.bucket.get(&self.0.entry, part).map_err(ReadError::Fetch)
    }

    fn cached(&self, key: &CacheKey) -> Result<FileExtent, ReadError> {
        let open = || match self.0.failure.get() {
            Some(failure) => Err(ReadError::Fetch(failure.clone())),
            None => self.download(key.range.clone()),
        };
        self.0.remote.cache.get_or_fill_reporting(key, open, |error| {
            if let ReadError::Fetch(failure) = error {
                self.0.failure.get_or_init(|| failure.clone());
            }
        })
    }

    fn whole(&self) -> CacheKey {
        CacheKey { file: self.version().into(), range: 0..self.len() }
    }
}

impl Fetch for Object {
    fn location(&self) -> String {
        shown(self.url())
    }

    fn fetch(&self) -> Result<FileExtent, ReadError> {
        if self.len() > MAX_STORED_LEN {
            return Err(ReadError::TooLong(MAX_STORED_LEN));
        }
        self.cached(&self.whole())
    }

    fn fetch_lazily(&self) -> Result<FileExtent, ReadError> {
        if self.len() <= CHUNK_LEN {
            return self.fetch();
        }
        Ok(self.0.remote.cache.get(&self.whole()).unwrap_or_else(|| self.in_chunks_of(HEAD_LEN)))
    }

    fn modified(&self) -> Option<SystemTime> {
        Some(self.0.entry.modified)
    }
}

struct ObjectChunks {
    object: Object,
    version: Arc<str>,
    chunk_len: u64,
}

impl ObjectChunks {
    fn key(&self, index: u64) -> CacheKey {
        let start = index * self.chunk_len;
        let range = start..self.object.len().min(start + self.chunk_len);
        CacheKey { file: Arc::clone(&self.version), range }
    }

    /// A reader that has come through the chunks before this one is likely to go on as far.
    fn fetch_from(&self, index: u64) -> Result<FileExtent, ReadError> {
        let is_cached =
            |&earlier: &u64| self.object.0.remote.cache.get(&self.key(earlier)).is_some();
        let earlier = (index.saturating_sub(MAX_CHUNKS_AT_ONCE)..index).rev();
        let count = earlier.take_while(is_cached).count().max(1) as u64;
        let end = (index + count).min(self.object.len().div_ceil(self.chunk_len));
        let keys: Vec<_> = (index..end).map(|index| self.key(index)).collect();
        side_by_side(&keys, |key| self.object.cached(key)).swap_remove(0)
    }
}

impl Medium for ObjectChunks {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let index = offset / self.chunk_len;
        let chunk = match self.object.0.remote.cache.get(&self.key(index)) {
            Some(chunk) => chunk,
            None => self.fetch_from(index)?,
        };
        chunk.part(offset % self.chunk_len..self.chunk_len).read(buffer)
    }
}

/// A request for each chunk, since one long download would outlast its retries.
struct Sequential {
    object: Object,
    fetched: u64,
    chunks: VecDeque<Cursor<Vec<u8>>>,
}

impl Sequential {
    fn fetch_more(&mut self) -> Result<(), ReadError> {
        let end = self.object.len().min(self.fetched + MAX_CHUNKS_AT_ONCE * CHUNK_LEN);
        let starts: Vec<_> = (self.fetched..end).step_by(CHUNK_LEN as usize).collect();
        let chunks = side_by_side(&starts, |&start| {
            let (mut chunk, range) = (Vec::new(), start..end.min(start + CHUNK_LEN));
            self.object.download(range)?.take(CHUNK_LEN).read_to_end(&mut chunk)?;
            Ok::<_, ReadError>(Cursor::new(chunk))
        });
        self.chunks = chunks.into_iter().collect::<Result<_, _>>()?;
        self.fetched = end;
        Ok(())
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.chunks.pop_front_if(|chunk| chunk.position() == chunk.get_ref().len() as u64);
        if self.chunks.is_empty() {
            self.fetch_more()?;
        }
        self.chunks.front_mut().map_or(Ok(0), |chunk| chunk.read(buffer))
    }
}
