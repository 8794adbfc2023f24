//! What is known of the server that a plan is for, and the parts that all routes share.

use std::path::Path;

use super::step::Steps;
use super::{Plan, Request, Route, Verdict};
use crate::cluster::{self, DataDirectory, Settings, Slot};
use crate::pg::{Lsn, quote};

const DEFAULT_NAME: &str = "rewound";
const DEFAULT_PLUGIN: &str = "pgoutput";

pub(super) struct Site<'a> {
    pub(super) request: &'a Request<'a>,
    /// The server's own directory. A base backup says nothing of the server as it is now.
    pub(super) directory: Option<&'a DataDirectory>,
    pub(super) settings: Option<Settings>,
    slots: Vec<Slot>,
    unreadable: Vec<cluster::Error>,
}

impl<'a> Site<'a> {
    /// What cannot be read becomes a warning: it must not cost the user the verdict.
    pub(super) fn survey(request: &'a Request<'a>) -> Self {
        let directory = request.directory.filter(|directory| !directory.is_base_backup());
        let mut site =
            Self { request, directory, settings: None, slots: Vec::new(), unreadable: Vec::new() };
        let Some(directory) = directory else { return site };
        site.settings = directory.settings().map_err(|error| site.unreadable.push(error)).ok();
        for slot in directory.each_slot().unwrap_or_else(|error| vec![Err(error)]) {
            match slot {
                Ok(slot) => site.slots.push(slot),
                Err(error) => site.unreadable.push(error),
            }
        }
        site
    }

    /// A slot that can be copied and advanced to the target. The one furthest behind is the least
    /// likely to have passed it since it was saved.
    pub(super) fn donor(&self) -> Option<&Slot> {
        let is_standby = self.directory?.is_standby();
        self.database_slots()
            .filter(|slot| slot.is_valid() && slot.is_persistent && !(slot.synced && is_standby))
            .filter(|slot| slot.confirmed_flush.is_some_and(|lsn| lsn <= self.request.target))
            .min_by_key(|slot| slot.confirmed_flush)
    }

    fn database_slots(&self) -> impl Iterator<Item = &Slot> {
        let database = self.request.database;
        self.slots.iter().filter(move |slot| database.is_some() && slot.database == database)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.directory.is_some_and(DataDirectory::is_cleanly_stopped)
    }

    /// The user's name for the new slot, or one that is free.
    pub(super) fn slot_name(&self) -> String {
        let mut name = self.request.slot.map_or(DEFAULT_NAME, |name| name.as_str()).to_owned();
        let mut attempt = 1;
        while self.request.slot.is_none() && self.is_taken(&name) {
            attempt += 1;
            name = format!("{DEFAULT_NAME}_{attempt}");
        }
        name
    }

    fn is_taken(&self, name: &str) -> bool {
        self.slots.iter().any(|slot| slot.name == name)
    }

    /// The user's plugin, or the one that the database's other consumers have.
    pub(super) fn plugin(&self) -> &str {
        let in_use = self.donor().or_else(|| self.database_slots().next());
        match (self.request.plugin, in_use) {
            (Some(plugin), _) => plugin,
            (None, Some(slot)) if self.request.publications.is_empty() => &slot.plugin,
            (None, _) => DEFAULT_PLUGIN,
        }
    }

    /// Where SQL is to be run, as in "in database shop".
    pub(super) fn in_database(&self) -> String {
        match (self.request.database_name, self.request.database) {
            (Some(name), _) => format!("in database {}", quote::identifier(name)),
            (None, Some(oid)) => format!("in the database with OID {oid}"),
            (None, None) => "in the consumer's database".to_owned(),
        }
    }

    /// The data directory as a word of a shell line.
    pub(super) fn pgdata(&self) -> String {
        self.directory.map_or("\"${PGDATA:?}\"".to_owned(), |it| shell_path(it.path()))
    }

    pub(super) fn start_server(&self, steps: &mut Steps) {
        let folder = self.settings.as_ref().and_then(Settings::start_folder);
        let mut command = format!("pg_ctl start -D {}", folder.map_or(self.pgdata(), shell_path));
        let options = self.settings.iter().flat_map(Settings::start_options);
        let options: Vec<_> = options.map(|option| quote::shell(option)).collect();
        if !options.is_empty() {
            // pg_ctl hands these to a shell of its own, so they are quoted twice.
            command += &format!(" -o {}", quote::shell(&options.join(" ")));
        }
        steps.shell("Start the server, with its service manager if it has one.", command);
    }

    pub(super) fn check_and_resume(&self, steps: &mut Steps) {
        let (name, target) = (self.slot_name(), self.request.target);
        let query = format!(
            "SELECT confirmed_flush_lsn, wal_status FROM pg_replication_slots \
             WHERE slot_name = {};",
            quote::literal(&name)
        );
        steps.sql(format!("Check that the slot is at {target}, and not lost."), vec![query]);
        steps.manual(format!(
            "Point the consumer at slot {name}. If it keeps a position of its own, as a \
             subscription or Debezium does, set that back to {target} too."
        ));
    }

    /// Finishes a plan whose slot holds back the WAL from `restart`.
    pub(super) fn plan(&self, route: Route, summary: String, steps: Steps, restart: Lsn) -> Plan {
        Plan {
            route,
            summary,
            slot: self.slot_name(),
            plugin: self.plugin().to_owned(),
            source_slot: None,
            steps: steps.0,
            segments_to_restore: Vec::new(),
            warnings: self.warnings(route, restart),
            fallback: None,
        }
    }

    fn warnings(&self, route: Route, restart: Lsn) -> Vec<String> {
        let not_checked = |error: &cluster::Error| format!("not checked, because {error}");
        let mut warnings: Vec<_> = self.unreadable.iter().map(not_checked).collect();
        let wal_bytes = self.request.end_lsn.bytes_since(restart);
        match self.settings.as_ref().map(|it| it.obstacles(&self.slots, self.plugin(), wal_bytes)) {
            Some(Ok(obstacles)) => warnings.extend(obstacles.iter().map(ToString::to_string)),
            Some(Err(error)) => warnings.push(not_checked(&error)),
            None => warnings.push(
                "the server's settings were not seen; check wal_level, max_replication_slots, \
                 max_slot_wal_keep_size and output_plugin_libraries"
                    .to_owned(),
            ),
        }
        let name = self.slot_name();
        if self.is_taken(&name) {
            warnings.push(format!("slot {name} exists; drop it first, or choose another name"));
        }
        if route != Route::CopySlot && self.request.verdict == Verdict::Unknown {
            warnings.push("this rewind is not yet proved safe".to_owned());
        }
        warnings
    }

    /// The required segments that `pg_wal` lacks, if it can be seen.
    pub(super) fn missing_segments(&self) -> Vec<String> {
        let Some(pg_wal) = self.directory.map(DataDirectory::wal_path) else { return Vec::new() };
        let required = self.request.required_segments.iter();
        required.filter(|name| !pg_wal.join(name).exists()).cloned().collect()
    }
}

/// Absolute, so that it works from any folder and cannot be taken for an option.
pub(super) fn shell_path(path: &Path) -> String {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    quote::shell(&absolute.to_string_lossy()).into_owned()
}

/// Names a run of segments by its ends.
pub(super) fn segment_span(names: &[String]) -> String {
    match names {
        [first, .., last] => format!("{} segments, {first} to {last}", names.len()),
        _ => format!("segment {}", names.concat()),
    }
}
