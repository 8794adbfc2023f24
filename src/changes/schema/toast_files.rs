//! The files that TOAST tables have had.

use crate::catalog::rows::{Class, RowType};
use crate::catalog::{Catalog, CommitPoint, History};
use crate::heap::toast::ToastFile;
use crate::pg::{FileNode, Lsn, Oid};

/// Whose rows point to the values.
#[derive(Clone, Copy)]
pub(crate) enum ToastReferrer {
    /// Whoever holds the table's lock, and so uses a new file at once.
    Writer,
    Onlooker,
}

/// Each table is given by database and OID.
pub(crate) fn toast_files(
    history: &History,
    tables: impl Iterator<Item = (Oid, Oid)>,
    reader: ToastReferrer,
) -> Vec<ToastFile> {
    let versions = tables.flat_map(|(database, table)| {
        history.versions_of(database, Catalog::Class, table).filter_map(move |version| {
            let &Class { tablespace, file: number, .. } = Class::of(version.row()?)?;
            let committed = match version.inserted.commit() {
                CommitPoint::BeforeRange => Lsn::MIN,
                CommitPoint::At(lsn) => lsn + 1,
                CommitPoint::Pending => Lsn::MAX,
            };
            let since = version.inserted.record().unwrap_or(committed);
            let start = if matches!(reader, ToastReferrer::Writer) { since } else { committed };
            let node = FileNode { tablespace, database, number };
            Some(ToastFile { node, table, since, used: start..Lsn::MAX })
        })
    });
    let mut files: Vec<_> = versions.collect();
    files.sort_by_key(|file| (file.node.database, file.node.number, file.since));
    files.dedup_by_key(|file| (file.node.database, file.node.number));
    files.sort_by_key(|file| (file.node.database, file.table, file.used.start, file.since));
    for table in files.chunk_by_mut(|a, b| (a.node.database, a.table) == (b.node.database, b.table))
    {
        for next in 1..table.len() {
            table[next - 1].used.end = table[next].used.start;
        }
    }
    files
}
