//! Identifiers of objects, files, rows, timelines and clusters.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident($integer:ty)) => {
        $(#[$doc])*
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        pub(crate) struct $name(pub(crate) $integer);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

identifier! {
    /// An object id. Relation file numbers come from the same counter and share the type.
    Oid(u32)
}

identifier! {
    /// One line of a cluster's history. Every promotion starts a new one.
    TimelineId(u32)
}

identifier! {
    /// The number that `initdb` gives a cluster, and that its standbys share.
    SystemId(u64)
}

identifier! {
    /// A page's position in its relation fork.
    BlockNumber(u32)
}

impl SystemId {
    /// An id starts with the time of `initdb` and ends with its process id. One that differs in a
    /// single byte is far more likely damaged than another cluster's.
    pub(crate) fn is_another_cluster_than(self, other: Self) -> bool {
        (self.0 ^ other.0).to_le_bytes().iter().filter(|&&byte| byte != 0).count() > 1
    }
}

impl Oid {
    pub(crate) const INVALID: Self = Self(0);
    pub(crate) const DEFAULT_TABLESPACE: Self = Self(1663);
    pub(crate) const GLOBAL_TABLESPACE: Self = Self(1664);
    const FIRST_UNPINNED: u32 = 12000;
    const FIRST_NORMAL: u32 = 16384;

    pub(crate) fn is_valid(self) -> bool {
        self != Self::INVALID
    }

    /// Whether `initdb` assigned this id, rather than a user's command.
    pub(crate) fn is_builtin(self) -> bool {
        self.0 < Self::FIRST_NORMAL
    }

    /// `IsCatalogRelationOid`. The tables of `information_schema` are built in too, but their
    /// changes are decoded like a user's.
    pub(crate) fn is_catalog(self) -> bool {
        self.0 < Self::FIRST_UNPINNED
    }
}

/// The file that holds a relation (`RelFileLocator`). Shared catalogs have database 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct FileNode {
    pub(crate) tablespace: Oid,
    pub(crate) database: Oid,
    pub(crate) number: Oid,
}

impl fmt::Display for FileNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.tablespace, self.database, self.number)
    }
}

/// Which of a relation's files a page belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fork(pub(crate) u8);

impl Fork {
    pub(crate) const MAIN: Self = Self(0);
    pub(crate) const NAMES: [&'static str; 4] = ["main", "fsm", "vm", "init"];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES.get(usize::from(self.0)).copied().unwrap_or("unknown")
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        (0..).zip(Self::NAMES).find_map(|(number, known)| (known == name).then_some(Self(number)))
    }
}

/// A row version's place in its file: the page, and the line pointer counted from 1.
///
/// Six bytes, like `ItemPointerData`, since every catalog row version has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C, packed(2))]
pub(crate) struct Tid {
    pub(crate) block: BlockNumber,
    pub(crate) offset: u16,
}

impl fmt::Display for Tid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { block, offset } = *self;
        write!(f, "({block},{offset})")
    }
}
