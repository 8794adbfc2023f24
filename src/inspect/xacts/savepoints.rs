//! The rows that a rollback to a savepoint would take back.
//!
//! A subtransaction's work counts with its transaction as soon as that is known. Only this short
//! note is kept for it, since one transaction may have millions.

use rustc_hash::FxHashMap;

use super::listed::RowCounts;
use crate::pg::{FileNode, Xid};

struct SavepointRows {
    subxid: Xid,
    file: FileNode,
    /// Inserted, updated and deleted. A note covers a batch or a few, so these cannot overflow.
    counts: [u32; 3],
}

/// By top-level transaction. While a subtransaction is open, only it and later ones write, so what
/// its rollback takes back is always at the end of the list.
#[derive(Default)]
pub(super) struct Savepoints(FxHashMap<Xid, Vec<SavepointRows>>);

impl Savepoints {
    /// Within a batch, subtransactions must come in the order of their xids.
    pub(super) fn note(&mut self, top: Xid, subxid: Xid, rows: &[(FileNode, RowCounts)]) {
        let note = |&(file, RowCounts { inserted, updated, deleted })| {
            let counts = [inserted, updated, deleted].map(|n| n.try_into().unwrap_or(u32::MAX));
            SavepointRows { subxid, file, counts }
        };
        self.0.entry(top).or_default().extend(rows.iter().map(note));
    }

    /// The rows of `subxid`, and of the subtransactions inside it.
    pub(super) fn roll_back(
        &mut self,
        top: Xid,
        subxid: Xid,
    ) -> impl Iterator<Item = (FileNode, RowCounts)> {
        let mut notes = self.0.get_mut(&top);
        std::iter::from_fn(move || {
            let note = notes.as_mut()?.pop_if(|note| !note.subxid.precedes(subxid))?;
            let [inserted, updated, deleted] = note.counts.map(u64::from);
            Some((note.file, RowCounts { inserted, updated, deleted }))
        })
    }

    #[inline]
    pub(super) fn forget(&mut self, top: Xid) {
        self.0.remove(&top);
    }
}
