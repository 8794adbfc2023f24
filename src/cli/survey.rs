//! What `dump`, `stats`, `xacts` and `ddl` have in common: they read a range of WAL, go on past
//! gaps and damage with a warning, and say so in their exit status.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::{ControlFlow, Range};

use super::args::{CatalogArgs, Catalogs, NamingArgs, RangeArgs, SourceArgs};
use super::{Console, Error, Status};
use crate::catalog::{Choice, History, Reach, Sources};
use crate::inspect::Names;
use crate::pg::{FileNode, Lsn};
use crate::source::{Archive, Wal};
use crate::wal::{self, Break, CheckOnly, End, Reducer, ScanOptions, Step};

/// The most WAL that is read only for labels that nobody asked for.
const MAX_DETOUR_FOR_LABELS: u64 = 256 << 20;

const ADD_NAMES: &str = "add --pgdata or --catalog, with the WAL that leads to it";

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

    /// Whether names would take a long pass that nobody asked for, and with no catalog find few.
    pub(super) fn are_names_a_long_shot(
        &self,
        naming: &NamingArgs,
        choice: &Choice,
        range: &Range<Lsn>,
    ) -> bool {
        let whole = wal::extent(&self.wal);
        let len = range.end.min(whole.end).bytes_since(range.start.max(whole.start));
        let has_catalog = naming.catalog.is_given() || self.archive.data_directory().is_some();
        let is_settled = naming.no_names || has_catalog || *choice != Choice::default();
        !is_settled && len > MAX_DETOUR_FOR_LABELS
    }

    /// Names for the records in `range`, unless the user wants none.
    pub(super) fn names(
        &self,
        naming: &NamingArgs,
        choice: &Choice,
        range: Range<Lsn>,
    ) -> Result<Option<Names>, Error> {
        if naming.no_names {
            return Ok(None);
        }
        if naming.catalog.is_given() || *choice != Choice::default() {
            return self.load_names(&naming.catalog, choice, range, Reach::RangeOnly).map(Some);
        }
        // Nobody asked for these names, so they must neither cost much nor stop the command.
        let rest = wal::extent(&self.wal).end.bytes_since(range.end);
        let load = |catalogs: Catalogs| {
            let to_the_base = rest <= MAX_DETOUR_FOR_LABELS;
            self.build_names(&catalogs, choice, range.clone(), Reach::RangeOnly, to_the_base)
        };
        let names =
            naming.catalog.open(&self.archive, self.console).and_then(load).or_else(|error| {
                let names = load(Catalogs::default())?;
                self.console.warn(format_args!("names come from the WAL alone, because {error}"));
                Ok(names)
            });
        names.map(Some)
    }

    pub(super) fn load_names(
        &self,
        catalog: &CatalogArgs,
        choice: &Choice,
        range: Range<Lsn>,
        reach: Reach,
    ) -> Result<Names, Error> {
        let names = self.build_names(
            &catalog.open(&self.archive, self.console)?,
            choice,
            range,
            reach,
            true,
        )?;
        for name in names.selection.unresolved() {
            self.console
                .warn(format_args!("no {name} is named in this range of the WAL; {ADD_NAMES}"));
        }
        Ok(names)
    }

    /// A base that is newer than the range tells all of it only through the WAL in between.
    fn build_names(
        &self,
        catalogs: &Catalogs,
        choice: &Choice,
        range: Range<Lsn>,
        reach: Reach,
        to_the_base: bool,
    ) -> Result<Names, Error> {
        // A command's own short batches would only slow this scan down.
        let options = &ScanOptions { batch_len: ScanOptions::BATCH_LEN, ..self.options.clone() };
        let (wal, base) = (&self.wal, catalogs.base());
        let end = if to_the_base && base.lsn() >= Some(range.start) { Lsn::MAX } else { range.end };
        let (range, database) = (range.start..end, choice.database.as_ref());
        let history = History::build(&Sources { wal, range, base, database, reach, options })?;
        Ok(Names::new(history, choice, self.range.start)?)
    }

    /// Scans `range`, unless `consume` breaks.
    pub(super) fn scan<R: Reducer>(
        &self,
        range: Range<Lsn>,
        reducer: &R,
        mut consume: impl FnMut(R::Batch) -> ControlFlow<()>,
    ) -> Result<End, Error> {
        self.scan_steps(range, reducer, |step| match step {
            Step::Batch(batch) => consume(batch),
            Step::Break(_) => ControlFlow::Continue(()),
        })
    }

    /// The same, for a consumer that must know where the breaks are.
    pub(super) fn scan_steps<R: Reducer>(
        &self,
        range: Range<Lsn>,
        reducer: &R,
        mut consume: impl FnMut(Step<R::Batch>) -> ControlFlow<()>,
    ) -> Result<End, Error> {
        Ok(wal::scan(&self.wal, range, &self.options, reducer, |step| {
            if let Step::Break(found) = &step {
                self.report_break(found);
            }
            consume(step)
        })?)
    }

    /// An empty answer would pass for "nothing happened" when `lsn` lies past the WAL's end.
    pub(super) fn check_reaches(&self, lsn: Lsn) -> Result<(), Error> {
        if lsn == Lsn::MIN || self.has_record_from(lsn)? {
            return Ok(());
        }
        let cause = format!("the WAL given has no record at or after {lsn}");
        Err(format!("{cause}; check the position, or add newer WAL as a PATH").into())
    }

    pub(super) fn has_record_from(&self, start: Lsn) -> Result<bool, Error> {
        let end =
            wal::scan(&self.wal, start..Lsn::MAX, &self.options, &CheckOnly, |step| match step {
                Step::Batch(()) => ControlFlow::Break(()),
                Step::Break(_) => ControlFlow::Continue(()),
            })?;
        Ok(end.last_record.is_some())
    }

    pub(super) fn report_break(&self, found: &Break) {
        if self.last_break.get() < Some(found.start) {
            self.last_break.set(Some(found.start));
            self.report_damage(format_args!("{found}; {}", found.remedy()));
        }
    }

    /// Tells of a file that was left out, though it may belong to a chosen table.
    pub(super) fn report_doubt(&self, file: Option<FileNode>) {
        if let Some(file) = file {
            self.report_incomplete(format_args!(
                "files that cannot be named, such as {file}, were left out though they may hold \
                 the chosen tables; {ADD_NAMES}"
            ));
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
