//! What `dump`, `stats`, `xacts` and `ddl` have in common: they read a range of WAL, go on past
//! gaps and damage with a warning, and say so in their exit status.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Range;

use super::args::{CatalogArgs, Catalogs, NamingArgs, RangeArgs, SourceArgs};
use super::console::Console;
use super::status::{Error, Status};
use crate::catalog::{Choice, Reach};
use crate::inspect::{NameSearch, Names};
use crate::pg::{FileNode, Lsn};
use crate::source::{Archive, Wal};
use crate::wal::{self, Break, ScanOptions};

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
        catalog: &CatalogArgs,
        console: &'a Console,
    ) -> Result<Self, Error> {
        let (archive, wal) = source.open_near(range_args.start, Some(catalog), console)?;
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

    /// Whether to skip names that nobody asked for: they take a long pass, and with no catalog few
    /// would be found.
    pub(super) fn are_names_too_costly(
        &self,
        naming: &NamingArgs,
        choice: &Choice,
        range: &Range<Lsn>,
    ) -> bool {
        let whole = wal::extent(&self.wal);
        let len = range.end.min(whole.end).bytes_since(range.start.max(whole.start));
        let has_catalog = naming.catalog.is_given() || self.archive.data_directory().is_some();
        let is_decided = naming.no_names || has_catalog || *choice != Choice::default();
        !is_decided && len > MAX_DETOUR_FOR_LABELS
    }

    /// Names for the records in `range` of `wal`, unless the user wants none.
    pub(super) fn names(
        &self,
        wal: &Wal,
        naming: &NamingArgs,
        choice: &Choice,
        range: Range<Lsn>,
    ) -> Result<Option<Names>, Error> {
        if naming.no_names {
            return Ok(None);
        }
        let is_asked_for = naming.catalog.is_given() || *choice != Choice::default();
        let rest = wal::extent(wal).end.bytes_since(range.end);
        let load = |catalogs: Catalogs| -> Result<Names, Error> {
            let search = NameSearch {
                wal,
                range: range.clone(),
                base: catalogs.base(),
                reads_on_to_base: is_asked_for || rest <= MAX_DETOUR_FOR_LABELS,
                reach: Reach::RangeOnly,
                choice,
                since: self.range.start,
                options: &self.options,
            };
            Ok(search.run()?)
        };
        let names = match naming.catalog.open(&self.archive, self.console).and_then(load) {
            // Names that nobody asked for must not stop the command.
            Err(error) if !is_asked_for => {
                let names = load(Catalogs::default())?;
                self.console.warn(format_args!("names come from the WAL alone, because {error}"));
                names
            }
            names => names?,
        };
        self.warn_of_unresolved(&names);
        Ok(Some(names))
    }

    pub(super) fn warn_of_unresolved(&self, names: &Names) {
        for name in names.selection.unresolved() {
            self.console
                .warn(format_args!("no {name} is named in this range of the WAL; {ADD_NAMES}"));
        }
    }

    /// An empty answer would pass for "nothing happened" when `lsn` lies past the WAL's end.
    pub(super) fn check_reaches(&self, lsn: Lsn) -> Result<(), Error> {
        if lsn == Lsn::MIN || wal::has_record_from(&self.wal, lsn, &self.options)? {
            return Ok(());
        }
        let cause = format!("the WAL given has no record at or after {lsn}");
        Err(format!("{cause}; check the position, or add newer WAL as a PATH").into())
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
