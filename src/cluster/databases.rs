//! The names of the databases, from the pages of `pg_database` alone.

use std::collections::HashMap;

use super::directory::{DataDirectory, DatabaseFolder};
use super::error::Error;
use super::slru::XactStatus;
use crate::pg::page::{Deleter, Hint, Item, Page};
use crate::pg::tuple::Tuple;
use crate::pg::{Fields, Oid};

const PG_DATABASE: Oid = Oid(1262);

impl DataDirectory {
    /// The names as of the last checkpoint or later. It reads no WAL, so they serve only as labels.
    pub(crate) fn database_names(&self) -> Result<HashMap<Oid, String>, Error> {
        let map = self.relation_map(DatabaseFolder::GLOBAL)?;
        let file = map.entries().find_map(|(oid, file)| (oid == PG_DATABASE).then_some(file));
        let mut versions = Vec::new();
        self.read_pages(DatabaseFolder::GLOBAL.file(file.unwrap_or(PG_DATABASE)), |_, page| {
            for item in Page::parse(page)?.items() {
                let (_, Item::Tuple(row)) = item? else { continue };
                let tuple = Tuple::new(row.infomask2, row.infomask, row.hoff, row.body)?;
                let mut columns = Fields::new(tuple.data());
                let (oid, name) = (columns.oid()?, String::from_utf8_lossy(columns.name()?));
                versions.push((oid, name.into_owned(), (row.xmin, row.xmin_hint()), row.deleter()));
            }
            Ok(())
        })?;

        let mut log = self.commit_log();
        let mut has_committed = |(xid, hint)| match hint {
            Hint::None => Ok::<_, Error>(log.status(xid)? == Some(XactStatus::Committed)),
            known => Ok(known != Hint::Aborted),
        };
        let mut names = HashMap::new();
        for (oid, name, inserter, deleter) in versions {
            let deleter = match deleter {
                Deleter::None => None,
                Deleter::Xid(xid, hint) => Some((xid, hint)),
                Deleter::Multi(multi) => {
                    self.multixact_updater(multi)?.map(|xid| (xid, Hint::None))
                }
            };
            if has_committed(inserter)? && !deleter.map_or(Ok(false), &mut has_committed)? {
                names.insert(oid, name);
            }
        }
        Ok(names)
    }
}
