//! Bytes that were costly to get, kept on disk for the next reader, up to a limit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

use super::contents::FileExtent;
use super::error::ReadError;
use super::spool::{Spool, Spooled, space_for};
use super::tar_index::Member;

const DEFAULT_LIMIT: u64 = 4 << 30;

/// A stretch of one version of one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CacheKey {
    pub(super) file: Arc<str>,
    pub(super) range: Range<u64>,
}

/// What is being read stays on disk beyond the limit, until its reader is done.
pub(crate) struct Cache {
    state: Mutex<State>,
    /// Signalled when a key leaves `State::filling`.
    filled: Condvar,
}

#[derive(Default)]
struct State {
    spool: Option<Arc<Spool>>,
    limit: u64,
    used: u64,
    /// Each entry with the tick of its last use.
    entries: HashMap<CacheKey, (Arc<Spooled>, u64)>,
    by_last_use: BTreeMap<u64, CacheKey>,
    tick: u64,
    filling: HashSet<CacheKey>,
    /// The members of each compressed tar, which take a pass over it to find.
    indexes: HashMap<String, Arc<[Member]>>,
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cache").finish_non_exhaustive()
    }
}

impl Cache {
    /// The process has one at a time, so that one limit covers the WAL and the backup, however often
    /// they are opened. It goes when its last user does.
    pub(crate) fn shared() -> Arc<Self> {
        static CURRENT: Mutex<Weak<Cache>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        current.upgrade().unwrap_or_else(|| {
            // The disk may be the server's own, which must not be filled.
            let disk = rustix::fs::statvfs(std::env::temp_dir());
            let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
            let cache = Arc::new(Self::new(DEFAULT_LIMIT.min(free / 2)));
            *current = Arc::downgrade(&cache);
            cache
        })
    }

    fn new(limit: u64) -> Self {
        Self { state: Mutex::new(State { limit, ..State::default() }), filled: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_limit(&self, limit: u64) {
        self.state().limit = limit;
    }

    pub(super) fn limit(&self) -> u64 {
        self.state().limit
    }

    pub(super) fn index(&self, name: &str) -> Option<Arc<[Member]>> {
        self.state().indexes.get(name).cloned()
    }

    pub(super) fn keep_index(&self, name: String, members: Arc<[Member]>) {
        self.state().indexes.insert(name, members);
    }

    pub(super) fn get(&self, key: &CacheKey) -> Option<FileExtent> {
        self.state().touch(key)
    }

    /// Calls `open` only if the bytes are not here, and no other thread is getting them.
    pub(super) fn get_or_fill<R: Read>(
        &self,
        key: &CacheKey,
        open: impl FnOnce() -> Result<R, ReadError>,
    ) -> Result<FileExtent, ReadError> {
        self.get_or_fill_reporting(key, open, |_| ())
    }

    /// `failed` hears of a failure before any thread that waits for the key can try again.
    pub(super) fn get_or_fill_reporting<R: Read>(
        &self,
        key: &CacheKey,
        open: impl FnOnce() -> Result<R, ReadError>,
        failed: impl FnOnce(&ReadError),
    ) -> Result<FileExtent, ReadError> {
        let waited = self.filled.wait_while(self.state(), |state| state.filling.contains(key));
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = state.touch(key) {
            return Ok(found);
        }
        let spool = state.spool.clone().map_or_else(Spool::create, Ok)?;
        state.spool = Some(Arc::clone(&spool));
        state.filling.insert(key.clone());
        drop(state);

        let _filling = Filling { cache: self, key };
        let stored = Arc::new(open().and_then(|reader| spool.store(reader)).inspect_err(failed)?);
        self.state().insert(key, &stored);
        Ok(extent_of(stored))
    }
}

/// Wakes those who wait for a key, however the attempt to fill it ends.
struct Filling<'a> {
    cache: &'a Cache,
    key: &'a CacheKey,
}

impl Drop for Filling<'_> {
    fn drop(&mut self) {
        self.cache.state().filling.remove(self.key);
        self.cache.filled.notify_all();
    }
}

impl State {
    fn touch(&mut self, key: &CacheKey) -> Option<FileExtent> {
        let (stored, last_use) = self.entries.get_mut(key)?;
        self.tick += 1;
        let key = self.by_last_use.remove(&std::mem::replace(last_use, self.tick))?;
        self.by_last_use.insert(self.tick, key);
        Some(extent_of(Arc::clone(stored)))
    }

    fn insert(&mut self, key: &CacheKey, stored: &Arc<Spooled>) {
        self.used += space_for(stored.len());
        while self.used > self.limit
            && let Some((_, oldest)) = self.by_last_use.pop_first()
        {
            self.used -=
                self.entries.remove(&oldest).map_or(0, |(evicted, _)| space_for(evicted.len()));
        }
        self.tick += 1;
        self.entries.insert(key.clone(), (Arc::clone(stored), self.tick));
        self.by_last_use.insert(self.tick, key.clone());
    }
}

fn extent_of(stored: Arc<Spooled>) -> FileExtent {
    let len = stored.len();
    FileExtent::new(stored, len)
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    const LEN: u64 = 1 << 16;

    fn key(name: &str) -> CacheKey {
        CacheKey { file: name.into(), range: 0..LEN }
    }

    fn fill(cache: &Cache, name: &str) -> FileExtent {
        cache.get_or_fill(&key(name), || Ok(io::repeat(name.as_bytes()[0]).take(LEN))).unwrap()
    }

    #[test]
    fn the_entry_used_longest_ago_goes_but_its_reader_keeps_it() {
        let cache = Cache::new(2 * LEN);
        let [_, mut evicted, _, _, _] = ["a", "b", "a", "c", "a"].map(|name| fill(&cache, name));
        let is_here = ["a", "b", "c"].map(|name| cache.get(&key(name)).is_some());
        assert_eq!(is_here, [true, false, true]);
        fill(&cache, "d");
        let mut bytes = Vec::new();
        evicted.read_to_end(&mut bytes).unwrap();
        assert!(bytes == [b'b'; LEN as usize]);
    }

    #[test]
    fn a_failure_is_reported_while_others_still_wait() {
        let (cache, mut was_held) = (Cache::new(LEN), false);
        let open = || Err::<&[u8], _>(ReadError::Vanished);
        let failed = |_: &ReadError| was_held = cache.state().filling.contains(&key("a"));
        assert!(cache.get_or_fill_reporting(&key("a"), open, failed).is_err() && was_held);
    }

    #[test]
    fn many_readers_cause_one_fetch_and_a_failure_is_not_kept() {
        let (cache, fetches) = (Cache::new(LEN), AtomicUsize::new(0));
        assert!(cache.get_or_fill(&key("a"), || Err::<&[u8], _>(ReadError::Vanished)).is_err());
        let open = || {
            fetches.fetch_add(1, Ordering::Relaxed);
            Ok(io::repeat(0).take(LEN))
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(cache.get_or_fill(&key("a"), open).unwrap().len(), LEN));
            }
        });
        assert_eq!(fetches.into_inner(), 1);
    }
}
