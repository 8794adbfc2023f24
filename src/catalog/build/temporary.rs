//! Forgetting the rows of temporary objects, so that making and dropping them costs no memory.

use rustc_hash::{FxHashMap, FxHashSet};

use super::store::Store;
use crate::catalog::mvcc::{CommitPoint, Content, Edit, EditKind, Outcome, TemporaryRows};
use crate::catalog::rows::Row;
use crate::pg::{Oid, Xid};

#[derive(Default)]
pub(super) struct Temporary {
    /// The temporary relations and schemas, by database.
    objects: FxHashSet<(Oid, Oid)>,
    /// What is kept of the forgotten rows, by database.
    pub(super) superseded: FxHashMap<Oid, TemporaryRows>,
}

impl Temporary {
    /// Takes the edits of temporary objects, and of rows that nothing needs, out of a transaction's.
    pub(super) fn forget(
        &mut self,
        store: &mut Store,
        xid: Xid,
        outcome: Outcome,
        edits: &mut Vec<Edit>,
    ) {
        let dropped = self.note_relations(store, edits);
        let forgotten: Vec<Edit> =
            edits.extract_if(.., |edit| self.is_forgotten(store, edit)).collect();
        let Some(last_commit) = outcome.commit() else { return };
        for edit in forgotten {
            let EditKind::Row { old: Some(old), .. } = edit.kind else { continue };
            let version = store.get(old);
            if version.row().is_some() {
                let inserted =
                    version.inserted.record().map_or(CommitPoint::BeforeRange, CommitPoint::At);
                let since = self
                    .superseded
                    .get(&edit.database)
                    .map_or(inserted, |rows| rows.since.min(inserted));
                self.superseded
                    .insert(edit.database, TemporaryRows { since, last_xid: xid, last_commit });
            }
            store.discard(old);
        }
        for relation in dropped {
            self.objects.remove(&relation);
        }
    }

    /// Returns the temporary relations that the edits drop.
    fn note_relations(&mut self, store: &Store, edits: &[Edit]) -> Vec<(Oid, Oid)> {
        let mut dropped = Vec::new();
        for edit in edits {
            for id in edit.versions() {
                if let Some(Row::Class(class)) = store.get(id).row()
                    && class.is_temporary()
                {
                    self.objects
                        .extend([class.oid, class.namespace].map(|oid| (edit.database, oid)));
                    if matches!(edit.kind, EditKind::Row { new: None, .. }) {
                        dropped.push((edit.database, class.oid));
                    }
                }
            }
        }
        dropped
    }

    fn is_forgotten(&self, store: &Store, edit: &Edit) -> bool {
        let is_temporary = |oid| self.objects.contains(&(edit.database, oid));
        edit.versions().any(|id| match &store.get(id).content {
            Content::Known(Row::Type(row)) => is_temporary(row.namespace),
            Content::Known(Row::Function(row)) => is_temporary(row.namespace),
            Content::Known(row) => row.relation().is_some_and(is_temporary),
            Content::Unneeded => true,
            Content::Unknown(_) | Content::Opaque => false,
        })
    }
}
