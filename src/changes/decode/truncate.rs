//! Encodes a TRUNCATE.

use super::tuple::{ChangePrinter, warn_if_unsure};
use crate::catalog::Moment;
use crate::changes::format::entry::Entries;
use crate::changes::model::change::Change;
use crate::changes::model::operation::ChangeKind;
use crate::changes::schema::lookup::{RelationUse, Schemas};
use crate::pg::Oid;
use crate::rmgr::heap::Truncate;

/// `relations` are those of the statement, each with the moment at which to look it up. They are
/// the record's own, unless the statement has none and is told from the catalog.
pub(crate) fn write_truncate(
    schemas: &Schemas<'_>,
    printer: &ChangePrinter<'_>,
    truncate: &Truncate<'_>,
    relations: impl Iterator<Item = (Oid, Moment)>,
    entries: &mut Entries<'_>,
) {
    let (operation, mut tables) = (ChangeKind::Truncate, Vec::new());
    for (oid, at) in relations {
        match schemas.of_oid(truncate.database, oid, at) {
            RelationUse::Table(table) if !printer.conditions.apply_to(&table) => {}
            RelationUse::Table(table) if table.operations.has(operation) => {
                warn_if_unsure(&table, entries);
                tables.push(table);
            }
            RelationUse::Table(table) if table.root.is_some() && truncate.relations.is_empty() => {
                let cause = format_args!(
                    "{}: below wal_level = logical nothing tells whether a TRUNCATE was of this \
                     table or of a partition",
                    table.name()
                );
                entries.warning(cause, "it is left out, and --table gives it");
            }
            RelationUse::Unknown(reason) | RelationUse::Refused(reason) => {
                printer.write_undecoded(
                    &reason,
                    Change { operation, old: None, new: None },
                    entries,
                );
            }
            _ => {}
        }
    }
    if !tables.is_empty() {
        printer.encoder.truncate(&tables, truncate, entries);
    }
}
