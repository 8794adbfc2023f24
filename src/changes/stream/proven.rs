//! A stream that has been shown to be exact, and sending it.

use std::ops::Range;
use std::path::PathBuf;

use super::plugin::{Plugin, PluginKind};
use super::proof::{Rehearsal, RehearsalSink};
use crate::catalog::rows::{Database, Origin};
use crate::catalog::{Base, Choice, DatabaseName, History, Moment, OperationKind, Selection};
use crate::changes::conditions::Conditions;
use crate::changes::decode::tuple::ChangePrinter;
use crate::changes::error::Error;
use crate::changes::filter::Filter;
use crate::changes::format::pgoutput::encoder::Pgoutput;
use crate::changes::format::pgoutput::sink::PgoutputSink;
use crate::changes::format::plugin::Consumer;
use crate::changes::format::test_decoding::{TestDecoding, TestDecodingSink};
use crate::changes::format::traits::{Encoder, TransactionSink};
use crate::changes::model::charset::Charset;
use crate::changes::model::operation::ChangeKinds;
use crate::changes::row_filter::apply::WantedChanges;
use crate::changes::scans::{FirstScan, SecondScan, check_reaches};
use crate::changes::schema::lookup::{OtherRelations, Schemas};
use crate::changes::types::{Dialect, OutputSettings, Unprintable};
use crate::pg::{Layout, Lsn, Oid, quote};
use crate::source::Wal;
use crate::spill::Limits;
use crate::wal::{self, ScanOptions};
use crate::xact::{self, Lookback};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StreamRequest {
    pub(crate) database: DatabaseName,
    /// Where a transaction's commit record, or a message outside any transaction, starts.
    pub(crate) commits: Range<Lsn>,
    pub(crate) plugin: Plugin,
    /// As the server reports it.
    pub(crate) client_encoding: String,
    pub(crate) settings: OutputSettings,
    /// The bytes of output that may wait in memory.
    pub(crate) work_mem: usize,
    /// Where the rest waits.
    pub(crate) spill_directory: PathBuf,
}

pub(crate) struct Stream {
    request: StreamRequest,
    first_scan: FirstScan,
    layout: &'static Layout,
    database: Oid,
    charset: Charset,
    warnings: Vec<String>,
}

impl Stream {
    /// Fails unless the WAL is whole and every change in it can be given exactly.
    pub(crate) fn prove(
        wal: &Wal,
        base: Base<'_>,
        scan: &ScanOptions,
        request: StreamRequest,
    ) -> Result<Self, Error> {
        let (commits, first) = (&request.commits, wal::extent(wal).start);
        if commits.start < first {
            return Err(Error::BeginsLate { first, wanted: commits.start });
        }
        let first_scan = FirstScan::run(wal, base, scan, Some(&request.database), commits.start)?;
        check_history(&first_scan, base, commits.end)?;
        let (database, encoding) = find_database(&first_scan.history, &request)?;
        let client = &request.client_encoding;
        let charset = match request.plugin.kind {
            PluginKind::Pgoutput { .. } => {
                Charset::of_client(client, encoding).ok_or_else(|| {
                    Error::Unsupported(format!(
                        "walscan does not know the client_encoding {client}"
                    ))
                })?
            }
            // A walsender does not convert what this plugin writes.
            PluginKind::TestDecoding { .. } => Charset::of_database(encoding),
        };
        let layout = wal.identity().layout;
        let mut stream =
            Self { request, first_scan, layout, database, charset, warnings: Vec::new() };
        stream.rehearse(wal, scan)?;
        stream.warnings = stream.publications_not_yet_made();
        Ok(stream)
    }

