//! Which files hold catalogs.
//!
//! A catalog starts in the file numbered after its OID, and a rewrite moves it to a number like any
//! table's. Workers cannot learn that in order, so they use the files known when the scan began; a
//! scan that finds another is run again.

use rustc_hash::FxHashMap;

use super::row::Class;
use super::schema::Catalog;
use super::unfollowed::Unfollowed;
use crate::pg::{FileNode, Oid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileKind {
    Followed(Catalog),
    /// NEW_CID records name it, and its rows have yet to show which catalog it is.
    Unidentified,
    Unfollowed(&'static Unfollowed),
    OtherCatalog,
    /// A `user_catalog_table`, which gets NEW_CID records too.
    UserTable,
}

impl FileKind {
    pub(super) fn of_relation(oid: Oid) -> Self {
        match Catalog::from_oid(oid) {
            Some(catalog) => Self::Followed(catalog),
            None if oid.is_builtin() => {
                Unfollowed::from_oid(oid).map_or(Self::OtherCatalog, Self::Unfollowed)
            }
            None => Self::UserTable,
        }
    }

    fn is_read(self) -> bool {
        matches!(self, Self::Followed(_) | Self::Unidentified)
    }
}

/// A file by database and number. A database that moves to another tablespace keeps both.
pub(super) type FileKey = (Oid, Oid);

#[inline]
pub(super) fn key(file: FileNode) -> FileKey {
    (file.database, file.number)
}

#[derive(Clone, Debug, Default)]
pub(super) struct CatalogFiles {
    rewritten: FxHashMap<FileKey, FileKind>,
}

impl CatalogFiles {
    #[inline]
    pub(super) fn kind(&self, file: FileKey) -> Option<FileKind> {
        if file.1.is_builtin() {
            Some(FileKind::of_relation(file.1))
        } else if self.rewritten.is_empty() {
            None
        } else {
            self.rewritten.get(&file).copied()
        }
    }

    /// Whether the history needs what happens to this file's pages.
    #[inline(always)]
    pub(super) fn is_read(&self, file: FileNode) -> bool {
        let may_be_a_catalog = file.number.is_builtin() || !self.rewritten.is_empty();
        may_be_a_catalog && self.kind(key(file)).is_some_and(FileKind::is_read)
    }

    pub(super) fn is_catalog(&self, file: FileNode) -> bool {
        matches!(
            self.kind(key(file)),
            Some(FileKind::Followed(_) | FileKind::Unfollowed(_) | FileKind::OtherCatalog)
        )
    }

    pub(super) fn learn(&mut self, file: FileKey, kind: FileKind) {
        if !file.1.is_builtin() {
            let known = self.rewritten.entry(file).or_insert(kind);
            // By their rows alone, these pass for some other catalog.
            let was_mistaken = matches!(known, FileKind::OtherCatalog | FileKind::Unfollowed(_))
                && matches!(kind, FileKind::UserTable | FileKind::Unfollowed(_));
            if *known == FileKind::Unidentified || was_mistaken {
                *known = kind;
            }
        }
    }

    /// Learns where a pg_class row says that a catalog, or the new copy of one, is stored.
    pub(super) fn learn_from(&mut self, database: Oid, class: &Class) {
        let relation = if class.rewrites.is_valid() { class.rewrites } else { class.oid };
        let file = (database, class.file);
        if relation.is_builtin() || self.kind(file) == Some(FileKind::Unidentified) {
            self.learn(file, FileKind::of_relation(relation));
        }
    }

    /// Whether a scan that began with `earlier` would have done anything differently with these.
    pub(super) fn needs_rescan_after(&self, earlier: &Self) -> bool {
        self.rewritten.iter().any(|(&file, &kind)| match earlier.kind(file) {
            None => kind.is_read() || matches!(kind, FileKind::Unfollowed(_)),
            Some(was) => was != kind,
        })
    }
}
