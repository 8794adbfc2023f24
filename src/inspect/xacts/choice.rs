//! Whether a transaction is about the chosen tables.

use super::listed::ListedXact;
use crate::catalog::{Coverage, Operation};
use crate::inspect::names::{NameCache, Names};
use crate::pg::FileNode;

impl ListedXact {
    pub(crate) fn is_chosen(&self, names: &Names, cache: &mut NameCache) -> bool {
        let Names { history, selection, .. } = names;
        let lsn = self.first.unwrap_or_default();
        let files = || self.activity.rows.iter().map(|&(file, _)| file);
        if !names.is_anything_chosen() {
            return true;
        } else if !selection.is_everything() || !selection.has_exclusions() {
            return files().any(|file| names.takes_file(cache, file, lsn));
        }
        // A job on excluded tables writes to the catalogs too, and that must not bring it back.
        let is_catalog =
            |file: &FileNode| file.number.is_builtin() || history.is_catalog_file(*file);
        let is_taken = |it: &Operation| selection.covers_operation(history, it) != Coverage::No;
        let by_rows = files().filter(|file| !is_catalog(file));
        let mut verdicts = (by_rows.map(|file| names.takes_file(cache, file, lsn)))
            .chain(history.operations_of(self.xid).iter().map(is_taken))
            .peekable();
        match verdicts.peek() {
            Some(_) => verdicts.any(|is_taken| is_taken),
            None => files()
                .all(|file| !file.database.is_valid() || selection.has_database(file.database)),
        }
    }
}
