//! A map by xid that stays small with a million open subtransactions.
//!
//! A hash table is up to half empty, and holds its old and new buckets at once while it grows. So
//! only indexes are hashed, and the values lie packed beside them.

use rustc_hash::FxHashMap;

use crate::pg::Xid;

#[derive(Debug, Default)]
pub(super) struct XidMap<T> {
    indexes: FxHashMap<Xid, u32>,
    values: Vec<T>,
    vacant: Vec<u32>,
    /// The entry that was asked for last, since a transaction's records come in runs.
    last: Option<(Xid, u32)>,
}

impl<T: Default> XidMap<T> {
    pub(super) fn len(&self) -> usize {
        self.indexes.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.indexes.is_empty()
    }

    #[inline]
    pub(super) fn contains(&self, xid: Xid) -> bool {
        self.indexes.contains_key(&xid)
    }

    #[inline(always)]
    pub(super) fn get_or_insert_with(&mut self, xid: Xid, new: impl FnOnce() -> T) -> &mut T {
        let index = match self.last {
            Some((last, index)) if last == xid => index,
            _ => self.index_or_insert_with(xid, new),
        };
        &mut self.values[index as usize]
    }

    fn index_or_insert_with(&mut self, xid: Xid, new: impl FnOnce() -> T) -> u32 {
        let index = self.indexes.entry(xid).or_insert_with(|| match self.vacant.pop() {
            Some(index) => {
                self.values[index as usize] = new();
                index
            }
            None => {
                self.values.push(new());
                self.values.len() as u32 - 1
            }
        });
        self.last.insert((xid, *index)).1
    }

    #[inline]
    pub(super) fn remove(&mut self, xid: Xid) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        let index = self.indexes.remove(&xid)?;
        self.last = None;
        self.vacant.push(index);
        Some(std::mem::take(&mut self.values[index as usize]))
    }

    /// Removes the entries wanted, as the iterator reaches them.
    pub(super) fn extract(
        &mut self,
        is_wanted: impl Fn(Xid) -> bool,
    ) -> impl Iterator<Item = (Xid, T)> {
        self.last = None;
        self.indexes.extract_if(move |&xid, _| is_wanted(xid)).map(|(xid, index)| {
            self.vacant.push(index);
            (xid, std::mem::take(&mut self.values[index as usize]))
        })
    }
}
