//! A relation file's identity across tablespaces.

use crate::pg::{FileNode, Oid};

/// A file by database and number. A database that moves to another tablespace keeps both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileKey {
    pub(crate) database: Oid,
    pub(crate) number: Oid,
}

impl From<FileNode> for FileKey {
    #[inline]
    fn from(FileNode { database, number, .. }: FileNode) -> Self {
        Self { database, number }
    }
}
