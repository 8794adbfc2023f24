//! One run of `walscan changes`: from WAL and a catalog to text.

use std::io::Write;

use super::conditions::Conditions;
use super::decode::tuple::ChangePrinter;
use super::error::Error;
use super::filter::Filter;
use super::format::json::{Json, JsonSink};
use super::format::lines::LineWriter;
use super::format::sql::script::SqlScript;
use super::format::sql::statement::ScriptKind;
use super::format::test_decoding::{Framing, TestDecoding, TestDecodingSink};
use super::format::traits::{Encoder, TransactionSink};
use super::format::undo::UndoScript;
use super::model::charset::Charset;
use super::named::NamedXacts;
use super::old_rows::detail::Detail;
use super::old_rows::finder::OldRowsWanted;
use super::reorder::stack::StoredLines;
use super::report::DecodeReport;
use super::row_filter::apply::WantedChanges;
use super::scans::{FirstScan, SecondScan, check_reaches};
use super::schema::check::refused_row_filters;
use super::schema::lookup::{OtherRelations, Schemas};
use super::types::{Dialect, OutputSettings};
use crate::catalog::rows::{Attribute, Class, Persistence, RowType};
use crate::catalog::{self, Base, Choice, Coverage, Moment, OperationKind, Selection, Version};
use crate::cluster::DataDirectory;
use crate::heap::BaseFiles;
use crate::pg::{Lsn, quote};
use crate::source::Wal;
pub(crate) use crate::spill::Limits;
use crate::wal::{self, ScanOptions};
use crate::xact::{self, Lookback};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeFormat {
    TestDecoding,
    Json,
    Sql,
    Undo,
}

impl ChangeFormat {
    /// Whether the output is a script for psql.
    fn is_script(self) -> bool {
        matches!(self, Self::Sql | Self::Undo)
    }
}

pub(crate) struct Options {
    pub(crate) format: ChangeFormat,
    pub(crate) filter: Filter,
    pub(crate) conditions: Conditions,
    /// Whether every table is shown as under `REPLICA IDENTITY FULL`.
    pub(crate) has_full_rows: bool,
    pub(crate) limits: Limits,
    /// Whether the output ends before the first transaction that cannot be given exactly.
    pub(crate) is_strict: bool,
    /// Whether control characters must be escaped in every format.
    pub(crate) is_terminal: bool,
}

impl Options {
    fn detail(&self) -> Detail {
        match self.format {
            _ if self.has_full_rows || !self.conditions.is_empty() => Detail::Full,
            // It compares every value before it changes any.
            ChangeFormat::Undo if self.is_strict => Detail::Full,
            ChangeFormat::Undo => Detail::Restoring,
            ChangeFormat::Sql => Detail::Locating,
            ChangeFormat::TestDecoding | ChangeFormat::Json => Detail::Identity,
        }
    }

    /// Whether the catalog is from before the range's end, and the output needs nothing from after it.
    fn may_stop_at_end(
        &self,
        wal: &Wal,
        base: Base<'_>,
        scan: &ScanOptions,
    ) -> Result<bool, Error> {
        let end = self.filter.commits.end;
        Ok(match base {
            _ if end == Lsn::MAX || matches!(self.detail(), Detail::Restoring | Detail::Full) => {
                false
            }
            Base::None => false,
            Base::File(snapshot) => snapshot.lsn <= end,
            Base::Directory(directory) => {
                directory.replay_start() <= end
                    && BaseFiles::join(directory, wal, scan)?
                        .is_some_and(|it| it.is_from_before(end))
            }
        })
    }

    fn encoder_and_sink<'a, 'w>(
        &self,
        Dialect { layout, settings, .. }: Dialect<'a>,
        charset: &'a Charset,
        lines: &'a mut LineWriter<'w>,
        limits: &mut Limits,
    ) -> (Box<dyn Encoder + 'a>, Box<dyn TransactionSink + 'a>) {
        match self.format {
            ChangeFormat::TestDecoding => {
                let framing = Framing { skip_empty_xacts: true, ..Framing::default() };
                let sink = TestDecodingSink::new(lines, framing, layout, settings);
                (Box::new(TestDecoding { layout, charset, settings }), Box::new(sink))
            }
            ChangeFormat::Json => {
                let encoder = Json { has_full_rows: self.detail() == Detail::Full };
                (Box::new(encoder), Box::new(JsonSink::new(lines)))
            }
            ChangeFormat::Sql => (Box::new(ScriptKind::Repeat), Box::new(SqlScript::new(lines))),
            ChangeFormat::Undo => {
                // The script and the reorder buffer share the memory.
                *limits = limits.share(2);
                let (script, stack) = (SqlScript::new(lines), Box::new(StoredLines::new(limits)));
                let encoder =
                    if self.is_strict { ScriptKind::CheckedUndo } else { ScriptKind::Undo };
                (
                    Box::new(encoder),
                    Box::new(UndoScript { script, stack, is_atomic: self.is_strict }),
                )
            }
        }
    }
}

