//! The blocks of segments that a listing went past, as the inventory wants them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keys::SkippedRun;
use super::object::Object;
use crate::source::contents::FileExtent;
use crate::source::error::{FetchFailure, ReadError, shown};
use crate::source::fetch::Fetch;
use crate::source::file::{FileStorage, Folder, FolderRole, SegmentFile, StoreId, StoredFile};
use crate::source::inventory::{BlockLister, UnlistedBlock};
use crate::source::name::{self, FileName, SegmentName, Suffixes};

impl SkippedRun {
    pub(in crate::source) fn into_blocks(
        self,
        store: StoreId,
    ) -> impl Iterator<Item = UnlistedBlock> {
        let (timeline, blocks) = (self.timeline(), self.blocks());
        let lister: Arc<dyn BlockLister> = Arc::new(RunLister { skipped: self, store });
        blocks.map(move |block| UnlistedBlock::new(timeline, block, Arc::clone(&lister)))
    }
}

#[derive(Debug)]
struct RunLister {
    skipped: SkippedRun,
    store: StoreId,
}

impl RunLister {
    fn file(
        &self,
        name: SegmentName,
        url: &Path,
        suffixes: Suffixes,
        fetch: impl Fetch + 'static,
    ) -> SegmentFile {
        let path = url.parent().unwrap_or(url);
        let folder =
            Folder { path: path.into(), role: FolderRole::by_name(path), store: self.store };
        let stored = StoredFile {
            folder: Arc::new(folder),
            file_name: url.file_name().unwrap_or_default().into(),
            suffixes,
            storage: FileStorage::Fetched(Arc::new(fetch)),
        };
        SegmentFile { name, stored }
    }
}

impl BlockLister for RunLister {
    fn list(&self, names: &[SegmentName]) -> Vec<SegmentFile> {
        let block = names[0].position().0;
        let objects = match self.skipped.list(block) {
            Ok(objects) => objects,
            Err(failure) => {
                let pattern = PathBuf::from(self.skipped.url_of(block) + "*");
                let unlisted = Unlisted { pattern: shown(&pattern), failure };
                let file = |&name| self.file(name, &pattern, Suffixes::default(), unlisted.clone());
                return names.iter().map(file).collect();
            }
        };
        let file = |object: &Object| match FileName::parse(name::last_part(object.url()))? {
            FileName::Segment(name, suffixes) if names.binary_search(&name).is_ok() => {
                Some(self.file(name, object.url(), suffixes, object.clone()))
            }
            _ => None,
        };
        let is_wal =
            |file: &SegmentFile| !file.stored.suffixes.is_unfamiliar || file.stored.may_be_wal();
        objects.iter().filter_map(file).filter(is_wal).collect()
    }
}

/// Stands for each segment of a block that could not be listed.
#[derive(Clone, Debug)]
struct Unlisted {
    pattern: String,
    failure: FetchFailure,
}

impl Fetch for Unlisted {
    fn location(&self) -> String {
        format!("the list of {}", self.pattern)
    }

