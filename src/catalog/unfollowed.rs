//! Catalogs whose rows are not kept, though some types print their names. All that is known of
//! them is when a transaction superseded a row.

use super::history::History;
use super::replay::{CatalogXact, EditKind};
use crate::pg::{Lsn, Oid};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unfollowed {
    oid: u32,
    /// What a row describes, with its article.
    pub(crate) noun: &'static str,
    /// The types that print a row's name, and their arrays.
    types: &'static [u32],
}

static CATALOGS: [Unfollowed; 5] = [
    Unfollowed { oid: 1260, noun: "a role", types: &[4096, 4097, 1033, 1034] },
    Unfollowed { oid: 2617, noun: "an operator", types: &[2203, 2208, 2204, 2209] },
    Unfollowed { oid: 3456, noun: "a collation", types: &[4191, 4192] },
    Unfollowed { oid: 3600, noun: "a text search dictionary", types: &[3769, 3770] },
    Unfollowed { oid: 3602, noun: "a text search configuration", types: &[3734, 3735] },
];

impl Unfollowed {
    /// Knows only the file that a catalog has until it is rewritten.
    pub(super) fn in_file(number: Oid) -> Option<&'static Self> {
        CATALOGS.iter().find(|catalog| catalog.oid == number.0)
    }

    pub(crate) fn printed_by(data_type: Oid) -> Option<&'static Self> {
        CATALOGS.iter().find(|catalog| catalog.types.contains(&data_type.0))
    }
}

/// An update or a delete in such a catalog.
pub(crate) struct Supersession<'a> {
    pub(crate) xact: &'a CatalogXact,
    pub(crate) lsn: Lsn,
    /// Invalid for a catalog that all databases share.
    pub(crate) database: Oid,
    pub(crate) catalog: &'static Unfollowed,
}

impl History {
    /// Those that commit from `since` on, in commit order.
    pub(crate) fn supersessions(&self, since: Lsn) -> impl Iterator<Item = Supersession<'_>> {
        let commits = since..Lsn::MAX;
        let xacts =
            self.transactions().iter().filter(move |xact| commits.contains(&xact.outcome.lsn()));
        xacts.flat_map(|xact| {
            xact.edits.iter().filter_map(move |edit| match edit.kind {
                EditKind::Unfollowed(catalog) => {
                    Some(Supersession { xact, lsn: edit.lsn, database: edit.database, catalog })
                }
                _ => None,
            })
        })
    }
}
