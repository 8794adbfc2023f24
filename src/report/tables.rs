//! The tables of a report. An index or a TOAST table counts with its table.

use rustc_hash::FxHashMap;

use crate::inspect::xacts::RowCounts;
use crate::inspect::{NameCache, Names};
use crate::pg::{FileNode, Lsn, Oid, quote};

/// A table's place in [`ReportTables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub(super) struct TableId(u32);

impl std::fmt::Display for TableId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum WalOwner {
    /// Commits, locks and other records that change no page.
    Nobody,
    Catalogs,
    Table {
        database: Oid,
        oid: Oid,
    },
    /// Of a relation that is not known.
    File(FileNode),
}

pub(super) struct ReportTable {
    pub(super) owner: WalOwner,
    pub(super) bytes: u64,
    /// Those of committed transactions.
    pub(super) rows: RowCounts,
}

#[derive(Default)]
pub(super) struct ReportTables {
    list: Vec<ReportTable>,
    ids: FxHashMap<WalOwner, TableId>,
}

impl WalOwner {
    pub(super) fn of_file(names: &Names, cache: &mut NameCache, file: FileNode, lsn: Lsn) -> Self {
        let oid = names.relation(cache, file, lsn).map(|relation| relation.oid);
        match oid.map(|oid| names.table_of(file.database, oid)) {
            table if table.unwrap_or(file.number).is_builtin() => Self::Catalogs,
            Some(oid) => Self::Table { database: file.database, oid },
            None if names.history.is_catalog_file(file) => Self::Catalogs,
            None => Self::File(file),
        }
    }

    pub(super) fn database(self) -> Option<Oid> {
        match self {
            Self::Table { database, .. } | Self::File(FileNode { database, .. }) => Some(database),
            Self::Nobody | Self::Catalogs => None,
        }
    }

    pub(super) fn name(self, names: &Names, lsn: Lsn) -> String {
        match self {
            Self::Nobody => "commits and other records".to_owned(),
            Self::Catalogs => "system catalogs".to_owned(),
            Self::File(file) => format!("file {file}"),
            Self::Table { database, oid } => match names.relation_name(database, oid, lsn) {
                Some(name) => quote::terminal(&name.to_string()).into_owned(),
                None => format!("OID {oid}"),
            },
        }
    }
}

impl ReportTables {
    pub(super) fn id(&mut self, owner: WalOwner) -> TableId {
        *self.ids.entry(owner).or_insert_with(|| {
            self.list.push(ReportTable { owner, bytes: 0, rows: RowCounts::default() });
            TableId(self.list.len() as u32 - 1)
        })
    }

    pub(super) fn find(&self, owner: WalOwner) -> Option<TableId> {
        self.ids.get(&owner).copied()
    }

    pub(super) fn get(&self, id: TableId) -> &ReportTable {
        &self.list[id.0 as usize]
    }

    pub(super) fn get_mut(&mut self, id: TableId) -> &mut ReportTable {
        &mut self.list[id.0 as usize]
    }

    pub(super) fn total_bytes(&self) -> u64 {
        self.list.iter().map(|table| table.bytes).sum()
    }

    pub(super) fn largest_first(&self) -> Vec<TableId> {
        let mut ids: Vec<_> = (0..self.list.len() as u32).map(TableId).collect();
        ids.sort_by_key(|&id| std::cmp::Reverse(self.get(id).bytes));
        ids
    }
}

/// A database's name, fit to be shown, or else its OID.
pub(super) fn database_name(names: &Names, database: Oid, lsn: Lsn) -> String {
    let name = names.database(database, lsn);
    name.map_or_else(|| database.to_string(), |name| quote::terminal(&name).into_owned())
}
