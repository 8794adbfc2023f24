//! The answer to a request, which is also the JSON report.

use serde::Serialize;

use super::evidence::Evidence;
use super::finding::{Code, Finding, Verdict};
use super::plan::{self, Facts, Plan, RecoveryCommands};
use super::request::Rules;
use super::route::{Route, RouteChoice};
use super::routes::{self, Routes};
use super::tables::{ReportedTable, tables};
use crate::pg::{Lsn, Major, Oid, SystemId, TimelineId, Timestamp, Xid, quote};

const FORMAT_VERSION: u32 = 1;

/// The verdict on a rewind, with its reasons. It serializes as `find-restart --format json` prints.
#[derive(Debug, Serialize)]
pub struct Report {
    format_version: u32,
    pub(crate) verdict: Verdict,
    /// The route that `verdict`, `findings` and `earliest_safe_lsn` speak of.
    pub(crate) route: Route,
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
    pub(crate) tables: Vec<ReportedTable>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) notes: Vec<String>,
    pub(crate) plan: Option<Plan>,
    pub(crate) routes: Routes,
    pub(crate) recovery: RecoveryCommands,
}

/// JSON readers commonly lose digits of a 64-bit number.
fn as_text<S: serde::Serializer>(id: &SystemId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

impl Report {
    /// The answer, for [`Report::route`].
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The reasons for it, the gravest first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The route that was asked about or, if any would do, the best one.
    pub fn route(&self) -> Route {
        self.route
    }

    /// The answer for any route, whichever was asked about.
    pub fn verdict_of(&self, route: Route) -> Verdict {
        self.routes.get(route).verdict
    }

    /// The reasons for that, the gravest first.
    pub fn findings_of(&self, route: Route) -> &[Finding] {
        &self.routes.get(route).findings
    }

    /// Where a written slot must restart so as to skip no commit at or after the target.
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

    pub(super) fn new(evidence: &Evidence<'_>, routes: Routes) -> Self {
        let Evidence { request, history, selection, summary, build, .. } = evidence;
        let (identity, end) = (request.wal.identity(), history.end().lsn);
        let transactions_before =
            |lsn| summary.transactions_before(lsn, |oid| selection.has_database(oid));
        let skipped = |nearest: Lsn| {
            transactions_before(evidence.build_from(nearest).map(|build| build.consistent))
        };
        let (database_oid, chosen) = (evidence.database(), routes.chosen(request.route));
        let mut report = Self {
            format_version: FORMAT_VERSION,
            verdict: chosen.verdict,
            route: chosen.route,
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
            end_time: summary.last_time,
            earliest_safe_lsn: None,
            replayed_transactions: transactions_before(None),
            required_segments: required_segments(evidence),
            all_tables_chosen: selection.is_everything(),
            tables: tables(evidence),
            findings: chosen.findings.clone(),
            notes: notes(evidence),
            plan: None,
            routes,
            recovery: RecoveryCommands::none(),
        };
        report.add_plans(evidence);
        report
    }

    /// Whether the target was given as an LSN that may be another timeline's.
    pub(crate) fn is_past_a_fork(&self) -> bool {
        self.findings.iter().any(|finding| finding.code == Code::TargetPastFork)
    }

    fn add_plans(&mut self, evidence: &Evidence<'_>) {
        let request = evidence.request;
        let tables: Vec<_> = request.choice.tables.iter().map(ToString::to_string).collect();
        let publications = request.choice.publications.iter();
        let publications: Vec<_> =
            publications.map(|name| quote::printable_identifier(name).into()).collect();
        let facts = Facts {
            target: self.target_lsn,
            restart_lsn: self.restart_lsn,
            end_lsn: self.end_lsn,
            rules: self.rules,
            database: self.database_oid,
            database_name: self.database.as_deref(),
            tables: &tables,
            publications: &publications,
            required_segments: &self.required_segments,
            inputs: request.inputs,
            directory: evidence.directory(),
            source_slot: routes::source_slot(evidence),
            is_write_safe: self.verdict_of(Route::WriteSlot) == Verdict::Safe,
            can_stopping_settle_it: (self.routes.get(Route::WriteSlot).objections())
                .all(|finding| finding.is_settled_by_stopping),
            subscriber_ddl: &plan::subscriber_ddl(evidence, &self.tables),
            slot: request.slot,
            plugin: request.plugin,
        };
        let [mut copy, replay, write] = [Route::CopySlot, Route::Replay, Route::WriteSlot]
            .map(|route| plan::plan(&facts, route, self.verdict_of(route)));
        let asks_to_write = request.route == RouteChoice::Only(Route::WriteSlot);
        // A running server's slot may be further on than its file.
        if let Some(copy) = &mut copy
            && !evidence.server.as_ref().is_some_and(|server| server.is_stopped)
        {
            let others = if asks_to_write { [&write, &replay] } else { [&replay, &write] };
            copy.fallback = surest(others).map(Box::new);
        }
        // A copy ends in the same slot as writing one, with no restart.
        self.plan = match self.route {
            Route::CopySlot => copy.clone(),
            Route::Replay => replay.clone(),
            Route::WriteSlot if asks_to_write => surest([&copy, &write]),
            Route::WriteSlot => write.clone(),
        };
        self.routes.set_plan(Route::CopySlot, copy);
        self.routes.set_plan(Route::Replay, replay);
        self.routes.set_plan(Route::WriteSlot, write);
    }
}

/// The first that is safe, or else the first.
fn surest(plans: [&Option<Plan>; 2]) -> Option<Plan> {
    plans.into_iter().flatten().min_by_key(|plan| plan.verdict != Verdict::Safe).cloned()
}

fn required_segments(evidence: &Evidence<'_>) -> Vec<String> {
    let Some(build) = evidence.build else { return Vec::new() };
    let wal = evidence.request.wal;
    let size = wal.identity().segment_size;
    let starts =
        (build.restart.lsn.round_down(size).0..evidence.history.end().lsn.0).step_by(size as usize);
    starts.map(|start| wal.segment_name(Lsn(start)).to_string()).collect()
}

fn notes(evidence: &Evidence<'_>) -> Vec<String> {
    let history = &evidence.history;
    let mut notes = Vec::new();
    if evidence.selection.is_everything() {
        notes.push("no table was chosen, so all tables were judged".to_owned());
    }
    if evidence.request.is_for_pgoutput_only() {
        notes.push("a publication was chosen, so the verdict is for pgoutput only".to_owned());
    }
    if let Some(lsn) = evidence.request.base.lsn().filter(|_| !history.is_complete()) {
        notes.push(format!(
            "the catalog given is from {lsn}, and either some of its files or the WAL between there \
             and the target is missing; its names are shown, but prove nothing"
        ));
    }
    notes.extend(evidence.selection.unresolved().iter().map(|name| {
        format!("{name} does not appear in this WAL, so its spelling was not checked; pass --pgdata or --catalog to check it")
    }));
    let archive = evidence.request.archive;
    notes.extend(archive.restore_ending().map(str::to_owned));
    if archive.restore().is_some_and(|restore| restore.command.is_confidential()) {
        notes.push(
            "the restore command may hold a secret, so the commands here take it from the shell \
             variable RESTORE_COMMAND; set that first"
                .to_owned(),
        );
    }
    if let Some(torn) = &history.end().torn {
        notes.push(format!(
            "the record at {} is unfinished, torn or damaged ({}), and is taken as the end of the WAL",
            torn.lsn, torn.cause
        ));
    }
    notes
}
