//! Catalogs whose rows are not kept, though some types print their names. All that is known of
//! them is when a transaction wrote or ended a row.

use super::history::History;
use super::replay::{CatalogXact, Edit, EditKind};
use crate::pg::{Lsn, Oid, Xid};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unfollowed {
    oid: u32,
    is_shared: bool,
    /// How many columns it has in the supported majors.
    widths: &'static [usize],
    /// What a row describes, with its article.
    pub(crate) noun: &'static str,
    /// The types that print a row's name, and their arrays.
    types: &'static [u32],
}

static CATALOGS: [Unfollowed; 5] = [
    Unfollowed {
        oid: 1260,
        is_shared: true,
        widths: &[12],
        noun: "a role",
        types: &[4096, 4097, 1033, 1034],
    },
    Unfollowed {
        oid: 2617,
        is_shared: false,
        widths: &[15],
        noun: "an operator",
        types: &[2203, 2208, 2204, 2209],
    },
    Unfollowed {
        oid: 3456,
        is_shared: false,
        widths: &[10, 11, 12],
        noun: "a collation",
        types: &[4191, 4192],
    },
    Unfollowed {
        oid: 3600,
        is_shared: false,
        widths: &[6],
        noun: "a text search dictionary",
        types: &[3769, 3770],
    },
    Unfollowed {
        oid: 3602,
        is_shared: false,
        widths: &[5],
        noun: "a text search configuration",
        types: &[3734, 3735],
    },
];

impl Unfollowed {
    pub(super) fn from_oid(oid: Oid) -> Option<&'static Self> {
        CATALOGS.iter().find(|catalog| catalog.oid == oid.0)
    }

    /// The one that a rewritten catalog of this database may be. A mistake costs only a doubt.
    pub(super) fn with_width(database: Oid, width: usize) -> Option<&'static Self> {
        let is_shared = !database.is_valid();
        CATALOGS
            .iter()
            .find(|catalog| catalog.is_shared == is_shared && catalog.widths.contains(&width))
    }

    pub(crate) fn printed_by(data_type: Oid) -> Option<&'static Self> {
        CATALOGS.iter().find(|catalog| catalog.types.contains(&data_type.0))
    }
}

/// A row of such a catalog that was written or ended.
pub(crate) struct UnfollowedEdit<'a> {
    pub(crate) xact: &'a CatalogXact,
    /// The transaction or subtransaction that made it.
    pub(crate) xid: Xid,
    pub(crate) ends_a_row: bool,
    pub(crate) lsn: Lsn,
    /// Invalid for a catalog that all databases share.
    pub(crate) database: Oid,
    pub(crate) catalog: &'static Unfollowed,
}

impl History {
    /// Those that commit from `since` on, in commit order.
    pub(crate) fn unfollowed_edits(&self, since: Lsn) -> impl Iterator<Item = UnfollowedEdit<'_>> {
        let commits = since..Lsn::MAX;
        let xacts =
            self.transactions().iter().filter(move |xact| commits.contains(&xact.outcome.lsn()));
        xacts.flat_map(|xact| {
            xact.edits.iter().filter_map(move |edit| match edit.kind {
                EditKind::Unfollowed { catalog, ends_a_row } => {
                    let Edit { lsn, xid, database, .. } = *edit;
                    Some(UnfollowedEdit { xact, xid, ends_a_row, lsn, database, catalog })
                }
                _ => None,
            })
        })
    }
}
