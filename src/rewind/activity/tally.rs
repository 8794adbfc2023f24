//! The workers' part: counting each transaction's row changes by relation.
//!
//! Most transactions begin and end in one batch, and are folded into a total there. Of those, only
//! the bare ending goes on to the ordered stage, in case an earlier batch holds a part.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Counts, Subject, Usage};
use crate::pg::{Lsn, Malformed, Oid, Timestamp, WalLevel, Xid};
use crate::rmgr::heap::Heap;
use crate::rmgr::heap2::Heap2;
use crate::rmgr::message::Message;
use crate::rmgr::xact::{Completion, Xact};
use crate::wal::{Record, Reducer, RmgrId};
use crate::xact::{Landmark, Merge, Prepared, Tracker};

#[derive(Clone, Copy, Debug)]
pub(super) enum Verb {
    Insert,
    Update,
    Delete,
}

/// One transaction's changes to one subject, within one span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    pub(super) subject: Subject,
    pub(super) first: Lsn,
    /// A span is no longer than a batch, so these fit. A million subtransactions each have one.
    last_offset: u32,
    rows: [u32; 3],
}

impl Tally {
    pub(super) fn usage(&self, delivered_until: Lsn) -> Usage {
        let [inserts, updates, deletes] = self.rows.map(u64::from);
        let (first, last) = (self.first, self.first + self.last_offset.into());
        Usage { first, last, delivered_until, counts: Counts { inserts, updates, deletes } }
    }
}

#[derive(Debug, Default)]
pub(super) struct Tallies(pub(super) SmallVec<[Tally; 1]>);

impl Merge for Tallies {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Tallies {
    #[inline]
    fn add(&mut self, subject: Subject, lsn: Lsn, verb: Verb, rows: u16) {
        // Further back, a second tally is cheaper than the search.
        const RECENT: usize = 8;
        let mut recent = self.0.iter_mut().rev().take(RECENT);
        if let Some(tally) = recent.find(|tally| tally.subject == subject) {
            tally.last_offset = lsn.bytes_since(tally.first) as u32;
            tally.rows[verb as usize] += u32::from(rows);
        } else {
            let mut tally = Tally { subject, first: lsn, last_offset: 0, rows: [0; 3] };
            tally.rows[verb as usize] = rows.into();
            self.0.push(tally);
        }
    }
}

/// A commit or an abort.
pub(super) struct Ended {
    pub(super) xid: Xid,
    pub(super) subxids: Box<[Xid]>,
    /// The end of its commit record, if that is at or after the target.
    pub(super) delivered_until: Option<Lsn>,
    /// Whether the worker has counted it as a transaction with changes.
    pub(super) is_counted: bool,
}

pub(super) enum Boundary {
    Landmark(Landmark),
    /// A commit that may have changed the catalog.
    Commit(Ended),
}

/// Records that all see the same catalog, unless their own transaction changes it.
#[derive(Default)]
pub(in crate::rewind) struct Span {
    pub(super) ended: Vec<Ended>,
    /// The changes of the delivered transactions, as far as they lie in this span.
    pub(super) folded: FxHashMap<Subject, Usage>,
    /// How many of those there are, by database.
    pub(super) transactions: SmallVec<[(Oid, u64); 2]>,
    pub(super) open: Tracker<Tallies>,
    /// What its records show `wal_level` to be at most.
    pub(super) level: Option<WalLevel>,
    pub(super) last_time: Option<Timestamp>,
    pub(super) boundary: Option<Boundary>,
}

#[derive(Default)]
pub(in crate::rewind) struct Spans {
    pub(super) closed: Vec<Span>,
    pub(super) current: Span,
}

impl Spans {
    fn close(&mut self, boundary: Boundary) {
        self.current.boundary = Some(boundary);
        self.closed.push(std::mem::take(&mut self.current));
    }
}

pub(in crate::rewind) struct Tallier {
    pub(in crate::rewind) target: Lsn,
}

impl Reducer for Tallier {
    type Batch = Spans;

    fn begin(&self) -> Spans {
        Spans::default()
    }

