//! For each relation, the commits after which its changes may read other catalog rows.
//!
//! Most DDL is routine: TRUNCATE, REFRESH, GRANT, and tables that come and go. That concerns only the
//! relations whose rows it writes, so the changes to all the others can be summed up across it. A
//! sum that spans more is never wrong: it reads every row that any part of it does.

use rustc_hash::{FxHashMap, FxHashSet};

use super::store::Store;
use crate::catalog::mvcc::{Edit, EditKind};
use crate::catalog::rows::{Class, RelKind, Row};
use crate::pg::{Lsn, Oid};

/// How many commits so far concerned every relation, and how many only this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Period(usize, usize);

impl Period {
    /// The longer period that it is part of, if every `2^bits` general commits counted as one.
    pub(crate) fn coarsened(self, bits: u32) -> Self {
        Self(self.0 >> bits << bits, self.1)
    }
}

#[derive(Default)]
pub(super) struct Periods {
    general: Vec<Lsn>,
    /// By database, and by a relation's OID or the number of its file.
    own: FxHashMap<(Oid, Oid), Vec<Lsn>>,
}

/// An edit's database, and its old and new row.
type EditedRows<'a> = (Oid, Option<&'a Row>, Option<&'a Row>);

impl Periods {
    pub(super) fn at(&self, database: Oid, number: Oid, lsn: Lsn) -> Period {
        let before = |commits: &Vec<Lsn>| commits.partition_point(|&commit| commit < lsn);
        Period(before(&self.general), self.own.get(&(database, number)).map_or(0, before))
    }

    pub(super) fn end_all(&mut self, lsn: Lsn) {
        self.general.push(lsn);
    }

    /// Takes the transaction that commits at `lsn`.
    pub(super) fn end(&mut self, store: &Store, edits: &[Edit], lsn: Lsn) {
        let Some(changes) = row_changes(store, edits).filter(|changes| is_routine(changes)) else {
            return self.end_all(lsn);
        };
        // A new relation has no earlier changes to set apart.
        for (database, old, _) in changes {
            if let Some(Row::Class(class)) = old {
                for number in [class.oid, class.file] {
                    let commits = self.own.entry((database, number)).or_default();
                    commits.extend((commits.last() != Some(&lsn)).then_some(lsn));
                }
            }
        }
    }
}

/// `None` if some row is not known.
fn row_changes<'a>(store: &'a Store, edits: &[Edit]) -> Option<Vec<EditedRows<'a>>> {
    let row = |id: Option<_>| id.map_or(Some(None), |id| store.get(id).row().map(Some));
    let changes = edits.iter().filter_map(|edit| match edit.kind {
        EditKind::Row { old, new } => {
            Some(row(old).zip(row(new)).map(|it| (edit.database, it.0, it.1)))
        }
        EditKind::Truncate(_) | EditKind::Lock(_) => None,
    });
    changes.collect()
}

/// Whether the changes only make and drop relations, and update the pg_class rows of some that no
/// other table's changes read.
fn is_routine(changes: &[EditedRows<'_>]) -> bool {
    let (mut passing, mut updated) = (FxHashSet::default(), Vec::<&Class>::new());
    for &(database, old, new) in changes {
        match (old, new) {
            (Some(Row::Class(_)), Some(Row::Class(class))) => updated.push(class),
            (Some(Row::Class(class)), _) | (_, Some(Row::Class(class))) => {
                passing.insert((database, class.oid));
            }
            _ => {}
        }
    }
    let rows = changes.iter().filter_map(|&(database, old, new)| Some((database, new.or(old)?)));
    let is_passing =
        |database, row: &Row| row.relation().is_some_and(|oid| passing.contains(&(database, oid)));
    let row_types: FxHashSet<_> = (rows.clone())
        .filter(|&(database, row)| matches!(row, Row::Type(_)) && is_passing(database, row))
        .map(|(_, row)| row.key().owner)
        .collect();

    let has_own_rows = |class: &&Class| {
        !class.oid.is_builtin()
            && [RelKind::TABLE, RelKind::MATERIALIZED_VIEW].contains(&class.kind)
    };
    // An index or a TOAST table that is updated beside a table is taken to be that table's.
    let is_part = |class: &&Class| class.kind == RelKind::INDEX || class.is_toast();
    let has_table = updated.iter().any(has_own_rows) || !passing.is_empty();
    updated.iter().all(|class| has_own_rows(class) || (is_part(class) && has_table))
        && rows.clone().all(|(database, row)| match row {
            Row::Class(_) => true,
            Row::Type(array) if row_types.contains(&array.element) => true,
            _ => is_passing(database, row),
        })
}
