//! The slot that `walscan slot create` writes, and the reasons other than the verdict not to.

use std::str::FromStr;

use super::cleared::Cleared;
use super::finding::{Code, Severity};
use super::report::Report;
use crate::cluster::{self, DataDirectory, Obstacle, Settings, Slot, SlotName, WriteError};
use crate::pg::{Lsn, Major, Oid, Xid, quote};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{flag} needs PostgreSQL {since} or later, and this is {major}")]
    TooOld { flag: &'static str, since: Major, major: Major },
    #[error("the server would not start with this slot:{}", lines(.0))]
    WouldNotStart(Vec<Obstacle>),
    #[error("--database does not single out one database; give its OID")]
    UnknownDatabase,
    #[error("database {0} no longer exists, so nothing could stream from the slot")]
    NoDatabase(Oid),
    #[error(
        "over 2 billion transactions have run since the target, so the server would take the \
         slot's catalog_xmin {0} for one in the future; choose a later target"
    )]
    XminWrapped(Xid),
    #[error(
        "a slot that reads WAL written below wal_level=logical saves wrong snapshots, from which slot \
         {0} could silently get wrong columns; choose a later target, or wait until the restart_lsn \
         of {0} has moved on"
    )]
    HarmsSlot(String),
    #[error(transparent)]
    Read(#[from] cluster::Error),
    #[error(transparent)]
    Write(#[from] WriteError),
}

fn lines(obstacles: &[Obstacle]) -> String {
    obstacles.iter().flat_map(|obstacle| ["\n".to_owned(), obstacle.to_string()]).collect()
}

/// What the user chose about the slot itself.
pub(crate) struct SlotChoice {
    pub(crate) name: SlotName,
    pub(crate) plugin: PluginName,
    pub(crate) two_phase: bool,
    pub(crate) failover: bool,
}

/// Where the verdict puts a slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub(crate) database: Oid,
    pub(crate) restart: Lsn,
    pub(crate) consistent: Lsn,
    pub(crate) target: Lsn,
    pub(crate) catalog_xmin: Xid,
    /// From where on the snapshots that the slot saves are right.
    saves_rightly: Cleared,
}

impl Position {
    /// `None` if the WAL is not all there.
    pub(crate) fn of(report: &Report) -> Result<Option<Self>, Error> {
        let (Some(restart), Some(consistent), Some(catalog_xmin), false) =
            (report.restart_lsn, report.consistent_lsn, report.catalog_xmin, lacks_wal(report))
        else {
            return Ok(None);
        };
        let database = report.database_oid.ok_or(Error::UnknownDatabase)?;
        let below_logical = report.findings.iter().filter(|finding| {
            (finding.code, finding.severity) == (Code::WalLevel, Severity::Blocker)
        });
        let saves_rightly =
            below_logical.map(|finding| finding.cleared).max().unwrap_or(Cleared::Always);
        let target = report.target_lsn;
        Ok(Some(Self { database, restart, consistent, target, catalog_xmin, saves_rightly }))
    }
}

/// Whether a slot could not even be read to the end, so that there is nothing to force.
pub(crate) fn lacks_wal(report: &Report) -> bool {
    use Code::{NoRestartPoint, WalCorrupt, WalGap, WalIncomplete};
    report.findings.iter().any(|finding| {
        finding.severity != Severity::Warning
            && matches!(finding.code, NoRestartPoint | WalGap | WalCorrupt | WalIncomplete)
    })
}

impl SlotChoice {
    /// The refusals that need no WAL, and so can come before the long work.
    pub(crate) fn check(
        &self,
        directory: &DataDirectory,
        settings: &Settings,
    ) -> Result<(), Error> {
        let layout = directory.control().layout;
        let too_old = |flag, since| Err(Error::TooOld { flag, since, major: layout.major });
        if self.two_phase && !layout.slot_file.has_two_phase {
            return too_old("--two-phase", 14);
        }
        if self.failover && !layout.slot_file.has_failover {
            return too_old("--failover", 17);
        }
        directory.check_slot_is_new(self.name.as_str())?;
        let mut obstacles = settings.obstacles(&directory.slots()?, &self.plugin.0, 0)?;
        obstacles.retain(Obstacle::stops_the_server);
        if obstacles.is_empty() { Ok(()) } else { Err(Error::WouldNotStart(obstacles)) }
    }

    pub(crate) fn slot(&self, directory: &DataDirectory, at: Position) -> Result<Slot, Error> {
        if !directory.databases()?.iter().any(|folder| folder.database == at.database) {
            return Err(Error::NoDatabase(at.database));
        }
        if directory.control().next_xid.precedes(at.catalog_xmin) {
            return Err(Error::XminWrapped(at.catalog_xmin));
        }
        let could_restore = |other: &Slot| {
            let restart = other.database.and(other.restart_lsn).filter(|_| other.is_valid());
            restart.is_some_and(|lsn| Cleared::From(lsn) <= at.saves_rightly)
        };
        if let Some(other) = directory.slots()?.into_iter().find(could_restore) {
            return Err(Error::HarmsSlot(other.name));
        }
        // A slot that had always been there sent each PREPARE before the target as it came. But one
        // between the target and consistency is skipped, and has to be sent when it commits.
        let two_phase_at = if at.consistent <= at.target { at.restart } else { at.consistent };
        Ok(Slot {
            name: self.name.to_string(),
            database: Some(at.database),
            is_persistent: true,
            xmin: None,
            catalog_xmin: Some(at.catalog_xmin),
            restart_lsn: Some(at.restart),
            invalidation: None,
            confirmed_flush: Some(at.target),
            two_phase_at: self.two_phase.then_some(two_phase_at),
            two_phase: self.two_phase,
            plugin: self.plugin.0.clone(),
            synced: false,
            failover: self.failover,
        })
    }

    /// What may keep the slot from working, though the server starts.
    pub(crate) fn warnings(
        &self,
        directory: &DataDirectory,
        settings: &Settings,
        at: Position,
    ) -> Result<Vec<String>, Error> {
        let wal_bytes = directory.control().checkpoint.bytes_since(at.restart);
        let obstacles = settings.obstacles(&directory.slots()?, &self.plugin.0, wal_bytes)?;
        let mut warnings: Vec<_> = obstacles.iter().map(ToString::to_string).collect();
        if self.two_phase && at.consistent <= at.target {
            warnings.push(format!(
                "a transaction that was prepared before {0} is not sent again, only its outcome, and \
                 walscan changes leaves it out of the range before that too; `walscan xacts --open \
                 --end {0} {1}` lists any that the consumer must already have",
                at.target,
                quote::shell_path(directory.path())
            ));
        } else if self.two_phase {
            warnings.push(format!(
                "a transaction that was prepared before {} is sent whole when it commits, even if \
                 the consumer already has its PREPARE",
                at.consistent
            ));
        }
        if self.failover {
            warnings.push(format!(
                "a standby that has synced an earlier slot named {} keeps that slot's position, and \
                 would skip these rows after a failover; check that it has dropped it, or use a new name",
                self.name
            ));
        }
        Ok(warnings)
    }
}

/// A name that fits a slot's `plugin` field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PluginName(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a plugin's name is 1 to 63 bytes with no control characters, such as pgoutput")]
pub(crate) struct InvalidPluginName;

impl FromStr for PluginName {
    type Err = InvalidPluginName;

    fn from_str(name: &str) -> Result<Self, InvalidPluginName> {
        let is_valid = (1..=63).contains(&name.len()) && !name.contains(char::is_control);
        is_valid.then(|| Self(name.to_owned())).ok_or(InvalidPluginName)
    }
}

impl PluginName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}
