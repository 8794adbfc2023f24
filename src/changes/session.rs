//! One run of `walscan changes`: from WAL and a catalog to text.

use std::io::Write;

use super::decode::tuple::ChangePrinter;
use super::error::Error;
use super::filter::Filter;
use super::format::json::{Json, JsonSink};
use super::format::lines::LineWriter;
use super::format::sql::script::SqlScript;
use super::format::sql::statement::Statements;
use super::format::test_decoding::{Framing, TestDecoding, TestDecodingSink};
use super::format::traits::{Encoder, TransactionSink};
use super::format::undo::UndoScript;
use super::model::charset::Charset;
use super::reorder::stack::StoredLines;
pub(crate) use super::reorder::store::Limits;
use super::report::DecodeReport;
use super::row_filter::apply::Wanted;
use super::scans::{FirstScan, SecondScan, check_reaches};
use super::schema::check::refused_row_filters;
use super::schema::lookup::{OtherRelations, Schemas};
use super::types::{Dialect, OutputSettings};
use crate::catalog::{self, Base, Choice, Coverage, Moment, OperationKind, Selection};
use crate::pg::Lsn;
use crate::source::Wal;
use crate::wal::{self, ScanOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    TestDecoding,
    Json,
    Sql,
    Undo,
}

impl Format {
    /// Whether the output is a script for psql.
    fn is_script(self) -> bool {
        matches!(self, Self::Sql | Self::Undo)
    }

    fn encoder_and_sink<'a, 'w>(
        self,
        Dialect { layout, settings, .. }: Dialect<'a>,
        charset: &'a Charset,
        lines: &'a mut LineWriter<'w>,
        limits: &mut Limits,
    ) -> (Box<dyn Encoder + 'a>, Box<dyn TransactionSink + 'a>) {
        match self {
            Self::TestDecoding => {
                let framing = Framing { skip_empty_xacts: true, ..Framing::default() };
                let sink = TestDecodingSink::new(lines, framing, layout, settings);
                (Box::new(TestDecoding { layout, charset, settings }), Box::new(sink))
            }
            Self::Json => (Box::new(Json), Box::new(JsonSink::new(lines))),
            Self::Sql => (Box::new(Statements::Repeat), Box::new(SqlScript::new(lines))),
            Self::Undo => {
                // The script and the reorder buffer share the memory.
                limits.work_mem /= 2;
                let (script, stack) = (SqlScript::new(lines), Box::new(StoredLines::new(limits)));
                (Box::new(Statements::Undo), Box::new(UndoScript { script, stack }))
            }
        }
    }
}

pub(crate) struct Options {
    pub(crate) format: Format,
    pub(crate) filter: Filter,
    pub(crate) limits: Limits,
    /// Whether the output ends before the first transaction that cannot be given exactly.
    pub(crate) is_strict: bool,
    /// Whether control characters must be escaped in every format.
    pub(crate) is_terminal: bool,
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
    first_scan: FirstScan,
}

/// Why output cannot be complete, whatever the rows turn out to be.
#[derive(Default)]
struct Shortfalls {
    at_start: Option<String>,
    throughout: Option<String>,
    at_end: Option<String>,
}

impl<'a> Session<'a> {
    /// Builds the catalog's history.
    pub(crate) fn open(
        wal: &'a Wal,
        base: Base<'_>,
        scan: &'a ScanOptions,
        choice: &'a Choice,
        options: Options,
    ) -> Result<Self, Error> {
        let start = options.filter.commits.start;
        let first_scan = FirstScan::run(wal, base, scan, choice.database.as_ref(), start)?;
        check_reaches(first_scan.history.end(), start)?;
        Ok(Self { wal, scan, choice, options, first_scan })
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
        let shortfalls = self.check_before_output(&schemas, notify);

        let mut filter = self.options.filter.clone();
        // A running server may have written more since the first scan, and the history lacks that.
        if history.breaks().iter().all(|broken| broken.resume.is_some()) {
            filter.commits.end = filter.commits.end.min(history.end().lsn);
        }
        let (charset, mut limits) = (&Charset::UTF8, self.options.limits.clone());
        let mut lines = LineWriter::new(out, is_terminal);
        let is_input = format.is_script();
        let settings = if is_input { OutputSettings::for_scripts() } else { <_>::default() };
        let dialect = Dialect { layout, settings: &settings, is_input, scope: None };
        let (encoder, mut sink) =
            format.encoder_and_sink(dialect, charset, &mut lines, &mut limits);
        // An undo script runs on the database as it is by then.
        let names_at = (format == Format::Undo).then(|| Moment::at(history.end().lsn));
        let names = &schemas.names;
        // An undo script is for the publisher, where a row that left a filter still exists.
        let wanted =
            Wanted { operations: filter.operations, converts_updates: format != Format::Undo };
        let second_scan = SecondScan {
            wal: self.wal,
            scan: self.scan,
            lookback: *lookback,
            schemas: &schemas,
            filter: &filter,
            printer: ChangePrinter {
                encoder: &*encoder,
                dialect,
                names,
                names_at,
                charset,
                wanted,
            },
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

    /// For a script, the first change to a chosen table's definition that commits in the range.
    fn first_alteration(&self, selection: &Selection) -> Option<&catalog::Operation> {
        let history = &self.first_scan.history;
        history.operations().iter().find(|operation| {
            let at = Moment { lsn: operation.lsn, xid: operation.xid };
            let is_chosen =
                |table| selection.covers(history, operation.database, table, at) != Coverage::No;
            self.options.format.is_script()
                && matches!(operation.kind, OperationKind::AlterTable | OperationKind::Drop)
                && self.options.filter.commits.contains(&operation.outcome.commit_point())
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
