//! The lines of an undo script, held until the last of them is known.

use super::store::{EntryList, EntryStore};
use crate::changes::error::Error;
use crate::changes::format::entry::Entries;
use crate::changes::format::undo::LineStack;
use crate::changes::model::operation::ChangeKind;
use crate::pg::Lsn;
use crate::spill::Limits;

pub(crate) struct StoredLines {
    store: EntryStore,
    lines: EntryList,
    packed: Vec<u8>,
}

impl StoredLines {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self { store: EntryStore::new(limits), lines: EntryList::default(), packed: Vec::new() }
    }
}

impl LineStack for StoredLines {
    fn push(&mut self, line: &[u8]) -> Result<(), Error> {
        self.packed.clear();
        // Nothing reads the position or the operation of a line that is held.
        let mut entries = Entries { lsn: Lsn::default(), packed: &mut self.packed };
        entries.change(ChangeKind::Insert, |out| out.extend_from_slice(line));
        self.store.append(&mut self.lines, &self.packed)
    }

    fn clear(&mut self) {
        self.store.discard(std::mem::take(&mut self.lines));
    }

    fn drain(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        self.store.drain_backwards(std::mem::take(&mut self.lines), |entry| visit(entry.bytes))
    }
}
