//! One row version can be seen more than once: a rewrite of its catalog copies it to another file,
//! and after a gap in the WAL it is read afresh. One copy may show its insertion and another its
//! deletion, so each is given both, and the newest then stands for all.

use crate::catalog::mvcc::{Version, WHOLE_RANGE};
use crate::catalog::rows::{Row, RowKey};
use crate::pg::Oid;

pub(super) fn merge(versions: &mut [Version]) {
    let may_be_a_copy = |version: &Version| {
        !version.file.number.is_builtin() || version.extras().watched != WHOLE_RANGE
    };
    if !versions.iter().any(|version| version.row().is_some() && may_be_a_copy(version)) {
        return;
    }
    let mut order: Vec<usize> =
        (0..versions.len()).filter(|&i| identity(&versions[i]).is_some()).collect();
    order.sort_by_key(|&index| identity(&versions[index]));
    let groups: Vec<&[usize]> = order
        .chunk_by(|&a, &b| identity(&versions[a]) == identity(&versions[b]))
        .filter(|copies| copies.len() > 1)
        .collect();
    for copies in groups {
        merge_group(versions, copies);
    }
}

/// What the copies of a version have in common: the database, the row's key and `xmin`.
fn identity(version: &Version) -> Option<(Oid, RowKey, u32)> {
    // A transaction's intermediate versions share its xmin, and are no copies of each other.
    let is_intermediate = version.deleted().is_some_and(|by| by.xid == version.inserted.xid);
    let key = version.row().map(Row::key).filter(|_| !is_intermediate)?;
    Some((version.file.database, key, version.xmin.0))
}

fn merge_group(versions: &mut [Version], copies: &[usize]) {
    let each = || copies.iter().map(|&index| &versions[index]);
    let insertions = each().map(|copy| copy.inserted);
    let Some(inserted) = insertions.max_by_key(|by| (by.record().is_some(), by.commit())) else {
        return;
    };
    let deleted = each().filter_map(Version::deleted).min_by_key(|by| by.commit());
    let proven = each().map(Version::extras).filter(|extras| !extras.is_unproven);
    let until = proven.map(|extras| extras.watched.end).max();
    let from = each().map(|copy| copy.extras().watched.start).min().unwrap_or_default();
    let age =
        |&index: &usize| (versions[index].extras().watched.start, versions[index].file.number);
    let newest = copies.iter().copied().max_by_key(age);
    for &index in copies {
        versions[index].inserted = inserted;
        let extras = versions[index].extras_mut();
        extras.has_newer_copy = Some(index) != newest;
        extras.deleted = deleted;
        extras.is_unproven = until.is_none();
        extras.watched = from..until.unwrap_or(from);
    }
}
