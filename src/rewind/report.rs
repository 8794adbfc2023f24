//! The answer to a request, which is also the JSON report.

use std::collections::BTreeMap;

use serde::Serialize;

use super::activity::{Counts, Subject};
use super::evidence::Evidence;
use super::finding::{Finding, Verdict};
use super::plan::{self, Plan};
use super::rules::Rules;
use crate::catalog::row::Class;
use crate::catalog::{Coverage, Moment};
use crate::pg::{Lsn, Major, Oid, SystemId, TimelineId, Timestamp, Xid, quote};

const FORMAT_VERSION: u32 = 1;

/// A table that was chosen, or that has changes to be replayed.
#[derive(Debug, Serialize)]
pub(crate) struct Table {
    pub(crate) name: Option<String>,
    pub(crate) oid: Option<Oid>,
    /// Given where nothing else is known of it.
    pub(crate) relfilenode: Option<Oid>,
    pub(crate) database_oid: Oid,
    pub(crate) chosen: Option<bool>,
    #[serde(flatten)]
    pub(crate) rows: Counts,
    pub(crate) truncates: u64,
}

/// The verdict on a rewind, with its reasons. It serializes as `find-restart --format json` prints.
#[derive(Debug, Serialize)]
pub struct Report {
    format_version: u32,
    pub(crate) verdict: Verdict,
    pub(crate) rules: Rules,
    pub(crate) postgres_version: Major,
    #[serde(serialize_with = "as_text")]
    system_id: SystemId,
    pub(crate) timeline: TimelineId,
    pub(crate) database: Option<String>,
    pub(crate) database_oid: Option<Oid>,
    pub(crate) target_lsn: Lsn,
    /// The time of the first commit at or after the target.
    pub(crate) target_time: Option<Timestamp>,
    pub(crate) nearest_running_xacts_lsn: Option<Lsn>,
    pub(crate) nearest_skipped_transactions: Option<u64>,
    pub(crate) restart_lsn: Option<Lsn>,
    pub(crate) consistent_lsn: Option<Lsn>,
    pub(crate) catalog_xmin: Option<Xid>,
    pub(crate) window_start_lsn: Lsn,
    pub(crate) end_lsn: Lsn,
    /// The time of the last commit.
    pub(crate) end_time: Option<Timestamp>,
    pub(crate) earliest_safe_lsn: Option<Lsn>,
    pub(crate) replayed_transactions: u64,
    pub(crate) required_segments: Vec<String>,
    pub(crate) all_tables_chosen: bool,
    pub(crate) tables: Vec<Table>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) notes: Vec<String>,
    pub(crate) plan: Option<Plan>,
}

