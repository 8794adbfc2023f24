//! The workers' part: picking the records that `decode.c` turns into changes, and their endings.

use super::delivery::Subject;
use super::span::{Boundary, Ended, Log, RecordChange, Span, Verb};
use crate::pg::{Lsn, Malformed, WalLevel};
use crate::rmgr::heap::{Heap, RowChange};
use crate::rmgr::heap2::{self, Heap2};
use crate::rmgr::message::Message;
use crate::rmgr::origin::ReplOrigin;
use crate::rmgr::xact::{Completion, PlainCommit, Xact};
use crate::wal::{Record, Reducer, RmgrId, Spares};
use crate::xact::{Landmark, Prepared};

#[derive(Default)]
pub(crate) struct Spans {
    pub(super) closed: Vec<Span>,
    current: Span,
    log: Log,
}

pub(crate) struct ChangeCounter {
    target: Lsn,
    pub(super) spares: Spares<Ended>,
}

impl Reducer for ChangeCounter {
    type Batch = Spans;

    fn begin(&self) -> Spans {
        let current = Span { ended: self.spares.take(), ..Span::default() };
        Spans { current, ..Spans::default() }
    }

    #[inline(always)]
    fn visit(&self, spans: &mut Spans, record: &Record<'_>) -> Result<(), Malformed> {
        match record.rmgr() {
            RmgrId::HEAP => spans.heap(record),
            RmgrId::XACT => self.xact(spans, record),
            RmgrId::HEAP2 if heap2::is_maintenance(record) => Ok(()),
            RmgrId::HEAP2 | RmgrId::MESSAGE | RmgrId::ORIGIN | RmgrId::XLOG | RmgrId::STANDBY => {
                spans.other(record)
            }
            _ => Ok(()),
        }
    }

    /// A great many subtransactions take more memory than their WAL, and hold up the ordered stage.
    fn is_full(&self, spans: &Spans) -> bool {
        spans.current.open.len() >= 2 * Log::CAPACITY
    }

    fn finish(&self, spans: &mut Spans) {
        spans.close(None);
        spans.log = Log::default();
    }
}

impl Spans {
    fn close(&mut self, boundary: Option<Boundary>) {
        self.log.empty_into(&mut self.current);
        self.closed.push(Span { boundary, ..std::mem::take(&mut self.current) });
    }

    fn end(&mut self, ended: Ended) {
        // So many subtransactions are cheaper to find in the tracker than to index for the log.
        let is_huge = ended.subxids.len() > Log::CAPACITY;
        if is_huge {
            self.log.empty_into(&mut self.current);
        }
        self.log.endings.push(ended);
        if is_huge {
            self.log.empty_into(&mut self.current);
        }
    }

    #[inline(always)]
    fn count(&mut self, record: &Record<'_>, subject: Subject, verb: Option<Verb>, rows: u16) {
        let (lsn, xid, rows) = (record.lsn(), record.xid(), u32::from(rows));
        if let Some(run) = self.log.changes.last_mut()
            && run.xid == xid
            && run.subject == subject
            && run.verb == verb
        {
            (run.last, run.rows) = (lsn, run.rows + rows);
            return;
        }
        if self.log.changes.len() == Log::CAPACITY {
            self.log.empty_into(&mut self.current);
        }
        self.log.changes.push(RecordChange { first: lsn, last: lsn, xid, subject, verb, rows });
    }

    #[inline(always)]
    fn heap(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        self.current.has_changes = true;
        let Some((file, change)) = RowChange::of(record)? else { return self.other(record) };
        let verb = match change {
            // A speculative insert counts when it is confirmed.
            RowChange::Insert(flags) if flags.contains_new_tuple() && !flags.is_speculative() => {
                Verb::Insert
            }
            RowChange::Update(flags) if flags.contains_new_tuple() => Verb::Update,
            RowChange::Delete(flags) if !flags.is_super() && !file.number.is_catalog() => {
                Verb::Delete
            }
            _ => return Ok(()),
        };
        if verb != Verb::Delete {
            self.current.level.get_or_insert(WalLevel::Logical);
        }
        self.count(record, Subject::File(file), Some(verb), 1);
        Ok(())
    }