    /// What the server would have warned the consumer of.
    pub(crate) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Sends the part of the stream that commits at or after `from`, and counts its transactions.
    pub(crate) fn send(
        &self,
        wal: &Wal,
        scan: &ScanOptions,
        from: Lsn,
        consumer: &mut dyn Consumer,
    ) -> Result<u64, Error> {
        let (layout, charset, commits) = (self.layout, &self.charset, &self.request.commits);
        let from = from.max(commits.start);
        if from >= commits.end {
            return Ok(0);
        }
        let later = (from > commits.start).then(|| xact::lookback(wal, from, scan)).transpose()?;
        let proven = self.first_scan.lookback;
        let lookback = later.filter(|it| it.is_proven && it.start > proven.start).unwrap_or(proven);
        let run = Pass { wal, scan, lookback, from, is_traced: true };
        match self.request.plugin.kind {
            PluginKind::Pgoutput { .. } => {
                let encoder = Pgoutput::new(layout, charset);
                let origin_names = |id, lsn| self.origin_name(id, lsn);
                self.run(run, &encoder, &mut PgoutputSink::new(&encoder, consumer, &origin_names))
            }
            PluginKind::TestDecoding { framing, .. } => {
                let settings = &self.request.settings;
                let mut sink = TestDecodingSink::new(consumer, framing, layout, settings);
                self.run(run, &TestDecoding { layout, charset, settings }, &mut sink)
            }
        }
    }

    fn rehearse(&self, wal: &Wal, scan: &ScanOptions) -> Result<(), Error> {
        let (layout, charset, settings) = (self.layout, &self.charset, &self.request.settings);
        let (encoder, names_origins): (&dyn Encoder, _) = match self.request.plugin.kind {
            PluginKind::Pgoutput { .. } => (&Pgoutput::new(layout, charset), true),
            PluginKind::TestDecoding { .. } => (&TestDecoding { layout, charset, settings }, false),
        };
        let origin_names = |id, lsn| self.origin_name(id, lsn);
        let is_traced = names_origins && !self.can_name_every_origin();
        let (lookback, from) = (self.first_scan.lookback, self.request.commits.start);
        let rehearsal = Rehearsal { encoder, converts_text: !charset.keeps_values(), settings };
        let mut sink = RehearsalSink(is_traced.then_some(&origin_names));
        self.run(Pass { wal, scan, lookback, from, is_traced }, &rehearsal, &mut sink).map(drop)
    }

    fn run(
        &self,
        Pass { wal, scan, lookback, from, is_traced }: Pass<'_>,
        encoder: &dyn Encoder,
        sink: &mut dyn TransactionSink,
    ) -> Result<u64, Error> {
        let StreamRequest { commits, plugin, settings, work_mem, spill_directory, .. } =
            &self.request;
        let operations = match plugin.kind {
            PluginKind::Pgoutput { messages: false, .. } => {
                ChangeKinds::all() - ChangeKinds::MESSAGE
            }
            _ => ChangeKinds::all(),
        };
        let (commits, only_local) = (from..commits.end, plugin.only_local);
        let dialect = Dialect { layout: self.layout, settings, is_input: false, scope: None };
        let schemas = &self.schemas();
        let (names, charset) = (&schemas.names, &self.charset);
        let second_scan = SecondScan {
            wal,
            scan,
            lookback,
            schemas,
            filter: &Filter { commits: commits.clone(), xids: Vec::new(), operations, only_local },
            printer: ChangePrinter {
                encoder,
                dialect,
                names,
                names_at: None,
                charset,
                wanted: WantedChanges::AS_PGOUTPUT,
                conditions: Conditions::NONE,
            },
            xids: None,
            old_rows: None,
            limits: &Limits { work_mem: *work_mem, spill_directory: spill_directory.clone() },
            is_strict: true,
            traced: is_traced.then_some(self.database),
        };
        let (report, end) = second_scan.run(sink)?;
        if let Some(refusal) = report.refusal() {
            return Err(refusal);
        } else if let Some(broken) = report.stopped_at {
            return Err(Error::Broken(Box::new(broken)));
        }
        // A running server may have recycled a segment since the proof.
        check_reaches(&end, commits.end).map(|()| report.transactions)
    }

