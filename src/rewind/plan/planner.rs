//! What is known of the server that a plan is for, and the steps that the routes share.

use std::path::Path;

use super::consumer;
use super::facts::Facts;
use super::model::{Plan, PlanKind};
use super::steps::PlanSteps;
use crate::cluster::{self, DataDirectory, Settings, Slot};
use crate::pg::{Lsn, quote};
use crate::rewind::finding::Verdict;

/// The name that the plans and the runbook give the guard slot.
pub(super) const GUARD_SLOT: &str = "rewind_guard";
const DEFAULT_SLOT: &str = "rewound";
const DEFAULT_PLUGIN: &str = "pgoutput";

const KEEP_SETTING: &str = "wal_keep_size";
/// The setting counts back from wherever the WAL ends, so no finite guess is safe.
const KEEP_EVERYTHING: &str = "100TB";

pub(super) struct Planner<'a> {
    pub(super) facts: &'a Facts<'a>,
    pub(super) verdict: Verdict,
    /// The server's own directory. A base backup says nothing of the server as it is now.
    pub(super) directory: Option<&'a DataDirectory>,
    pub(super) settings: Option<Settings>,
    pub(super) slots: Vec<Slot>,
    unreadable: Vec<cluster::Error>,
}

impl<'a> Planner<'a> {
    /// What cannot be read becomes a warning: it must not cost the user the verdict.
    pub(super) fn new(facts: &'a Facts<'a>, verdict: Verdict) -> Self {
        let directory = facts.directory.filter(|directory| !directory.is_base_backup());
        let (mut settings, mut slots, mut unreadable) = (None, Vec::new(), Vec::new());
        if let Some(directory) = directory {
            settings = directory.settings().map_err(|error| unreadable.push(error)).ok();
            for slot in directory.each_slot().unwrap_or_else(|error| vec![Err(error)]) {
                slots.extend(slot.map_err(|error| unreadable.push(error)).ok());
            }
        }
        Self { facts, verdict, directory, settings, slots, unreadable }
    }

    pub(super) fn database_slots(&self) -> impl Iterator<Item = &Slot> {
        let database = self.facts.database;
        self.slots.iter().filter(move |slot| database.is_some() && slot.database == database)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.directory.is_some_and(DataDirectory::is_cleanly_stopped)
    }

    pub(super) fn is_standby(&self) -> bool {
        self.directory.is_some_and(DataDirectory::is_standby)
    }

    /// The user's name for the consumer's slot, or one that is free.
    pub(super) fn slot_name(&self) -> String {
        self.facts.slot.map_or_else(|| self.free_name(DEFAULT_SLOT), ToString::to_string)
    }

    pub(super) fn free_name(&self, stem: &str) -> String {
        let (mut name, mut attempt) = (stem.to_owned(), 1);
        while self.is_taken(&name) {
            attempt += 1;
            name = format!("{stem}_{attempt}");
        }
        name
    }

    fn is_taken(&self, name: &str) -> bool {
        self.slots.iter().any(|slot| slot.name == name)
    }

    /// The user's plugin, or the one that the database's other consumers have.
    pub(super) fn plugin(&self) -> &str {
        let mut consumers = self.facts.source_slot.into_iter().chain(self.database_slots());
        match (self.facts.plugin, consumers.find(|slot| !slot.name.starts_with(GUARD_SLOT))) {
            (Some(plugin), _) => plugin,
            (None, Some(slot)) if self.facts.publications.is_empty() => &slot.plugin,
            (None, _) => DEFAULT_PLUGIN,
        }
    }

    /// Where SQL is to be run, as in "in database shop".
    pub(super) fn in_database(&self) -> String {
        match (self.facts.database_name, self.facts.database) {
            (Some(name), _) => format!("in database {}", quote::identifier(name)),
            (None, Some(oid)) => format!("in the database with OID {oid}"),
            (None, None) => "in the consumer's database".to_owned(),
        }
    }

    /// The data directory as a word of a shell line, spelt by `path_word`.
    pub(super) fn pgdata(&self, path_word: fn(&Path) -> String) -> String {
        self.directory.map_or("\"${PGDATA:?}\"".to_owned(), |it| path_word(it.path()))
    }

    pub(super) fn start_server(&self, steps: &mut PlanSteps, path_word: fn(&Path) -> String) {
        let folder = self.settings.as_ref().and_then(Settings::start_folder);
        let folder = folder.map_or_else(|| self.pgdata(path_word), path_word);
        let mut command = format!("pg_ctl start -D {folder}");
        let options = self.settings.iter().flat_map(Settings::start_options);
        let options: Vec<_> = options.map(|option| quote::shell(option)).collect();
        if !options.is_empty() {
            // pg_ctl hands these to a shell of its own, so they are quoted twice.
            command += &format!(" -o {}", quote::shell(&options.join(" ")));
        }
        steps.shell("Start the server, with its service manager if it has one.", command);
    }

    /// Runs `create_slot` and keeps the WAL, in the order that this server needs.
    pub(super) fn protect(&self, steps: &mut PlanSteps, create_slot: impl FnOnce(&mut PlanSteps)) {
        let keep_wal = |steps: &mut PlanSteps| {
            let description = "Keep the older WAL, which any checkpoint could remove.";
            steps.sql(description, set_keep_size(Some(KEEP_EVERYTHING)));
        };
        if self.is_standby() {
            keep_wal(steps);
            steps.manual("Promote this standby, or judge its primary instead.");
            create_slot(steps);
        } else {
            create_slot(steps);
            keep_wal(steps);
        }
    }