    #[inline]
    fn visit(&self, spans: &mut Spans, record: &Record<'_>) -> Result<(), Malformed> {
        match record.rmgr() {
            RmgrId::HEAP => spans.current.heap(record),
            RmgrId::XACT => self.xact(spans, record),
            RmgrId::HEAP2 | RmgrId::MESSAGE | RmgrId::XLOG | RmgrId::STANDBY => {
                other(spans, record)
            }
            _ => Ok(()),
        }
    }
}

fn other(spans: &mut Spans, record: &Record<'_>) -> Result<(), Malformed> {
    let span = &mut spans.current;
    match record.rmgr() {
        RmgrId::HEAP2 => match Heap2::parse(record)? {
            Heap2::MultiInsert(insert) if insert.flags.contains_new_tuple() => {
                span.count(record, Subject::File(insert.file), Verb::Insert, insert.count);
            }
            Heap2::NewCid(cid) => {
                span.level.get_or_insert(WalLevel::Logical);
                span.open.assign(record.xid(), cid.top_xid);
            }
            _ => {}
        },
        RmgrId::MESSAGE => {
            let message = Message::parse(record)?;
            if message.transactional {
                span.count(record, Subject::Message(message.database), Verb::Insert, 1);
            }
        }
        _ => {
            Landmark::of(record)?.into_iter().for_each(|mark| spans.close(Boundary::Landmark(mark)))
        }
    }
    Ok(())
}

impl Span {
    /// Picks the records that `decode.c` turns into changes of a user's table.
    #[inline]
    fn heap(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        let (file, verb) = match Heap::parse(record)? {
            Heap::Insert(insert) if insert.flags.contains_new_tuple() => {
                self.level.get_or_insert(WalLevel::Logical);
                if insert.flags.is_speculative() {
                    return Ok(());
                }
                (insert.file, Verb::Insert)
            }
            Heap::Confirm(confirm) => (confirm.file, Verb::Insert),
            Heap::Update(update) if update.flags.contains_new_tuple() => {
                self.level.get_or_insert(WalLevel::Logical);
                (update.file, Verb::Update)
            }
            Heap::Delete(delete)
                if !delete.flags.is_super() && !delete.file.number.is_builtin() =>
            {
                (delete.file, Verb::Delete)
            }
            Heap::Truncate(truncate) => {
                for relation in truncate.relations.iter() {
                    self.count(
                        record,
                        Subject::Truncated(truncate.database, relation),
                        Verb::Delete,
                        1,
                    );
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.count(record, Subject::File(file), verb, 1);
        Ok(())
    }

    #[inline]
    fn count(&mut self, record: &Record<'_>, subject: Subject, verb: Verb, rows: u16) {
        self.open.work(record.xid(), record.lsn()).add(subject, record.lsn(), verb, rows);
    }

    fn fold(&mut self, tallies: &Tallies, delivered_until: Lsn) {
        for tally in &tallies.0 {
            let usage = tally.usage(delivered_until);
            self.folded.entry(tally.subject).and_modify(|total| total.add(usage)).or_insert(usage);
        }
        if let Some(database) = tallies.0.first().map(|tally| tally.subject.database()) {
            match self.transactions.iter_mut().find(|(known, _)| *known == database) {
                Some((_, count)) => *count += 1,
                None => self.transactions.push((database, 1)),
            }
        }
    }
}

impl Tallier {
    fn xact(&self, spans: &mut Spans, record: &Record<'_>) -> Result<(), Malformed> {
        let span = &mut spans.current;
        let ended = |ending: &Completion<'_>, delivered_until| Ended {
            xid: ending.xid,
            subxids: ending.subxids.iter().collect(),
            delivered_until,
            is_counted: false,
        };
        match Xact::parse(record)? {
            Xact::Commit(commit) => {
                span.last_time = Some(commit.time);
                let mut ended =
                    ended(&commit, (record.lsn() >= self.target).then_some(record.end()));
                // Only at wal_level=logical does every commit name its database.
                if commit.database.is_none() {
                    span.level = Some(WalLevel::Replica);
                }
                if !commit.invalidations.is_empty() {
                    spans.close(Boundary::Commit(ended));
                    return Ok(());
                }
                if !commit.was_prepared {
                    span.level.get_or_insert(WalLevel::Logical);
                }
                let whole = span.open.finish(commit.xid, commit.subxids.iter());
                if let Some((whole, until)) = whole.zip(ended.delivered_until) {
                    span.fold(&whole.work, until);
                    ended.is_counted = true;
                }
                span.ended.push(ended);
            }
            Xact::Abort(abort) => {
                span.open.finish(abort.xid, abort.subxids.iter());
                span.ended.push(ended(&abort, None));
            }
            Xact::Prepare(prepare) => span.open.prepare(Prepared::new(record.lsn(), &prepare)),
            Xact::Assignment { .. } | Xact::Invalidations(_) => {}
        }
        Ok(())
    }
}
