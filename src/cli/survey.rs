//! What `dump`, `stats`, `xacts` and `ddl` have in common: they read a range of WAL, go on past
//! gaps and damage with a warning, and say so in their exit status.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::{ControlFlow, Range};

use super::args::{RangeArgs, SourceArgs};
use super::{Console, Error, Status};
use crate::pg::Lsn;
use crate::source::{Archive, Wal};
use crate::wal::{self, Break, CheckOnly, End, Reducer, ScanOptions, Step};

pub(super) struct Survey<'a> {
    pub(super) console: &'a Console,
    pub(super) archive: Archive,
    pub(super) wal: Wal,
    pub(super) options: ScanOptions,
    pub(super) range: Range<Lsn>,
    status: Cell<Status>,
    /// WAL may be read twice, but each break is reported once.
    last_break: Cell<Option<Lsn>>,
}

impl<'a> Survey<'a> {
    pub(super) fn open(
        source: &SourceArgs,
        range_args: &RangeArgs,
        console: &'a Console,
    ) -> Result<Self, Error> {
        let (archive, wal) = source.open(console)?;
        let options = source.scan_options(console);
        let range = range_args.resolve(&wal, &options, console)?;
        let first = wal::extent(&wal).start;
        let (status, last_break) = (Cell::new(Status::Yes), Cell::new(None));
        let survey = Self { console, archive, wal, options, range, status, last_break };
        if survey.range.end <= first {
            return Err(format!(
                "the range ends at {}, and the WAL given begins at {first}; add older WAL as a PATH",
                survey.range.end
            )
            .into());
        }
        if let Some(start) = range_args.start.filter(|&start| Lsn::MIN < start && start < first) {
            survey.report_incomplete(format_args!(
                "the WAL given begins at {first}, after {start}; add older WAL as a PATH"
            ));
        }
        Ok(survey)
    }

    /// Scans the whole range, unless `consume` breaks.
    pub(super) fn scan<R: Reducer>(
        &self,
        reducer: &R,
        consume: impl FnMut(R::Batch) -> ControlFlow<()>,
    ) -> Result<End, Error> {
        let end = self.scan_part(self.range.clone(), reducer, consume)?;
        self.check_start(&end)?;
        Ok(end)
    }

    pub(super) fn scan_part<R: Reducer>(
        &self,
        range: Range<Lsn>,
        reducer: &R,
        mut consume: impl FnMut(R::Batch) -> ControlFlow<()>,
    ) -> Result<End, Error> {
        Ok(wal::scan(&self.wal, range, &self.options, reducer, |step| match step {
            Step::Batch(batch) => consume(batch),
            Step::Break(found) => {
                self.report_break(&found);
                ControlFlow::Continue(())
            }
        })?)
    }

    /// An empty answer would pass for "nothing happened" when the range lies past the WAL's end.
    pub(super) fn check_start(&self, end: &End) -> Result<(), Error> {
        let start = self.range.start;
        let is_empty = end.last_record.is_none() && self.status() == Status::Yes;
        if is_empty && start != Lsn::MIN && !self.has_record_from(start)? {
            let cause = format!("the WAL given has no record at or after {start}");
            return Err(format!("{cause}; check the position, or add newer WAL as a PATH").into());
        }
        Ok(())
    }

    pub(super) fn has_record_from(&self, start: Lsn) -> Result<bool, Error> {
        let end =
            wal::scan(&self.wal, start..Lsn::MAX, &self.options, &CheckOnly, |step| match step {
                Step::Batch(()) => ControlFlow::Break(()),
                Step::Break(_) => ControlFlow::Continue(()),
            })?;
        Ok(end.last_record.is_some())
    }

    fn report_break(&self, found: &Break) {
        if self.last_break.get() < Some(found.start) {
            self.last_break.set(Some(found.start));
            self.report_damage(format_args!("{found}; {}", found.remedy()));
        }
    }

    pub(super) fn report_damage(&self, message: impl Display) {
        self.console.warn(message);
        self.status.set(Status::No);
    }

    pub(super) fn report_incomplete(&self, message: impl Display) {
        self.console.warn(message);
        if self.status() == Status::Yes {
            self.status.set(Status::Unknown);
        }
    }

    pub(super) fn status(&self) -> Status {
        self.status.get()
    }
}
