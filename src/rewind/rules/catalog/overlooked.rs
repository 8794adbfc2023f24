//! Catalog changes that the snapshot builder overlooks, and that rule a restart point out.
//!
//! The snapshot that misses them ([`Build::overlooks`]) is replaced only when another transaction
//! commits a catalog change. Until then every change is read with it, even one that is yet to be made.

use super::needs;
use crate::catalog::Stamp;
use crate::pg::{Lsn, Oid};
use crate::rewind::evidence::Evidence;
use crate::rewind::snapshot_builder::Build;

/// Whether a slot that restarts where the evidence says may read the catalog wrongly. An earlier
/// restart point is then needed.
pub(in crate::rewind) fn builder_misses_a_catalog_change(evidence: &Evidence<'_>) -> bool {
    evidence.build.is_some_and(|build| {
        let first_change = evidence.deliveries.first().map_or(Lsn::MAX, |first| first.usage.first);
        let replaced = evidence.history.first_commit_begun_after(build.consistent);
        replaced.is_none_or(|commit| first_change < commit) && overlooks_a_row(evidence, build)
    })
}

fn overlooks_a_row(evidence: &Evidence<'_>, build: Build) -> bool {
    let Evidence { history, selection, .. } = evidence;
    let is_overlooked = |stamp: Stamp| {
        stamp.in_tuple.is_valid() && stamp.commit != Lsn::MAX && build.overlooks(stamp.in_tuple)
    };
    let is_read_in = |database: Oid| !database.is_valid() || selection.has_database(database);
    history.touched().any(|version| {
        selection.has_database(version.file.database)
            && version.row().is_none_or(needs::is_ever_read)
            && (is_overlooked(version.born) || is_overlooked(version.life().ended))
    }) || history
        .unfollowed_edits(build.restart.lsn)
        .any(|edit| is_read_in(edit.database) && build.overlooks(edit.xid))
}