/// Something that is known before any output.
pub(crate) enum Notice {
    /// The output will not be all that was asked for.
    Incomplete(String),
    /// It will not be, if the range has such a change.
    Warning(String),
    Note(String),
}

pub(crate) struct Session<'a> {
    wal: &'a Wal,
    scan: &'a ScanOptions,
    choice: &'a Choice,
    options: Options,
    directory: Option<&'a DataDirectory>,
    first_scan: FirstScan,
    named: Option<NamedXacts>,
}

/// Why output cannot be complete, whatever the rows turn out to be.
#[derive(Default)]
struct Shortfalls {
    at_start: Option<String>,
    throughout: Option<String>,
    at_end: Option<String>,
}

impl<'a> Session<'a> {
    /// Builds the catalog's history. `directory` is for the old rows that the WAL lacks.
    pub(crate) fn open(
        wal: &'a Wal,
        base: Base<'_>,
        directory: Option<&'a DataDirectory>,
        scan: &'a ScanOptions,
        choice: &'a Choice,
        options: Options,
    ) -> Result<Self, Error> {
        let (database, filter) = (choice.database.as_ref(), &options.filter);
        let scan_to = |end| FirstScan::for_filter(wal, base, scan, database, filter, end);
        // Later WAL may still show a row that is not known, or a name that a table got later.
        let suffices = |(FirstScan { history, lookback }, _): &(FirstScan, _)| {
            history.is_complete()
                && history.breaks().is_empty()
                && !history.has_unknown_edits(filter.commits.start)
                && Selection::resolve(choice, history, lookback.start).is_ok()
        };
        let short = options.may_stop_at_end(wal, base, scan)?.then(|| scan_to(filter.commits.end));
        let (first_scan, named) = match short.transpose()?.filter(suffices) {
            Some(found) => found,
            None => scan_to(Lsn::MAX)?,
        };
        check_reaches(first_scan.history.end(), filter.commits.start)?;
        Ok(Self { wal, scan, choice, options, directory, first_scan, named })
    }

    pub(crate) fn write(
        &self,
        out: &mut dyn Write,
        notify: &mut dyn FnMut(Notice),
    ) -> Result<DecodeReport, Error> {
        let Options { format, is_strict, is_terminal, .. } = self.options;
        let (FirstScan { lookback, history }, layout) =
            (&self.first_scan, self.wal.identity().layout);
        // A server applies nothing to a materialized view.
        let others = OtherRelations { materialized_views: !format.is_script(), rewrites: false };
        let schemas = Schemas::of_choice(history, layout, self.choice, lookback.start, others)?;
        self.check_conditions(&schemas)?;
        let shortfalls = self.check_before_output(&schemas, notify);
        let (filter, lookback) = self.narrowed()?;
        let (charset, mut limits) = (&Charset::UTF8, self.options.limits.clone());
        let mut lines = LineWriter::new(out, is_terminal);
        let is_input = format.is_script();
        let settings = if is_input { OutputSettings::for_scripts() } else { <_>::default() };
        let dialect = Dialect { layout, settings: &settings, is_input, scope: None };
        let (encoder, mut sink) =
            self.options.encoder_and_sink(dialect, charset, &mut lines, &mut limits);
        // An undo script runs on the database as it is by then.
        let names_at = (format == ChangeFormat::Undo).then(|| Moment::at(history.end().lsn));
        let names = &schemas.names;
        // An undo script is for the publisher, where a row that left a filter still exists.
        let wanted = WantedChanges {
            operations: filter.operations,
            converts_updates: format != ChangeFormat::Undo,
        };
        let second_scan = SecondScan {
            wal: self.wal,
            scan: self.scan,
            lookback,
            schemas: &schemas,
            filter: &filter,
            printer: ChangePrinter {
                encoder: &*encoder,
                dialect,
                names,
                names_at,
                charset,
                wanted,
                conditions: &self.options.conditions,
            },
            xids: self.named.as_ref().map(|named| &named.xids),
            old_rows: Some(OldRowsWanted {
                detail: self.options.detail(),
                directory: self.directory,
            }),
            limits: &limits,
            is_strict,
            traced: None,
        };
        let outcome = if is_strict {
            run_strictly(&second_scan, &mut *sink, shortfalls)
        } else {
            let (report, _) = second_scan.run(&mut *sink)?;
            sink.finish(None).map(|()| report)
        };
        drop((encoder, sink));
        let flushed = lines.flush().map_err(Error::Write);
        outcome.and_then(|report| flushed.map(|()| report))
    }

