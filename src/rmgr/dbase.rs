//! Database records: a database's folder is created or removed.

use super::info::{UNKNOWN_TYPE, opcode};
use super::list::List;
use crate::pg::{Fields, Malformed, Oid};
use crate::wal::Record;

/// ```text
/// copy     0 database   4 tablespace   8 source database   12 source tablespace
/// create   0 database   4 tablespace
/// drop     0 database   4 count        8 tablespaces
/// ```
///
/// ALTER DATABASE SET TABLESPACE is a copy from the same database, then a drop of the old folder.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Dbase<'a> {
    /// The files are copied, and their pages are not logged.
    Copy {
        database: Oid,
        tablespace: Oid,
        source_database: Oid,
        source_tablespace: Oid,
    },
    /// An empty folder, whose pages follow in the WAL (`STRATEGY = WAL_LOG`).
    Create {
        database: Oid,
        tablespace: Oid,
    },
    Drop {
        database: Oid,
        tablespaces: List<'a, Oid>,
    },
}

impl<'a> Dbase<'a> {
    /// The database and its tablespace, if this makes a new one whose pages are not logged.
    pub(crate) fn new_copy(self) -> Option<(Oid, Oid)> {
        let Self::Copy { database, tablespace, source_database, .. } = self else { return None };
        (database != source_database).then_some((database, tablespace))
    }

    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let main = &mut Fields::new(record.main_data());
        let database = main.oid()?;
        Ok(match (opcode(record), record.layout().has_database_strategies) {
            (0x00, _) => Self::Copy {
                database,
                tablespace: main.oid()?,
                source_database: main.oid()?,
                source_tablespace: main.oid()?,
            },
            (0x10, true) => Self::Create { database, tablespace: main.oid()? },
            (0x10, false) | (0x20, true) => {
                Self::Drop { database, tablespaces: List::read_counted(main)? }
            }
            _ => return Err(UNKNOWN_TYPE),
        })
    }
}