    #[inline(never)]
    fn other(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        match record.rmgr() {
            RmgrId::HEAP => match Heap::parse(record)? {
                Heap::Confirm(confirm) => {
                    self.count(record, Subject::File(confirm.file), Some(Verb::Insert), 1)
                }
                Heap::Truncate(truncate) => {
                    for relation in truncate.relations.iter() {
                        self.count(
                            record,
                            Subject::Truncated(truncate.database, relation),
                            Some(Verb::Truncate),
                            1,
                        );
                    }
                }
                _ => {}
            },
            RmgrId::HEAP2 => match Heap2::parse(record)? {
                Heap2::MultiInsert(insert) if insert.flags.contains_new_tuple() => {
                    self.current.level.get_or_insert(WalLevel::Logical);
                    self.count(
                        record,
                        Subject::File(insert.file),
                        Some(Verb::Insert),
                        insert.count,
                    );
                }
                Heap2::MultiInsert(_) => self.current.has_changes = true,
                Heap2::NewCid(cid) => {
                    self.current.level.get_or_insert(WalLevel::Logical);
                    self.current.open.assign(record.xid(), cid.top_xid);
                }
                _ => {}
            },
            RmgrId::MESSAGE => {
                let message = Message::parse(record)?;
                self.current.has_changes = true;
                if message.transactional {
                    self.count(record, Subject::Message(message.database), None, 0);
                }
            }
            RmgrId::ORIGIN => {
                if let ReplOrigin::Drop { origin } = ReplOrigin::parse(record)? {
                    self.close(Some(Boundary::OriginDropped { origin, lsn: record.lsn() }));
                }
            }
            _ => {
                if let Some(landmark) = Landmark::of(record)? {
                    self.close(Some(Boundary::Landmark(landmark)));
                }
            }
        }
        Ok(())
    }
}

impl ChangeCounter {
    pub(crate) fn new(target: Lsn) -> Self {
        Self { target, spares: Spares::default() }
    }

    fn delivered_until(&self, commit: &Record<'_>) -> Option<Lsn> {
        (commit.lsn() >= self.target).then_some(commit.end())
    }

    #[inline]
    fn xact(&self, spans: &mut Spans, record: &Record<'_>) -> Result<(), Malformed> {
        let Some(commit) = PlainCommit::of(record) else { return self.other_xact(spans, record) };
        spans.current.last_time = Some(commit.time);
        spans.current.level.get_or_insert(WalLevel::Logical);
        let (subxids, delivered_until) = (Box::default(), self.delivered_until(record));
        spans.log.endings.push(Ended {
            xid: record.xid(),
            subxids,
            delivered_until,
            is_counted: false,
        });
        Ok(())
    }

    #[inline(never)]
    fn other_xact(&self, spans: &mut Spans, record: &Record<'_>) -> Result<(), Malformed> {
        let ended = |ending: &Completion<'_>, delivered_until| Ended {
            xid: ending.xid,
            subxids: ending.subxids.iter().collect(),
            delivered_until,
            is_counted: false,
        };
        let span = &mut spans.current;
        match Xact::parse(record)? {
            Xact::Commit(commit) => {
                span.last_time = Some(commit.time);
                // Only at wal_level=logical does every commit name its database.
                if commit.database.is_none() {
                    span.level = Some(WalLevel::Replica);
                } else if commit.invalidations.is_empty() && !commit.was_prepared {
                    span.level.get_or_insert(WalLevel::Logical);
                }
                let ended = ended(&commit, self.delivered_until(record));
                span.replicated
                    .extend(record.origin().zip(commit.database).zip(ended.delivered_until));
                if commit.invalidations.is_empty() {
                    spans.end(ended);
                } else {
                    spans.close(Some(Boundary::Commit(ended)));
                }
            }
            Xact::Abort(abort) => spans.end(ended(&abort, None)),
            Xact::Prepare(prepare) => span.open.prepare(Prepared::new(record.lsn(), &prepare)),
            Xact::Assignment { .. } | Xact::Invalidations(_) => {}
        }
        Ok(())
    }
}