    /// The commits to decode, and where to start reading for them.
    fn narrowed(&self) -> Result<(Filter, Lookback), Error> {
        let (history, mut lookback) = (&self.first_scan.history, self.first_scan.lookback);
        let mut filter = self.options.filter.clone();
        // A running server may have written more since the first scan, and the history lacks that.
        if history.breaks().iter().all(|broken| broken.resume.is_some()) {
            filter.commits.end = filter.commits.end.min(history.end().lsn);
        }
        let named = self.named.as_ref().and_then(|named| named.commits.as_ref());
        if let Some(commits) = named.filter(|_| history.breaks().is_empty()) {
            filter.commits.end = commits.end;
            let closer = xact::lookback(self.wal, commits.start, self.scan)?;
            if closer.is_proven && closer.start >= lookback.start {
                lookback = closer;
            }
        }
        Ok((filter, lookback))
    }

    /// A misspelt column or number must not pass for a row that never changed.
    fn check_conditions(&self, schemas: &Schemas<'_>) -> Result<(), Error> {
        let history = &self.first_scan.history;
        let Some(selection) = schemas.selection().filter(|_| history.is_complete()) else {
            return Ok(());
        };
        let is_chosen = |version: &Version, column: &Attribute| {
            let (database, added) = (version.file.database, version.inserted.commit().lsn());
            let covers =
                |lsn| selection.covers(history, database, column.relation, Moment::at(lsn));
            let moments = [added.map_or(history.start(), |lsn| lsn + 1), history.end().lsn];
            !column.relation.is_builtin() && moments.map(covers) != [Coverage::No; 2]
        };
        for condition in self.options.conditions.all() {
            let mut columns = history
                .every::<Attribute>()
                .filter(|(version, column)| {
                    history.reads_as(version.file.database, &column.name, &condition.column)
                        && is_chosen(version, column)
                })
                .peekable();
            let name = quote::identifier(&condition.column).into_owned();
            if columns.peek().is_none() {
                return Err(Error::NoSuchColumn(name));
            } else if !columns.any(|(_, column)| condition.may_fit(column.type_oid)) {
                return Err(Error::NotANumber(name));
            }
        }
        Ok(())
    }