    fn schemas(&self) -> Schemas<'_> {
        let (publications, others) = match &self.request.plugin.kind {
            PluginKind::Pgoutput { publications, .. } => {
                (&publications[..], OtherRelations::default())
            }
            PluginKind::TestDecoding { include_rewrites, .. } => {
                (&[][..], OtherRelations { materialized_views: true, rewrites: *include_rewrites })
            }
        };
        let (history, settings) = (&self.first_scan.history, self.request.settings.clone());
        Schemas::of_slot(history, self.layout, self.database, publications, others, settings)
    }

    fn publications_not_yet_made(&self) -> Vec<String> {
        let (schemas, start) = (self.schemas(), self.request.commits.start);
        let warning = |name: &String| {
            let name = quote::identifier(name);
            format!(
                "publication {name} did not exist at {start}, and has no rows from before it did"
            )
        };
        schemas.missing_publications(self.database, Moment::at(start)).map(warning).collect()
    }

    /// `None` if the origin has been dropped.
    fn origin_name(&self, id: u16, lsn: Lsn) -> Result<Option<Vec<u8>>, String> {
        let view = self.first_scan.history.view(self.database, Moment::at(lsn));
        match view.get::<Origin>(Oid(id.into())) {
            Some(origin) => self.name_of(origin).map(Some),
            None if view.is_whole::<Origin>() => Ok(None),
            None => Err(format!("the catalog lacks replication origin {id}; give --pgdata")),
        }
    }

    fn name_of(&self, Origin { oid, name }: &Origin) -> Result<Vec<u8>, String> {
        let name = name.as_ref().ok_or(format!("replication origin {oid} has too long a name"))?;
        let encoding = self.first_scan.history.encoding(self.database, self.request.commits.start);
        let converted = self.charset.value(name.bytes(), encoding).map(Into::into);
        converted.ok_or(format!("in the name of origin {oid}, {}", Unprintable::Unconvertible))
    }

    fn can_name_every_origin(&self) -> bool {
        let FirstScan { history, lookback } = &self.first_scan;
        history.view(self.database, Moment::at(lookback.start)).is_whole::<Origin>()
            && history.every::<Origin>().all(|(_, origin)| self.name_of(origin).is_ok())
    }
}

/// One pass over the WAL.
struct Pass<'a> {
    wal: &'a Wal,
    scan: &'a ScanOptions,
    lookback: Lookback,
    from: Lsn,
    is_traced: bool,
}

/// A catalog row that is missing might be the one that publishes a table, so none may be.
fn check_history(first_scan: &FirstScan, base: Base<'_>, end: Lsn) -> Result<(), Error> {
    let FirstScan { history, lookback } = first_scan;
    let matters = |broken: &&wal::Break| match broken.resume {
        Some(resume) => resume > lookback.start,
        None => broken.start < end,
    };
    if let Some(broken) = history.breaks().iter().find(matters) {
        return Err(Error::Broken(Box::new(broken.clone())));
    }
    check_reaches(history.end(), base.lsn().map_or(end, |lsn| lsn.max(end)))?;
    if history.is_complete() { Ok(()) } else { Err(Error::IncompleteCatalog) }
}

/// Returns its OID and the code of its encoding.
fn find_database(history: &History, request: &StreamRequest) -> Result<(Oid, i32), Error> {
    let Range { start, end } = request.commits;
    let choice = Choice { database: Some(request.database.clone()), ..Choice::default() };
    let oids = Selection::resolve(&choice, history, end)?.holding_databases();
    // If several have had the name, the consumer is connected to the one that has it now.
    let rows =
        oids.iter().filter_map(|&oid| history.nearest::<Database>(Oid::INVALID, oid, Lsn::MAX));
    let bears_name = |row: &&Database| matches!(&request.database, DatabaseName::Name(name) if row.name == **name);
    let row = rows.max_by_key(|row| (bears_name(row), row.oid)).ok_or(Error::IncompleteCatalog)?;
    let unknown = history.operations().iter().find(|operation| {
        operation.kind == OperationKind::Unidentified
            && operation.database == row.oid
            && operation.outcome.commit_point() >= start
    });
    match unknown {
        Some(operation) => Err(Error::UnknownCatalogChange(operation.lsn)),
        None => Ok((row.oid, row.encoding)),
    }
}
