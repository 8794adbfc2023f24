//! Joins the ranges that the workers read, and tells the end of the WAL from a gap or damage.
//!
//! Nothing marks the end of the WAL, so a fault means little until later WAL has been read. It is
//! held back: a sound record after it makes it a break, and with none it may be the end.

use super::fault::{Break, Cause, Error, Fault};
use super::page_header::{LONGEST_PAGE_HEADER, PageHeader};
use super::pages::PAGE;
use crate::pg::Lsn;
use crate::source::Wal;

/// An unbroken run of records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RecordRun {
    pub(super) first: Lsn,
    pub(super) first_prev: Lsn,
    pub(super) last: Lsn,
    pub(super) end: Lsn,
    pub(super) ends_with_switch: bool,
}

/// How far a scan got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct End {
    /// The end of the last record read, or the start of the range if there was none.
    pub(crate) lsn: Lsn,
    /// Where the next record would start, page header aside. Past `lsn` after a segment switch.
    pub(crate) next: Lsn,
    pub(crate) first_record: Option<Lsn>,
    pub(crate) last_record: Option<Lsn>,
    /// What stands after the last record, if it is neither blank nor a break: a record that is
    /// unfinished, torn by a crash, or damaged. These cannot be told apart.
    pub(crate) torn: Option<Fault>,
}

impl End {
    /// Whether every record that starts before `lsn` was read.
    pub(crate) fn reaches(&self, lsn: Lsn) -> bool {
        // The server's own position for the end of the WAL may lie past a page header.
        let header = if self.next.0.is_multiple_of(PAGE) { LONGEST_PAGE_HEADER } else { 0 };
        lsn <= self.next + header
    }
}

pub(super) struct Chain<'wal> {
    wal: &'wal Wal,
    start: Lsn,
    first_record: Option<Lsn>,
    last: Option<RecordRun>,
    /// Where the next record should start, page header aside.
    next: Lsn,
    faults: Vec<Fault>,
}

impl<'wal> Chain<'wal> {
    pub(super) fn new(wal: &'wal Wal, start: Lsn) -> Self {
        Self { wal, start, first_record: None, last: None, next: start, faults: Vec::new() }
    }

    pub(super) fn next(&self) -> Lsn {
        self.next
    }

    pub(super) fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    pub(super) fn forget_faults(&mut self) {
        self.faults.clear();
    }

    pub(super) fn add_fault(&mut self, mut fault: Fault) -> Result<(), Error> {
        Error::check(self.wal, &fault)?;
        // After a switch the rest of a segment is padding, which its reader could not know.
        if fault.lsn < self.next && !fault.is_in_the_file() {
            if self.last.is_some() || fault.found_at + PAGE <= self.next {
                return Ok(());
            }
            fault.lsn = self.next;
        }
        let class = |fault: &Fault| (fault.is_gap(self.wal), fault.may_be_the_end(self.wal));
        let continues = self.faults.last().is_some_and(|held| {
            class(held) == class(&fault) && (!fault.is_in_the_file() || held.cause == fault.cause)
        });
        if !continues {
            self.faults.push(fault);
        }
        Ok(())
    }

    /// A record's lost continuation was overwritten at `page`, so the next record starts there.
    /// The back-link still has to match.
    pub(super) fn overwrite(&mut self, page: Lsn) {
        self.next = self.next.max(page);
    }

    /// Whether `run` follows the last one with nothing lost in between.
    pub(super) fn links_to(&mut self, run: &RecordRun) -> bool {
        match self.last {
            Some(last) if self.faults.is_empty() => {
                let lsn = self.past_page_header(self.next);
                if run.first_prev != last.last || run.first != lsn {
                    let cause = Cause::BackLink { found: run.first_prev, expected: last.last };
                    self.faults.push(Fault { lsn, found_at: run.first, cause });
                }
            }
            Some(_) => {}
            // A fault just before the range matters only if it hid a record inside it.
            None if run.first_prev < self.start => {
                self.faults.retain(|fault| fault.found_at >= self.start || fault.is_in_the_file());
                // A range may begin in the padding after a switch, which the back-link spans.
                let segment_start = run.first.round_down(self.wal.identity().segment_size);
                if run.first == self.past_page_header(segment_start) {
                    self.faults.retain(|fault| fault.cause != Cause::Zeros);
                }
            }
            None if self.faults.is_empty() => {
                let cause = Cause::BackLink { found: run.first_prev, expected: self.start };
                self.faults.push(Fault { lsn: self.start, found_at: run.first, cause });
            }
            None => {}
        }
        self.faults.is_empty()
    }

    pub(super) fn append(&mut self, run: RecordRun) {
        let segment_size = self.wal.identity().segment_size;
        self.next = if run.ends_with_switch { run.end.round_up(segment_size) } else { run.end };
        self.first_record.get_or_insert(run.first);
        self.last = Some(run);
    }

    /// Turns the faults held back into breaks, now that the WAL is known to go on at `resume`.
    pub(super) fn take_breaks(&mut self, resume: Option<Lsn>) -> Vec<Break> {
        let faults = std::mem::take(&mut self.faults);
        let resumes: Vec<_> =
            faults.iter().skip(1).map(|fault| Some(fault.lsn)).chain([resume]).collect();
        faults.into_iter().zip(resumes).map(|(fault, to)| Break::new(self.wal, fault, to)).collect()
    }

    /// Whether the faults held include one that the end of the WAL cannot explain.
    pub(super) fn ends_in_a_break(&self) -> bool {
        self.faults.iter().any(|fault| !fault.may_be_the_end(self.wal))
    }

    /// The breaks after the last record.
    pub(super) fn take_trailing_breaks(&mut self) -> Vec<Break> {
        let last_break = self.faults.iter().rposition(|fault| !fault.may_be_the_end(self.wal));
        let Some(last_break) = last_break else { return Vec::new() };
        self.faults.truncate(last_break + 1);
        self.take_breaks(None)
    }

    pub(super) fn end(&self) -> End {
        let is_blank = |fault: &Fault| {
            use Cause::{MissingSegment, NotRestored, PartialEnds, StalePage, Zeros};
            fault.lsn == fault.found_at
                && matches!(
                    fault.cause,
                    MissingSegment | NotRestored(_) | PartialEnds | StalePage { .. } | Zeros
                )
        };
        End {
            lsn: self.last.map_or(self.start, |last| last.end),
            next: self.next,
            first_record: self.first_record,
            last_record: self.last.map(|last| last.last),
            torn: self.faults.first().filter(|fault| !is_blank(fault)).cloned(),
        }
    }

    fn past_page_header(&self, lsn: Lsn) -> Lsn {
        match lsn.0 % PAGE {
            0 => lsn + PageHeader::len_at(lsn, &self.wal.identity()) as u64,
            _ => lsn,
        }
    }
}