/// JSON readers commonly lose digits of a 64-bit number.
fn as_text<S: serde::Serializer>(id: &SystemId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

impl Report {
    /// The answer.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The reasons for it, the gravest first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Where the slot must restart so as to skip no commit at or after the target.
    pub fn restart_lsn(&self) -> Option<Lsn> {
        self.restart_lsn
    }

    /// The end of the WAL that was read. The verdict holds up to here.
    pub fn end_lsn(&self) -> Lsn {
        self.end_lsn
    }

    /// The first target, from the one asked for on, that is safe.
    pub fn earliest_safe_lsn(&self) -> Option<Lsn> {
        self.earliest_safe_lsn
    }

    pub(super) fn new(evidence: &Evidence<'_>, findings: Vec<Finding>) -> Self {
        let Evidence { request, history, selection, activity, build, .. } = evidence;
        let (identity, end) = (request.wal.identity(), history.end().lsn);
        let transactions_before =
            |lsn| activity.transactions_before(lsn, |oid| selection.has_database(oid));
        let skipped = |nearest: Lsn| {
            transactions_before(
                evidence.build_from(nearest).map_or(Lsn::MAX, |build| build.consistent),
            )
        };
        let database_oid = the_database(evidence);
        let mut report = Self {
            format_version: FORMAT_VERSION,
            verdict: Verdict::of(&findings),
            rules: request.rules,
            postgres_version: identity.layout.major,
            system_id: identity.system_id,
            timeline: request.wal.timeline(),
            database: database_oid
                .and_then(|oid| history.database_name(oid, end))
                .map(|name| name.text().into()),
            database_oid,
            target_lsn: evidence.target,
            target_time: evidence.target_time,
            nearest_running_xacts_lsn: evidence.nearest.map(|nearest| nearest.lsn),
            nearest_skipped_transactions: evidence.nearest.map(|nearest| skipped(nearest.lsn)),
            restart_lsn: build.map(|build| build.restart.lsn),
            consistent_lsn: build.map(|build| build.consistent),
            catalog_xmin: build.map(|build| build.restart.oldest),
            window_start_lsn: evidence.window_start,
            end_lsn: end,
            end_time: activity.last_time,
            earliest_safe_lsn: None,
            replayed_transactions: transactions_before(Lsn::MAX),
            required_segments: required_segments(evidence),
            all_tables_chosen: selection.is_everything(),
            tables: tables(evidence),
            findings,
            notes: notes(evidence),
            plan: None,
        };
        report.plan = report.plan(evidence);
        report
    }

    fn plan(&self, evidence: &Evidence<'_>) -> Option<Plan> {
        let request = evidence.request;
        let tables: Vec<_> = request.choice.tables.iter().map(ToString::to_string).collect();
        let publications: Vec<_> =
            request.choice.publications.iter().map(|name| quote::identifier(name).into()).collect();
        plan::plan(&plan::Request {
            target: self.target_lsn,
            restart_lsn: self.restart_lsn,
            end_lsn: self.end_lsn,
            verdict: self.verdict,
            rules: self.rules,
            database: self.database_oid,
            database_name: self.database.as_deref(),
            tables: &tables,
            publications: &publications,
            required_segments: &self.required_segments,
            paths: request.paths,
            directory: evidence.directory(),
            slot: request.slot,
            plugin: request.plugin,
        })
    }
}

/// The one database that the rewind is about, if the choice or else the changes single one out.
fn the_database(evidence: &Evidence<'_>) -> Option<Oid> {
    let mut databases = evidence.selection.holding_databases();
    if databases.len() != 1 {
        databases =
            evidence.deliveries.iter().map(|delivery| delivery.subject.database()).collect();
    }
    databases.first().copied().filter(|_| databases.len() == 1)
}

fn required_segments(evidence: &Evidence<'_>) -> Vec<String> {
    let Some(build) = evidence.build else { return Vec::new() };
    let wal = evidence.request.wal;
    let size = wal.identity().segment_size;
    let starts =
        (build.restart.lsn.round_down(size).0..evidence.history.end().lsn.0).step_by(size as usize);
    starts.map(|start| wal.segment_name(Lsn(start)).to_string()).collect()
}

/// A table's OID, or its file's number if that is all that is known.
type OidOrFile = Result<Oid, Oid>;

#[derive(Default)]
struct TableTotal {
    rows: Counts,
    truncates: u64,
    /// Where its name is looked up.
    lsn: Lsn,
}

fn tables(evidence: &Evidence<'_>) -> Vec<Table> {
    let Evidence { history, selection, .. } = evidence;
    let mut tables: BTreeMap<(Oid, OidOrFile), TableTotal> = BTreeMap::new();
    for (database, oid) in selection.tables() {
        tables.insert(
            (database, Ok(oid)),
            TableTotal { lsn: evidence.target, ..TableTotal::default() },
        );
    }
    for delivery in evidence.deliveries.iter().filter(|delivery| !delivery.usage.is_pending()) {
        let (database, usage) = (delivery.subject.database(), delivery.usage);
        let view = history
            .view(database, Moment { lsn: usage.first, xid: delivery.writer.unwrap_or_default() });
        let (table, rows, truncates) = match delivery.subject {
            Subject::Message(_) => continue,
            Subject::Truncated(_, oid) => (Ok(oid), Counts::default(), usage.counts.deletes),
            Subject::File(file) => match view
                .relation_in(file)
                .or_else(|| history.owner_of_file(file, usage.first))
            {
                Some(class)
                    if class.is_toast() || class.rewrites.is_valid() || class.oid.is_builtin() =>
                {
                    continue;
                }
                class => (class.map(|class| class.oid).ok_or(file.number), usage.counts, 0),
            },
        };
        let total = tables.entry((database, table)).or_default();
        total.rows.add(rows);
        total.truncates += truncates;
        total.lsn = usage.first;
    }
    let table =
        |((database, table), TableTotal { rows, truncates, lsn }): ((Oid, OidOrFile), _)| {
            let class = table.ok().and_then(|oid| history.nearest::<Class>(database, oid, lsn));
            let coverage =
                table.map(|oid| selection.covers(history, database, oid, Moment::at(lsn)));
            Table {
                name: class.map(|class| history.name_of(database, class, lsn).to_string()),
                oid: table.ok(),
                relfilenode: table.err(),
                database_oid: database,
                chosen: match coverage {
                    _ if selection.is_everything() => Some(true),
                    Ok(Coverage::Itself | Coverage::ThroughParent) => Some(true),
                    Ok(Coverage::No) => Some(false),
                    Ok(Coverage::Unknown) | Err(_) => None,
                },
                rows,
                truncates,
            }
        };
    tables.into_iter().map(table).collect()
}

fn notes(evidence: &Evidence<'_>) -> Vec<String> {
    let history = &evidence.history;
    let mut notes = Vec::new();
    if evidence.selection.is_everything() {
        notes.push("no table was chosen, so all tables were judged".to_owned());
    }
    if let Some(lsn) = evidence.request.base.lsn().filter(|_| !history.is_complete()) {
        notes.push(format!(
            "the catalog given, as of {lsn}, lacks files or the WAL that joins it to this range; \
             its names are used only as labels"
        ));
    }
    notes.extend(evidence.selection.unresolved().iter().map(|name| {
        format!("{name} does not appear in this WAL, so its spelling was not checked; --pgdata or --catalog would")
    }));
    if let Some(torn) = &history.end().torn {
        notes.push(format!(
            "the record at {} is unfinished, torn or damaged ({}), and is taken as the end of the WAL",
            torn.lsn, torn.cause
        ));
    }
    notes
}
