//! What only the catalog tells of a transaction that was written below `wal_level = logical`.

use rustc_hash::FxHashMap;

use super::lookup::{RelationUse, Schemas};
use crate::catalog::rows::{Class, Persistence};
use crate::catalog::{Coverage, History, Moment, Operation, OperationKind};
use crate::pg::{FileNode, Lsn, Oid, Xid};

/// A TRUNCATE of one table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Truncation {
    pub(crate) at: Moment,
    pub(crate) database: Oid,
    pub(crate) relation: Oid,
}

/// A TRUNCATE has no record of its own. It gives its table a new file, or else empties the file that
/// its own transaction gave it.
pub(crate) struct Truncations<'a> {
    history: &'a History,
    /// By the LSN of the update of pg_class.
    replacements: FxHashMap<Lsn, (Oid, Oid)>,
}

impl<'a> Truncations<'a> {
    pub(crate) fn new(history: &'a History) -> Self {
        let replacements = history.operations().iter().filter_map(|operation| {
            let &Operation { kind, database, relation, old_file, new_file, lsn, .. } = operation;
            let is_replaced = kind == OperationKind::Truncate && old_file != new_file;
            let class = history.nearest(database, relation.filter(|_| is_replaced)?, lsn)?;
            is_logged_table(class).then_some((lsn, (database, class.oid)))
        });
        Self { history, replacements: replacements.collect() }
    }

    /// For an update of a catalog.
    #[inline]
    pub(crate) fn by_update(&self, at: Moment) -> Option<Truncation> {
        let &(database, relation) = self.replacements.get(&at.lsn)?;
        Some(Truncation { at, database, relation })
    }

    /// For a record that cuts a file to nothing, as vacuum's may too.
    pub(crate) fn by_emptying(&self, file: FileNode, at: Moment) -> Option<Truncation> {
        let mut new_files = self.history.new_files(self.history.transaction_of(at.xid)?);
        // The transient table of a rewrite has the file first.
        let (database, class) =
            new_files.find(|(_, class)| class.file == file.number && is_logged_table(class))?;
        Some(Truncation { at, database, relation: class.oid })
    }
}

fn is_logged_table(class: &Class) -> bool {
    class.is_table()
        && class.persistence == Persistence::PERMANENT
        && !class.relrewrite.is_valid()
        && !class.oid.is_builtin()
}

/// Why the changes of the transaction that commits at `lsn` may not all be known.
pub(crate) fn doubt(schemas: &Schemas<'_>, xid: Xid, lsn: Lsn) -> Option<String> {
    let (history, selection) = (schemas.history, schemas.selection()?);
    let xact = history.transaction_of(xid)?;
    let is_chosen = |&(database, class): &(Oid, &Class)| {
        let found = schemas.of_oid(database, class.oid, Moment { lsn, xid });
        is_logged_table(class) && !matches!(found, RelationUse::Ignored)
    };
    // Above `minimal`, the lock that goes with a new file is logged.
    if !xact.has_logged_locks
        && let Some((database, class)) = history.new_files(xact).find(is_chosen)
    {
        let name = history.name_of(database, class, lsn);
        return Some(format!(
            "{name} got a new file at wal_level = minimal, so the WAL lacks the rows that the same \
             transaction wrote to it; only a backup from after that has them"
        ));
    }
    let may_be_truncate = |operation: &Operation| {
        operation.kind == OperationKind::Unidentified
            && selection.covers_operation(history, operation) != Coverage::No
    };
    history.operations_of(xid).iter().any(may_be_truncate).then(|| {
        "a transaction changed catalog rows that the WAL does not show, and may have truncated a \
         table; give a --pgdata or --catalog from before it"
            .to_owned()
    })
}