    /// Whether an earlier plan or the runbook has left all WAL kept.
    pub(super) fn keeps_all_wal(&self) -> bool {
        self.altered_keep_size() == Some(KEEP_EVERYTHING)
    }

    pub(super) fn release_wal(&self, steps: &mut PlanSteps) {
        steps.sql(
            format!("Put {KEEP_SETTING} back, or pg_wal will grow until the disk is full."),
            set_keep_size(self.altered_keep_size().filter(|&value| value != KEEP_EVERYTHING)),
        );
    }

    fn altered_keep_size(&self) -> Option<&str> {
        self.settings.as_ref()?.altered(KEEP_SETTING)
    }

    /// A warning, if `ALTER SYSTEM` cannot keep the WAL.
    pub(super) fn unkeepable_wal(&self) -> Option<String> {
        self.settings.as_ref()?.is_on_command_line(KEEP_SETTING).then(|| {
            format!(
                "{KEEP_SETTING} is set on the server's command line, so ALTER SYSTEM has no effect \
                 on it; be sure that an archive has the WAL"
            )
        })
    }

    pub(super) fn check_and_resume(&self, steps: &mut PlanSteps) {
        let (name, target) = (self.slot_name(), self.facts.target);
        let query = format!(
            "SELECT confirmed_flush_lsn, wal_status FROM pg_replication_slots \
             WHERE slot_name = '{name}';"
        );
        steps.sql(format!("Check that the slot is at {target}, and not lost."), [query]);
        steps.manual(format!(
            "Resume the consumer on slot {name}. If it stores a position after {target}, set that \
             back first."
        ));
        self.drop_old_slot(steps);
    }

    /// For a consumer that has moved to a new slot. Nothing shows which slot was its own.
    pub(super) fn drop_old_slot(&self, steps: &mut PlanSteps) {
        if self.database_slots().any(|slot| !slot.name.starts_with(GUARD_SLOT)) {
            steps.manual(
                "If the consumer had another slot, drop that, or it will keep WAL for ever.",
            );
        }
    }

    /// A plan with nothing that is particular to one route.
    pub(super) fn plan(&self, kind: PlanKind, summary: String, steps: PlanSteps) -> Plan {
        let not_checked = |error: &cluster::Error| format!("not checked, because {error}");
        let mut warnings: Vec<_> = self.unreadable.iter().map(not_checked).collect();
        if self.verdict == Verdict::Unknown {
            warnings.push("this rewind is not yet proved safe".to_owned());
        }
        warnings.extend(self.facts.subscriber_ddl.iter().find(|it| it.reuses_a_name).map(|ddl| {
            format!(
                "at {} a table or column took a name that another had. A subscription applies rows \
                 by name and will not stop there, so copy each such table again afterwards",
                ddl.lsn
            )
        }));
        let slot = self.slot_name();
        Plan {
            kind,
            verdict: self.verdict,
            summary,
            consumers: consumer::on_a_slot(&slot, self.facts.target),
            slot,
            plugin: self.plugin().to_owned(),
            source_slot: None,
            steps,
            subscriber_ddl: self.facts.subscriber_ddl.to_vec(),
            segments_to_restore: Vec::new(),
            warnings,
            fallback: None,
        }
    }

    /// What is in the way of a new slot beside `others`, which is to keep the WAL from `restart`.
    pub(super) fn new_slot_warnings(&self, others: &[Slot], restart: Lsn) -> Vec<String> {
        let wal_bytes = self.facts.end_lsn.bytes_since(restart);
        let obstacles =
            self.settings.as_ref().map(|it| it.obstacles(others, self.plugin(), wal_bytes));
        let mut warnings = match obstacles {
            Some(Ok(obstacles)) => obstacles.iter().map(ToString::to_string).collect(),
            Some(Err(error)) => vec![format!("not checked, because {error}")],
            None => vec![
                "the server's settings were not seen; check wal_level, max_replication_slots, \
                 max_slot_wal_keep_size and output_plugin_libraries"
                    .to_owned(),
            ],
        };
        let name = self.slot_name();
        if self.is_taken(&name) {
            warnings.push(format!("slot {name} exists; drop it first, or choose another name"));
        }
        warnings.extend(self.database_slots().find(|slot| slot.failover).map(|slot| {
            format!(
                "slot {} is a failover slot, and the new one is not. Do not create it again under \
                 its old name: a standby that has synced it keeps the old position, and would skip \
                 these rows after a failover",
                slot.name
            )
        }));
        warnings
    }

    /// The required segments that `pg_wal` lacks, if it can be seen.
    pub(super) fn missing_segments(&self) -> Vec<String> {
        let Some(pg_wal) = self.directory.map(DataDirectory::wal_path) else { return Vec::new() };
        let required = self.facts.required_segments.iter();
        required.filter(|name| !pg_wal.join(name).exists()).cloned().collect()
    }
}

fn set_keep_size(value: Option<&str>) -> [String; 2] {
    let alter = match value {
        Some(value) => {
            format!("ALTER SYSTEM SET {KEEP_SETTING} = {};", quote::literal(value))
        }
        None => format!("ALTER SYSTEM RESET {KEEP_SETTING};"),
    };
    [alter, "SELECT pg_reload_conf();".to_owned()]
}

/// Names a run of segments by its ends.
pub(super) fn segment_span(names: &[String]) -> String {
    match names {
        [first, .., last] => format!("{} segments, {first} to {last}", names.len()),
        _ => format!("segment {}", names.concat()),
    }
}
