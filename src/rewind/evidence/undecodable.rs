//! The tables whose delivered rows walscan's own decoder could not give exactly.
//!
//! That follows from each table's definition when it was changed, so no row is read for it.

use std::collections::BTreeMap;

use super::summary::{Delivered, Delivery, Subject};
use crate::catalog::{self, Choice, History, Moment, RevisionCache};
use crate::changes::{Checker, Undecodable};
use crate::pg::{Lsn, Oid};
use crate::rewind::request::Request;

/// A table, or its file if that is all that is known of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KnownBy {
    Oid(Oid),
    Relfilenode(Oid),
}

impl KnownBy {
    pub(crate) fn oid(self) -> Option<Oid> {
        match self {
            Self::Oid(oid) => Some(oid),
            Self::Relfilenode(_) => None,
        }
    }
}

pub(crate) struct UndecodableTable {
    pub(crate) database: Oid,
    pub(crate) table: KnownBy,
    pub(crate) cause: Undecodable,
    /// False for a table that only a plugin with no publications would send.
    pub(crate) is_chosen: bool,
    /// The first of the changes concerned.
    pub(crate) first: Lsn,
    pub(crate) delivered: Delivered,
}

/// One entry for each cause, in the order of their first changes. Names count from `since` on.
pub(super) fn undecodable_tables(
    request: &Request<'_>,
    history: &History,
    since: Lsn,
    deliveries: &[Delivery],
) -> Result<Vec<UndecodableTable>, catalog::Error> {
    let (choice, layout) = (request.choice, request.wal.identity().layout);
    let chosen = Checker::new(history, choice, since, layout)?;
    let whole_database = Choice { database: choice.database.clone(), ..Choice::default() };
    let others = (choice.publications.is_empty() && !choice.has_all_tables())
        .then(|| Checker::new(history, &whole_database, since, layout))
        .transpose()?;
    let check = |file, moment| match chosen.check(file, moment) {
        Some(cause) => Some((cause, true)),
        None => Some((others.as_ref()?.check(file, moment)?, false)),
    };
    let mut checks = RevisionCache::default();
    let mut tables = BTreeMap::new();
    for &Delivery { subject, writer, totals } in deliveries {
        let Subject::File(file) = subject else { continue };
        let mut next = Some(totals.first);
        while let Some(lsn) = next {
            let at = Moment { lsn, xid: writer.unwrap_or_default() };
            let learn = || (history.revision(file, at), check(file, at));
            let (revision, cause) = checks.get_or_learn(history, file, at, learn);
            // A transaction that changes the catalog has a revision for each row that it writes
            // there, so only its first and last changes are checked.
            let end = revision.last.filter(|&end| end < totals.last);
            next = end.map(|end| if writer.is_some() { totals.last } else { end + 1 });
            let Some((cause, is_chosen)) = cause.clone() else { continue };
            let is_open = totals.is_open();
            let key = (file.database, cause.reason.clone(), cause.is_certain, is_open);
            let table = tables.entry(key).or_insert_with(|| UndecodableTable {
                database: file.database,
                table: (history.owner_of_file(file, lsn))
                    .map_or(KnownBy::Relfilenode(file.number), |class| KnownBy::Oid(class.oid)),
                cause,
                is_chosen,
                first: lsn,
                delivered: totals.delivered,
            });
            table.delivered = table.delivered.max(totals.delivered);
        }
    }
    let mut tables: Vec<_> = tables.into_values().collect();
    tables.sort_by_key(|table| table.first);
    Ok(tables)
}
