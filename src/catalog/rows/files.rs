//! Which files hold catalogs.
//!
//! A catalog starts in the file numbered after its OID, and a rewrite moves it to a number like any
//! table's. Workers cannot learn that in order, so they use the files known when the scan began; a
//! scan that finds another is run again.

use rustc_hash::FxHashMap;

use super::columns::Catalog;
use super::decode::decode;
use super::row::Class;
use super::system::{CatalogPart, SYSTEM_CATALOGS, SystemCatalog, Treatment};
use crate::heap::FileKey;
use crate::pg::tuple::Tuple;
use crate::pg::{FileNode, Layout, Oid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    /// A catalog that decoding may read.
    Table(&'static SystemCatalog),
    /// The TOAST table of one.
    Toast(&'static SystemCatalog),
    /// NEW_CID records name it, and its rows have yet to show which catalog it is.
    Unidentified,
    /// A catalog that decoding never reads, or an index.
    Unread,
    /// A `user_catalog_table`, which gets NEW_CID records too.
    UserTable,
}

impl FileKind {
    pub(in crate::catalog) fn of_relation(oid: Oid) -> Self {
        match SystemCatalog::of_relation(oid) {
            Some((system, CatalogPart::Table)) if system.is_read() => Self::Table(system),
            Some((system, CatalogPart::Toast)) if system.is_read() => Self::Toast(system),
            _ if oid.is_catalog() => Self::Unread,
            _ => Self::UserTable,
        }
    }

    /// Tells a rewritten catalog's file by a tuple in it. It is unread only if the tuple can be of
    /// no catalog that is read. The narrow catalogs look like too many others to be told apart.
    pub(in crate::catalog) fn recognise(database: Oid, tuple: Tuple<'_>, layout: &Layout) -> Self {
        const DISTINCTIVE_WIDTH: usize = 12;
        let fits = |catalog| decode(catalog, tuple, layout).is_ok();
        let mut candidates = SYSTEM_CATALOGS.iter().filter(|system| {
            system.is_shared != database.is_valid()
                && match system.treatment {
                    Treatment::Followed(catalog) => fits(catalog),
                    Treatment::Doubt { columns, .. } => columns == tuple.natts(),
                    Treatment::NeverRead(_) => false,
                }
        });
        match candidates.next() {
            Some(system)
                if system.treatment == Treatment::Followed(Catalog::Namespace)
                    || tuple.natts() >= DISTINCTIVE_WIDTH =>
            {
                Self::Table(system)
            }
            None if !fits(Catalog::Chunk) => Self::Unread,
            _ => Self::Unidentified,
        }
    }

    /// The catalog that it is, or whose TOAST table it is.
    pub(crate) fn system_catalog(self) -> Option<&'static SystemCatalog> {
        match self {
            Self::Table(system) | Self::Toast(system) => Some(system),
            Self::Unidentified | Self::Unread | Self::UserTable => None,
        }
    }

    /// What its tuples decode to, if they are decoded.
    pub(in crate::catalog) fn rows(self) -> Option<Catalog> {
        let Treatment::Followed(catalog) = self.system_catalog()?.treatment else { return None };
        Some(if matches!(self, Self::Toast(_)) { Catalog::Chunk } else { catalog })
    }

    pub(in crate::catalog) fn holds_row_filters(self) -> bool {
        self.system_catalog()
            .is_some_and(|system| system.treatment == Treatment::Followed(Catalog::PublishedTable))
    }

    fn is_replayed(self) -> bool {
        matches!(self, Self::Table(_) | Self::Toast(_) | Self::Unidentified)
    }
}

#[derive(Clone, Debug, Default)]
pub(in crate::catalog) struct CatalogFiles {
    rewritten: FxHashMap<FileKey, FileKind>,
    /// If only some databases matter, those.
    pub(in crate::catalog) databases: Option<Vec<Oid>>,
}

impl CatalogFiles {
    #[inline(always)]
    pub(in crate::catalog) fn kind(&self, file: impl Into<FileKey>) -> Option<FileKind> {
        let file = file.into();
        if file.number.is_builtin() {
            Some(FileKind::of_relation(file.number))
        } else if self.rewritten.is_empty() {
            None
        } else {
            self.rewritten.get(&file).copied()
        }
    }

    /// Whether the history needs what happens to this file's pages.
    #[inline(always)]
    pub(in crate::catalog) fn is_replayed(&self, file: FileNode) -> bool {
        self.kind(file).is_some_and(FileKind::is_replayed) && self.follows(file.database)
    }

    /// The shared catalogs are always followed.
    #[inline]
    pub(in crate::catalog) fn follows(&self, database: Oid) -> bool {
        !database.is_valid() || self.databases.as_ref().is_none_or(|all| all.contains(&database))
    }

    pub(in crate::catalog) fn is_catalog(&self, file: FileNode) -> bool {
        matches!(self.kind(file), Some(FileKind::Table(_) | FileKind::Toast(_) | FileKind::Unread))
    }

    pub(in crate::catalog) fn learn(&mut self, file: impl Into<FileKey>, kind: FileKind) {
        let file = file.into();
        if !file.number.is_builtin() {
            let known = self.rewritten.entry(file).or_insert(kind);
            // By its rows alone, a user's table passes for a catalog that is not read.
            let was_mistaken = (*known, kind) == (FileKind::Unread, FileKind::UserTable);
            if *known == FileKind::Unidentified || was_mistaken {
                *known = kind;
            }
        }
    }

    /// Learns where a pg_class row says that a catalog, or the new copy of one, is stored.
    pub(in crate::catalog) fn learn_from(&mut self, database: Oid, class: &Class) {
        let relation = if class.relrewrite.is_valid() { class.relrewrite } else { class.oid };
        let file = FileKey { database, number: class.file };
        if relation.is_builtin() || self.kind(file) == Some(FileKind::Unidentified) {
            self.learn(file, FileKind::of_relation(relation));
        }
    }

    /// Whether a scan that began with `earlier` would have done anything differently with these.
    pub(in crate::catalog) fn needs_rescan_after(&self, earlier: &Self) -> bool {
        self.rewritten.iter().any(|(&file, &kind)| match earlier.kind(file) {
            None => kind.is_replayed() && self.follows(file.database),
            Some(was) => was != kind,
        })
    }
}
