//! The rows of `stats`: which records are counted together, and what they are then called.

use std::cmp::Reverse;
use std::rc::Rc;

use serde::Serialize;

use super::counter::WalStats;
use super::totals::RecordTotals;
use crate::inspect::names::{NameCache, Names};
use crate::pg::{FileNode, Layout, Lsn, Oid, Timestamp};
use crate::rmgr::RecordType;
use crate::wal::RmgrId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grouping {
    /// Resource manager
    Rmgr,
    /// Record type
    Type,
    /// The database of the record's first block
    Database,
    /// The table or index of the record's first block
    Relation,
    /// The time of the next commit or abort
    Time,
}

/// A row by its numbers alone, which is all that is kept of each. `None` is for no block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GroupKey {
    Rmgr(RmgrId),
    Type(RecordType),
    Database(Option<Oid>),
    /// A file whose relation is not known.
    File(Option<FileNode>),
    Relation {
        database: Oid,
        oid: Oid,
    },
    Time(Timestamp),
}

/// What the records of one row have in common.
#[derive(Serialize)]
#[serde(tag = "by", rename_all = "lowercase")]
pub(crate) enum Group {
    Rmgr {
        rmgr: String,
    },
    Type {
        rmgr: String,
        r#type: String,
    },
    Database {
        database_oid: Option<Oid>,
        database: Option<String>,
    },
    Relation {
        database_oid: Option<Oid>,
        database: Option<String>,
        relation_oid: Option<Oid>,
        relation: Option<String>,
        /// Given only when the relation is not known.
        file: Option<String>,
    },
    Time {
        time: Timestamp,
        seconds: u64,
    },
}

#[derive(Serialize)]
pub(crate) struct GroupTotals {
    #[serde(flatten)]
    pub(crate) group: Group,
    #[serde(flatten)]
    pub(crate) totals: RecordTotals,
}

#[derive(Clone, Copy)]
pub(crate) struct Grouper<'a> {
    pub(crate) stats: &'a WalStats,
    pub(crate) layout: &'a Layout,
    pub(crate) names: Option<&'a Names>,
}

impl Grouper<'_> {
    /// The `limit` largest groups, or all intervals of time in order. There may be a group for each
    /// of 100,000 relations, so names are looked up only as the rows are taken.
    pub(crate) fn rows(
        self,
        grouping: Grouping,
        limit: Option<usize>,
    ) -> impl Iterator<Item = GroupTotals> + Clone {
        let mut rows = self.sum_up(grouping);
        if grouping != Grouping::Time {
            rows.sort_unstable_by_key(|&(key, totals)| (Reverse(totals.bytes), key));
            rows.truncate(limit.unwrap_or(usize::MAX));
        }
        let rows = Rc::new(rows);
        (0..rows.len()).map(move |index| {
            let (key, totals) = rows[index];
            GroupTotals { group: self.describe(key), totals }
        })
    }

    fn sum_up(self, grouping: Grouping) -> Vec<(GroupKey, RecordTotals)> {
        let stats = self.stats;
        let database = |place: Option<(FileNode, Lsn)>| place.map(|(file, _)| file.database);
        let mut rows: Vec<_> = match grouping {
            Grouping::Rmgr => {
                stats.by_type().map(|(kind, sum)| (GroupKey::Rmgr(kind.rmgr()), sum)).collect()
            }
            Grouping::Type => {
                stats.by_type().map(|(kind, sum)| (GroupKey::Type(kind), sum)).collect()
            }
            Grouping::Database => {
                stats.by_file().map(|(at, sum)| (GroupKey::Database(database(at)), sum)).collect()
            }
            Grouping::Relation => {
                stats.by_file().map(|(at, sum)| (self.relation(at), sum)).collect()
            }
            Grouping::Time => stats
                .rate
                .intervals()
                .into_iter()
                .map(|(time, sum)| (GroupKey::Time(time), sum))
                .collect(),
        };
        rows.sort_unstable_by_key(|&(key, _)| key);
        rows.dedup_by(|(key, totals), (kept, sum)| {
            if key == kept {
                *sum += *totals;
            }
            key == kept
        });
        rows
    }

    fn relation(self, place: Option<(FileNode, Lsn)>) -> GroupKey {
        let known = self.names.zip(place).and_then(|(names, (file, first))| {
            let oid = names.relation(&mut NameCache::default(), file, first)?.oid;
            Some(GroupKey::Relation { database: file.database, oid })
        });
        known.unwrap_or(GroupKey::File(place.map(|(file, _)| file)))
    }

    /// A relation and its database go by their last names, since all of their files share a row.
    fn describe(self, key: GroupKey) -> Group {
        let Self { stats, layout, names } = self;
        let name_of = |oid: Option<Oid>| names?.database(oid?, Lsn::MAX);
        let relation = |database_oid: Option<Oid>, relation_oid: Option<Oid>, file| {
            let name = || names?.relation_name(database_oid?, relation_oid?, Lsn::MAX);
            let (database, relation) = (name_of(database_oid), name().map(|name| name.to_string()));
            Group::Relation { database_oid, database, relation_oid, relation, file }
        };
        match key {
            GroupKey::Rmgr(rmgr) => Group::Rmgr { rmgr: rmgr.name().into() },
            GroupKey::Type(kind) => {
                Group::Type { rmgr: kind.rmgr().name().into(), r#type: kind.name(layout).into() }
            }
            GroupKey::Database(oid) => {
                Group::Database { database_oid: oid, database: name_of(oid) }
            }
            GroupKey::File(file) => {
                relation(file.map(|file| file.database), None, file.map(|file| file.to_string()))
            }
            GroupKey::Relation { database, oid } => relation(Some(database), Some(oid), None),
            GroupKey::Time(time) => Group::Time { time, seconds: stats.rate.interval_seconds() },
        }
    }
}
