//! The finished history: its versions, its transactions, and the WAL that they came from.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::Lookup;
use super::operation::Operation;
use super::revision::RevisionEnds;
use crate::catalog::mvcc::{CatalogXact, Edit, EditKind, Fate, TemporaryRows, Version, VersionId};
use crate::catalog::rows::{Catalog, CatalogFiles, Class, FileKind, RowType};
use crate::pg::{FileNode, Lsn, Oid, Xid};
use crate::source::Identity;
use crate::wal::{Break, End};

/// It never changes once built, so the workers of a later scan can share it.
pub(crate) struct History {
    pub(in crate::catalog) identity: Identity,
    pub(in crate::catalog) versions: Vec<Version>,
    pub(in crate::catalog) lookup: Lookup,
    pub(in crate::catalog) fates: FxHashMap<Xid, Fate>,
    pub(in crate::catalog) epochs: Vec<Lsn>,
    /// Worked out when first needed.
    pub(in crate::catalog) revision_ends: OnceLock<RevisionEnds>,
    pub(in crate::catalog) files: CatalogFiles,
    pub(in crate::catalog) transactions: Vec<CatalogXact>,
    pub(in crate::catalog) edits: Vec<Edit>,
    pub(in crate::catalog) operations: Vec<Operation>,
    pub(in crate::catalog) temporary_rows: FxHashMap<Oid, TemporaryRows>,
    pub(in crate::catalog) start: Lsn,
    pub(in crate::catalog) end: End,
    pub(in crate::catalog) breaks: Vec<Break>,
    pub(in crate::catalog) is_complete: bool,
    /// The catalogs of which the base had every row, by database.
    pub(in crate::catalog) whole: FxHashSet<(Oid, Catalog)>,
    pub(in crate::catalog) base_is_ahead: Option<Lsn>,
    pub(in crate::catalog) next_xid: Option<Xid>,
}

/// Freeing many rows takes a good part of the time that decoding them did, and no answer waits for it.
impl Drop for History {
    fn drop(&mut self) {
        const WORTH_A_THREAD: usize = 4096;
        if self.versions.len() > WORTH_A_THREAD {
            let versions = std::mem::take(&mut self.versions);
            let _ = std::thread::Builder::new().spawn(move || drop(versions));
        }
    }
}

impl History {
    /// Where the scan began, which may be before the range asked for.
    pub(crate) fn start(&self) -> Lsn {
        self.start
    }

    pub(crate) fn end(&self) -> &End {
        &self.end
    }

    /// The gaps and the damage that the scan met.
    pub(crate) fn breaks(&self) -> &[Break] {
        &self.breaks
    }

    /// Whether a base joins up with the WAL, so that what is not here does not exist.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// An LSN that the base has reached, if that is past the end of the WAL scanned.
    pub(crate) fn base_is_ahead(&self) -> Option<Lsn> {
        self.base_is_ahead
    }

    pub(crate) fn is_catalog_file(&self, file: FileNode) -> bool {
        self.files.is_catalog(file)
    }

    /// Which catalog a version's file is, as far as that is known.
    pub(crate) fn file_kind(&self, version: &Version) -> FileKind {
        self.files.kind(version.file).unwrap_or(FileKind::Unidentified)
    }

    /// By database. No [`Version`] is kept for these.
    pub(crate) fn temporary_rows(&self) -> impl Iterator<Item = (Oid, TemporaryRows)> {
        self.temporary_rows.iter().map(|(&database, &rows)| (database, rows))
    }

    /// In commit order, then those still open.
    pub(crate) fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// In commit order, then those still open.
    pub(crate) fn transactions(&self) -> &[CatalogXact] {
        &self.transactions
    }

    /// Whether any transaction is [open DDL](CatalogXact::is_open_ddl_at) at `lsn`.
    pub(crate) fn has_open_ddl_at(&self, lsn: Lsn) -> bool {
        let ended = self.transactions.partition_point(|xact| xact.outcome.commit_point() < lsn);
        self.transactions[ended..].iter().any(|xact| xact.is_open_ddl_at(lsn))
    }

    pub(crate) fn transaction_of(&self, xid: Xid) -> Option<&CatalogXact> {
        let Fate::Kept { top, commit } = *self.fates.get(&xid)? else { return None };
        let first = self.transactions.partition_point(|xact| xact.outcome.commit_point() < commit);
        self.transactions[first..]
            .iter()
            .take_while(|xact| xact.outcome.commit_point() == commit)
            .find(|xact| xact.xid == top)
    }

    /// The pg_class rows with which a transaction gave a relation a new file, and their databases.
    pub(crate) fn new_files(&self, xact: &CatalogXact) -> impl Iterator<Item = (Oid, &Class)> {
        let class = |id: Option<VersionId>| Class::of(self.version(id?).row()?);
        self.edits_of(xact).iter().filter_map(move |edit| {
            let EditKind::Row { old, new } = edit.kind else { return None };
            let new = class(new).filter(|new| new.file.is_valid())?;
            (old.is_none() || class(old)?.file != new.file).then_some((edit.database, new))
        })
    }

    /// The operations of one top-level transaction.
    pub(crate) fn operations_of(&self, xid: Xid) -> &[Operation] {
        let Some(commit) = self.transaction_of(xid).map(|xact| xact.outcome.commit_point()) else {
            return &[];
        };
        let later = &self.operations
            [self.operations.partition_point(|op| op.outcome.commit_point() < commit)..];
        let runs = later.chunk_by(|a, b| a.xid == b.xid);
        runs.take_while(|run| run[0].outcome.commit_point() == commit)
            .find(|run| run[0].xid == xid)
            .unwrap_or_default()
    }

    pub(in crate::catalog) fn edits_of(&self, xact: &CatalogXact) -> &[Edit] {
        &self.edits[xact.edits.clone()]
    }

    pub(in crate::catalog) fn version(&self, id: VersionId) -> &Version {
        &self.versions[id.index()]
    }
}