    fn fetch(&self) -> Result<FileExtent, ReadError> {
        Err(ReadError::Fetch(self.failure.clone()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::ops::Range;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::pg::{Lsn, TimelineId};
    use crate::source::cache::Cache;
    use crate::source::codec::ByteStream;
    use crate::source::error::Error;
    use crate::source::inventory::Inventory;
    use crate::source::store::bucket::{Bucket, BucketEntry, ListPage, ListRequest};
    use crate::source::store::keys::{FULL_PAGE, UrlTarget};
    use crate::source::store::object::Remote;
    use crate::source::store::url::StoreUrl;

    const SIZE: u64 = 16 << 20;

    /// A bucket of names alone.
    #[derive(Debug, Default)]
    struct NameBucket {
        keys: BTreeSet<String>,
        gives_tokens: bool,
        ignores_start: bool,
        is_down: AtomicBool,
        requests: AtomicUsize,
    }

    impl Bucket for NameBucket {
        fn list(&self, request: &ListRequest) -> Result<ListPage, FetchFailure> {
            self.requests.fetch_add(1, Relaxed);
            if self.is_down.load(Relaxed) {
                return Err(FetchFailure { cause: "it is down".into(), remedy: "" });
            }
            let after = request.token.as_ref().or(request.after.as_ref());
            let after = after.filter(|_| !self.ignores_start).cloned().unwrap_or_default();
            let keys = self.keys.range(after.clone().max(request.prefix.clone())..);
            let keys = keys.filter(|key| **key != after);
            let mut keys = keys.take_while(|key| key.starts_with(&request.prefix)).cloned();
            let entry =
                |key| BucketEntry { key, len: 0, modified: std::time::UNIX_EPOCH, etag: None };
            let entries: Vec<_> =
                keys.by_ref().take(request.max_keys.unwrap_or(FULL_PAGE)).map(entry).collect();
            let has_more = keys.next().is_some() && self.gives_tokens;
            Ok(ListPage { token: has_more.then(|| entries.last().unwrap().key.clone()), entries })
        }

        fn head(&self, _: &str) -> Result<Option<BucketEntry>, FetchFailure> {
            Ok(None)
        }

        fn get(&self, _: &BucketEntry, _: Option<Range<u64>>) -> Result<ByteStream, FetchFailure> {
            unreachable!("listing fetches nothing")
        }
    }

    fn name(timeline: u32, number: u64) -> SegmentName {
        SegmentName::new(TimelineId(timeline), Lsn(number * SIZE), SIZE)
    }

    fn find(names: &Arc<NameBucket>) -> Result<(Vec<Object>, Inventory), Error> {
        let (bucket, root) = (Arc::<NameBucket>::clone(names), "s3://b/".to_owned());
        let remote = Arc::new(Remote { bucket, root, cache: Cache::shared() });
        let url = StoreUrl::parse("s3://b/wal".as_ref())?.unwrap();
        let UrlTarget::Folder { objects, skipped } = url.find_in(&remote, false)? else { panic!() };
        let blocks = skipped.into_iter().flat_map(|run| run.into_blocks(StoreId(0)));
        Ok((objects, Inventory::new(Vec::new(), blocks.collect(), SIZE)))
    }

    #[test]
    fn the_middle_of_a_long_timeline_is_listed_only_when_wanted_and_nothing_is_lost() {
        let layouts: [fn(SegmentName) -> String; 2] = [
            |name| format!("wal/{name}.lz4"),
            |name| format!("wal/17-1/{:.16}/{name}-{}.gz", name.to_string(), "ab".repeat(20)),
        ];
        for (key, gives_tokens) in layouts.into_iter().zip([true, false]) {
            let first = (77..60_000).filter(|number| !(9000..12_000).contains(number));
            let all =
                first.map(|number| name(1, number)).chain((59_999..70_000).map(|n| name(2, n)));
            let mut expected: BTreeSet<_> = all.map(key).collect();
            expected.extend(["wal/00000002.history".into(), "wal/z/base.tar".into()]);
            let label = format!("wal/{}.00000028.backup", name(1, 99_999));
            expected.insert(label);
            let keys = expected.iter().cloned().chain(["walrus".into()]).collect();
            let names = Arc::new(NameBucket { keys, gives_tokens, ..NameBucket::default() });

            let (objects, skipped) = find(&names).unwrap();
            assert!(names.requests.load(Relaxed) < 50 && objects.len() < 7000, "{}", objects.len());
            let mut found: Vec<_> = objects.iter().map(Object::location).collect();
            for last in [name(1, 59_999), name(2, 69_999)] {
                assert!(found.contains(&format!("s3://b/{}", key(last))));
            }
            for timeline in [1, 2].map(TimelineId) {
                let files = skipped.files(timeline, Lsn::MIN..Lsn::MAX);
                found.extend(files.iter().map(|file| file.stored.location()));
            }
            found.sort();
            assert!(found.iter().map(|url| &url["s3://b/".len()..]).eq(&expected));
        }
    }

    #[test]
    fn a_listing_that_fails_or_stands_still_is_no_gap() {
        let keys: BTreeSet<_> =
            (1..5000).map(|number| format!("wal/{}", name(1, number))).collect();
        let names = Arc::new(NameBucket { keys: keys.clone(), ..NameBucket::default() });
        let (_, skipped) = find(&names).unwrap();
        names.is_down.store(true, Relaxed);
        let files = skipped.files(TimelineId(1), Lsn(2000 * SIZE)..Lsn(2001 * SIZE));
        assert_eq!(files[0].stored.header().unwrap_err().to_string(), "it is down");

        let stuck = Arc::new(NameBucket { keys, ignores_start: true, ..NameBucket::default() });
        assert!(find(&stuck).unwrap_err().to_string().contains("does not list from"));
    }
}
