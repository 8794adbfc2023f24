//! Cache invalidation messages, which several record types carry.

use super::list::{List, ListEntry};
use crate::pg::{Fields, FileNode, Malformed, Oid};

/// `SharedInvalidationMessage`, 16 bytes:
///
/// ```text
/// 0 id (signed)   4 database   8 hash value, catalog or relation      (smgr: 4 file)
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Invalidation {
    /// One entry of a catalog cache. Cache numbers differ between majors.
    CacheEntry {
        cache: u8,
        database: Oid,
    },
    /// Every cache entry of one catalog.
    Catalog {
        database: Oid,
        catalog: Oid,
    },
    /// A relcache entry; all of them if `relation` is invalid.
    Relation {
        database: Oid,
        relation: Oid,
    },
    File(FileNode),
    RelationMap {
        database: Oid,
    },
    /// The snapshot for a catalog that has no cache.
    Snapshot {
        database: Oid,
        catalog: Oid,
    },
    /// pgoutput's knowledge of which publications hold a relation.
    Published {
        database: Oid,
        relation: Oid,
    },
    Unknown(i8),
}

impl ListEntry for Invalidation {
    const LEN: usize = 16;

    #[inline]
    fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        let id = fields.u8()?.cast_signed();
        fields.skip(3)?;
        Ok(match id {
            0.. => Self::CacheEntry { cache: id.cast_unsigned(), database: fields.oid()? },
            -1 => Self::Catalog { database: fields.oid()?, catalog: fields.oid()? },
            -2 => Self::Relation { database: fields.oid()?, relation: fields.oid()? },
            -3 => Self::File(fields.file_node()?),
            -4 => Self::RelationMap { database: fields.oid()? },
            -5 => Self::Snapshot { database: fields.oid()?, catalog: fields.oid()? },
            -6 => Self::Published { database: fields.oid()?, relation: fields.oid()? },
            _ => Self::Unknown(id),
        })
    }
}

impl<'a> List<'a, Invalidation> {
    /// The relcache invalidations, as (database, relation).
    pub(crate) fn relations(&self) -> impl Iterator<Item = (Oid, Oid)> + use<'a> {
        self.iter().filter_map(|message| match message {
            Invalidation::Relation { database, relation } => Some((database, relation)),
            _ => None,
        })
    }
}
