//! The rows of `stats`: which records are counted together, and what they are then called.

use clap::ValueEnum;
use serde::Serialize;

use crate::inspect::stats::{Stats, Totals};
use crate::inspect::{NameCache, Names};
use crate::pg::{FileNode, Layout, Lsn, Oid, Timestamp};
use crate::rmgr::RecordType;
use crate::wal::RmgrId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Grouping {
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
pub(super) enum Key {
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
pub(super) enum Group {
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

#[derive(Clone, Copy)]
pub(super) struct Grouper<'a> {
    pub(super) stats: &'a Stats,
    pub(super) layout: &'a Layout,
    pub(super) names: Option<&'a Names>,
}

impl Grouper<'_> {
    pub(super) fn rows(self, grouping: Grouping) -> Vec<(Key, Totals)> {
        let stats = self.stats;
        let database = |place: Option<(FileNode, Lsn)>| place.map(|(file, _)| file.database);
        let mut rows: Vec<_> = match grouping {
            Grouping::Rmgr => {
                stats.by_type().map(|(kind, sum)| (Key::Rmgr(kind.rmgr()), sum)).collect()
            }
            Grouping::Type => stats.by_type().map(|(kind, sum)| (Key::Type(kind), sum)).collect(),
            Grouping::Database => {
                stats.by_file().map(|(at, sum)| (Key::Database(database(at)), sum)).collect()
            }
            Grouping::Relation => {
                stats.by_file().map(|(at, sum)| (self.relation(at), sum)).collect()
            }
            Grouping::Time => stats
                .rate
                .intervals()
                .into_iter()
                .map(|(time, sum)| (Key::Time(time), sum))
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

    fn relation(self, place: Option<(FileNode, Lsn)>) -> Key {
        let known = self.names.zip(place).and_then(|(names, (file, first))| {
            let oid = names.relation(&mut NameCache::default(), file, first)?.oid;
            Some(Key::Relation { database: file.database, oid })
        });
        known.unwrap_or(Key::File(place.map(|(file, _)| file)))
    }

    /// A relation and its database go by their last names, since all of their files share a row.
    pub(super) fn describe(self, key: Key) -> Group {
        let Self { stats, layout, names } = self;
        let name_of = |oid: Option<Oid>| names?.database(oid?, Lsn::MAX);
        let relation = |database_oid: Option<Oid>, relation_oid: Option<Oid>, file| {
            let name = || names?.history.relation_name(database_oid?, relation_oid?, Lsn::MAX);
            let (database, relation) = (name_of(database_oid), name().map(|name| name.to_string()));
            Group::Relation { database_oid, database, relation_oid, relation, file }
        };
        match key {
            Key::Rmgr(rmgr) => Group::Rmgr { rmgr: rmgr.name().into() },
            Key::Type(kind) => {
                Group::Type { rmgr: kind.rmgr().name().into(), r#type: kind.name(layout).into() }
            }
            Key::Database(oid) => Group::Database { database_oid: oid, database: name_of(oid) },
            Key::File(file) => {
                relation(file.map(|file| file.database), None, file.map(|file| file.to_string()))
            }
            Key::Relation { database, oid } => relation(Some(database), Some(oid), None),
            Key::Time(time) => Group::Time { time, seconds: stats.rate.interval_seconds() },
        }
    }
}

impl Group {
    pub(super) fn label(&self) -> String {
        let database_label = |oid: &Option<Oid>, name: &Option<String>| match (oid, name) {
            (_, Some(name)) => name.clone(),
            (Some(Oid::INVALID), _) => "(shared)".to_owned(),
            (Some(oid), _) => oid.to_string(),
            (None, _) => "(no block)".to_owned(),
        };
        match self {
            Self::Rmgr { rmgr } => rmgr.clone(),
            Self::Type { rmgr, r#type } => format!("{rmgr}/{type}"),
            Self::Relation { relation: Some(relation), database_oid, database, .. } => {
                format!("{relation} in {}", database_label(database_oid, database))
            }
            Self::Relation { file: Some(file), .. } => file.clone(),
            Self::Database { database_oid, database }
            | Self::Relation { database_oid, database, .. } => {
                database_label(database_oid, database)
            }
            Self::Time { time, .. } => time.to_string(),
        }
    }
}