    /// Output that ends early must not pass for all that happened.
    fn check_before_output(
        &self,
        schemas: &Schemas<'_>,
        notify: &mut dyn FnMut(Notice),
    ) -> Shortfalls {
        let (history, commits) = (&self.first_scan.history, &self.options.filter.commits);
        let mut shortfalls = Shortfalls::default();
        let first = wal::extent(self.wal).start;
        if Lsn::MIN < commits.start && commits.start < first {
            shortfalls.at_start =
                Some(Error::BeginsLate { first, wanted: commits.start }.to_string());
        }
        let ends = |lsn| format!("the WAL given ends at {}, before {lsn}", history.end().lsn);
        if commits.end != Lsn::MAX && check_reaches(history.end(), commits.end).is_err() {
            let reason = format!("{}; add newer WAL as a PATH", ends(commits.end));
            notify(Notice::Incomplete(shortfalls.at_end.insert(reason).clone()));
        } else if let Some(ahead) = history.base_is_ahead().filter(|_| commits.end == Lsn::MAX) {
            notify(Notice::Note(format!("{}, which the cluster has reached", ends(ahead))));
        }
        if let Some(torn) = history.end().torn.as_ref().filter(|torn| torn.lsn < commits.end) {
            let (lsn, cause) = (torn.lsn, &torn.cause);
            let note = format!("the last record, at {lsn}, is unfinished or damaged: {cause}");
            notify(Notice::Note(note));
        }
        let Some(selection) = schemas.selection() else { return shortfalls };
        for object in selection.unresolved() {
            let reason = format!(
                "{object} is not in what the WAL shows of the catalog; give --pgdata or --catalog"
            );
            notify(Notice::Incomplete(shortfalls.throughout.insert(reason).clone()));
        }
        for (database, table) in selection.tables() {
            let mut versions = history.versions_of(database, Class::CATALOG, table);
            let unlogged = versions.find_map(|version| {
                let class =
                    Class::of(version.row()?).filter(|_| version.lasts_until(commits.start))?;
                (class.persistence == Persistence::UNLOGGED).then_some(class)
            });
            if let Some(class) = unlogged.filter(|_| self.choice.publications.is_empty()) {
                let name = history.name_of(database, class, commits.start);
                let reason = format!(
                    "{name} is unlogged in this range, and the WAL has none of its rows from that \
                     time; only a dump has them"
                );
                notify(Notice::Incomplete(shortfalls.throughout.insert(reason).clone()));
            }
        }
        if !self.choice.publications.is_empty() {
            let range = commits.start.max(history.start())..commits.end.min(history.end().lsn);
            refused_row_filters(schemas, range)
                .into_iter()
                .map(Notice::Warning)
                .for_each(&mut *notify);
        }
        if let Some(ddl) = self.first_alteration(selection) {
            let table = ddl.name.as_ref().map_or("a table".to_owned(), ToString::to_string);
            notify(Notice::Note(format!(
                "the script holds no DDL, and {} on {table} commits at {}; \
                 `walscan ddl` lists it all",
                ddl.kind,
                ddl.outcome.commit_point().lsn().unwrap_or(ddl.lsn)
            )));
        }
        shortfalls
    }

    /// For a script, the first change to a chosen table's definition that commits among its
    /// transactions or, for an undo, since.
    fn first_alteration(&self, selection: &Selection) -> Option<&catalog::Operation> {
        let history = &self.first_scan.history;
        let mut commits = self.options.filter.commits.clone();
        if let Some(named) = &self.named {
            commits = named.commits.clone()?;
        }
        if self.options.format == ChangeFormat::Undo {
            commits.end = Lsn::MAX;
        }
        history.operations().iter().find(|operation| {
            let at = Moment { lsn: operation.lsn, xid: operation.xid };
            let is_chosen =
                |table| selection.covers(history, operation.database, table, at) != Coverage::No;
            self.options.format.is_script()
                && matches!(operation.kind, OperationKind::AlterTable | OperationKind::Drop)
                && operation.outcome.commit().is_some_and(|it| commits.contains(&it.lsn))
                && operation.relation.is_some_and(is_chosen)
        })
    }
}

/// Writes only what comes before the first thing that is lacking, and then has the sink say so.
fn run_strictly(
    second_scan: &SecondScan<'_>,
    sink: &mut dyn TransactionSink,
    Shortfalls { at_start, throughout, at_end }: Shortfalls,
) -> Result<DecodeReport, Error> {
    if throughout.is_some() || (at_start.is_some() && sink.cut().is_break()) {
        sink.finish(throughout.or(at_start).as_deref())?;
        return Ok(DecodeReport::default());
    }
    let outcome = second_scan.run(sink).map(|(report, _)| report);
    let (refusal, lack_at_end) = match &outcome {
        Err(error) => (None, Some(error.to_string())),
        Ok(report) => {
            let refusal = report.refusal().as_ref().map(ToString::to_string);
            let broken = report.stopped_at.as_ref().map(ToString::to_string);
            let not_found = report.xids_not_found.first();
            let not_found = not_found.map(|xid| format!("transaction {xid} was not found"));
            (refusal, broken.or(at_end).or(not_found))
        }
    };
    let is_newest_first = lack_at_end.is_some() && sink.cut().is_continue();
    let failure = if is_newest_first { lack_at_end } else { refusal.or(lack_at_end).or(at_start) };
    let finished = sink.finish(failure.as_deref());
    outcome.and_then(|report| finished.map(|()| report))
}
