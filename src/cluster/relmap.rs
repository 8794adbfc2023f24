//! `pg_filenode.map`: the files of the catalogs whose `pg_class.relfilenode` is 0.
//!
//! ```text
//! RelMapFile (relmapper.c), also the payload of a Relmap record
//! 0 magic   4 count   8 (OID, file number) for every slot, used or not   then CRC-32C
//! ```

use std::io;
use std::path::PathBuf;

use super::directory::{DataDirectory, DatabaseFolder};
use super::error::Error;
use crate::pg::{Fields, Layout, Malformed, Oid, crc32c};

const MAGIC: u32 = 0x0059_2717;

/// The mapped catalogs of one database, or the shared ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RelationMap(Vec<(Oid, Oid)>);

impl RelationMap {
    pub(crate) fn parse(bytes: &[u8], layout: &Layout) -> Result<Self, Malformed> {
        let mut file = Fields::new(bytes);
        let covered = file.bytes(8 + 8 * layout.relation_map_capacity)?;
        let mut fields = Fields::new(covered);
        if fields.u32()? != MAGIC || file.u32()? != crc32c::checksum(covered) {
            return Err(Malformed("a relation map has the wrong magic number or checksum"));
        }
        let entries = (0..fields.u32()?).map(|_| Ok((fields.oid()?, fields.oid()?)));
        entries.collect::<Result<_, _>>().map(Self)
    }

    /// Each catalog's OID with its file number.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (Oid, Oid)> {
        self.0.iter().copied()
    }
}

impl DataDirectory {
    pub(crate) fn relation_map(&self, folder: DatabaseFolder) -> Result<RelationMap, Error> {
        let path = self.relation_map_path(folder);
        let map = self.tree().parse_settled(&path, |bytes| {
            RelationMap::parse(bytes, self.control().layout).map_err(Error::damaged(&path))
        })?;
        map.ok_or_else(|| Error::reading(&path)(io::ErrorKind::NotFound.into()))
    }

    pub(super) fn relation_map_path(&self, folder: DatabaseFolder) -> PathBuf {
        self.folder_path(folder).join("pg_filenode.map")
    }
}
