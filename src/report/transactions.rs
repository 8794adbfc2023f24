//! The transactions that stand out: the largest, the longest, and the mass deletes and updates.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::tables::{ReportTables, TableId, WalOwner};
use crate::catalog::Moment;
use crate::inspect::xacts::{ListedXact, RowCounts, XactState};
use crate::inspect::{NameCache, Names};
use crate::pg::{FileNode, Lsn, Timestamp};

const MOST_RANKED: usize = 10;
const MOST_MASS_CHANGES: usize = 300;

pub(super) struct Transaction {
    pub(super) listed: ListedXact,
    /// Of its end, or the last time in the range if it has none.
    pub(super) time: Option<Timestamp>,
    /// The least that it can have lasted from its first write. The WAL has no time for that.
    pub(super) millis: u64,
    /// Users' tables, the most rows first.
    pub(super) rows: Vec<(TableId, RowCounts)>,
}

impl Transaction {
    pub(super) fn lsn(&self) -> Lsn {
        self.listed.over_at.or(self.listed.first).unwrap_or_default()
    }
}

/// Keeps those with the highest scores, and of equals the earliest.
pub(super) struct Ranking {
    kept: BTreeMap<(Reverse<u64>, u64), Rc<Transaction>>,
    most: usize,
    pub(super) offered: u64,
}

impl Ranking {
    fn new(most: usize) -> Self {
        Self { kept: BTreeMap::new(), most, offered: 0 }
    }

    fn offer(&mut self, score: u64, transaction: impl FnOnce() -> Rc<Transaction>) {
        self.offered += 1;
        let key = (Reverse(score), self.offered);
        if self.kept.len() < self.most
            || self.kept.last_key_value().is_some_and(|(last, _)| key < *last)
        {
            self.kept.insert(key, transaction());
            if self.kept.len() > self.most {
                self.kept.pop_last();
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Transaction> {
        self.kept.values().map(Rc::as_ref)
    }
}

pub(super) struct Transactions {
    pub(super) commits: u64,
    pub(super) largest: Ranking,
    pub(super) longest: Ranking,
    pub(super) mass_changes: Ranking,
    /// This many rows deleted or updated make a mass change.
    pub(super) min_rows: u64,
    /// Those of the transaction in hand, one entry for each file.
    rows: Vec<(TableId, RowCounts)>,
    /// With which table a file's rows counted last, if any, and in which epoch.
    tables_of_files: FxHashMap<FileNode, (Option<usize>, Option<TableId>)>,
}

impl Transactions {
    pub(super) fn new(min_rows: u64) -> Self {
        let [largest, longest, mass_changes] =
            [MOST_RANKED, MOST_RANKED, MOST_MASS_CHANGES].map(Ranking::new);
        let (rows, tables_of_files) = Default::default();
        Self { commits: 0, largest, longest, mass_changes, min_rows, rows, tables_of_files }
    }

    pub(super) fn add(
        &mut self,
        listed: &ListedXact,
        (names, cache): (&Names, &mut NameCache),
        tables: &mut ReportTables,
        clock: &Clock,
    ) {
        self.gather_rows(listed, names, cache, tables);
        let is_over = listed.over_at.is_some();
        let time = match &listed.ending {
            Some(ending) if is_over => Some(ending.time),
            _ if matches!(listed.outcome, XactState::Open | XactState::Prepared) => {
                clock.before(Lsn::MAX)
            }
            _ => None,
        };
        let began_by = listed.first.and_then(|first| clock.after(first));
        let micros = time.zip(began_by).map_or(0, |(end, start)| end.0.saturating_sub(start.0));
        let millis = u64::try_from(micros / 1000).unwrap_or(0);
        let rows = &self.rows;
        let kept = std::cell::LazyCell::new(|| {
            Rc::new(Transaction { listed: listed.clone(), time, millis, rows: by_table(rows) })
        });
        self.largest.offer(listed.activity.bytes, || Rc::clone(&kept));
        if millis > 0 {
            self.longest.offer(millis, || Rc::clone(&kept));
        }
        if listed.outcome == XactState::Committed {
            self.commits += 1;
            rows.iter().for_each(|&(table, rows)| tables.get_mut(table).rows += rows);
            let changed = rows.iter().map(|(_, rows)| rows.deleted + rows.updated).sum();
            if changed >= self.min_rows {
                self.mass_changes.offer(changed, || Rc::clone(&kept));
            }
        }
    }

    fn gather_rows(
        &mut self,
        listed: &ListedXact,
        names: &Names,
        cache: &mut NameCache,
        tables: &mut ReportTables,
    ) {
        let lsn = listed.first.unwrap_or_default();
        let epoch = names.history.epoch(Moment::at(lsn));
        self.rows.clear();
        for &(file, ref rows) in &listed.activity.rows {
            let (_, table) = match self.tables_of_files.entry(file) {
                Entry::Occupied(known) if known.get().0 == epoch => *known.get(),
                other => {
                    let is_toast = names.relation(cache, file, lsn).is_some_and(|it| it.is_toast);
                    let owner = WalOwner::of_file(names, cache, file, lsn);
                    let counts = !is_toast
                        && owner != WalOwner::Catalogs
                        && names.takes_file(cache, file, lsn);
                    *other.insert_entry((epoch, counts.then(|| tables.id(owner)))).get()
                }
            };
            if let Some(table) = table {
                self.rows.push((table, *rows));
            }
        }
    }
}

/// Joins the files of each table, and puts the most rows first.
fn by_table(files: &[(TableId, RowCounts)]) -> Vec<(TableId, RowCounts)> {
    let mut tables = BTreeMap::<TableId, RowCounts>::new();
    files.iter().for_each(|&(table, rows)| *tables.entry(table).or_default() += rows);
    let mut tables = Vec::from_iter(tables);
    tables.sort_by_key(|(_, it)| Reverse(it.inserted + it.updated + it.deleted));
    tables
}
