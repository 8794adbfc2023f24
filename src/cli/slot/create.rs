//! `walscan slot create`: judge a rewind again, and write the slot into the stopped server.

use std::path::{Path, PathBuf};

use clap::Args;

use super::receipt::{Receipt, WriteOutcome};
use crate::catalog::Base;
use crate::cli::args::{OutputArgs, ReadingArgs, TableArgs};
use crate::cli::console::Console;
use crate::cli::signals::DeferredSignals;
use crate::cli::status::{Error, Status};
use crate::cluster::{self, DataDirectory, Settings, Slot, SlotName};
use crate::pg::Lsn;
use crate::rewind::new_slot::{self, PluginName, Position, SlotChoice};
use crate::rewind::restore::Restoration;
use crate::rewind::{
    self, GivenInputs, Report, Request, Route, RouteChoice, Rules, Target, Verdict,
};
use crate::source::{Clues, Wal, is_url};

const EXAMPLES: &str = "\
Examples:
  # See what would be written
  walscan slot create rewound --plugin pgoutput --database shop --lsn 8/B0814AC0 \\
      --publication orders --dry-run /var/lib/postgresql/data

  # Write it, with the WAL that pg_wal no longer has
  walscan slot create rewound --plugin pgoutput --database shop --lsn 8/B0814AC0 \\
      --publication orders --restore-from /backups/wal /var/lib/postgresql/data

Exit status:
  0  written, or with --dry-run would be
  1  the rewind is unsafe, or WAL is missing
  2  refused, or could not run
  3  the rewind could not be proved safe";

const FORCED: &str = "\
forced: because of the report's findings, the slot's stream may stop with an error, or may have \
missing or wrong rows with no error";

/// Write a logical slot at a past LSN into a stopped server
///
/// It judges the rewind as find-restart does, and writes only if that is safe. The server must be
/// a primary that was stopped cleanly. Stopping it removes old WAL, so first follow the steps that
/// find-restart prints.
///
/// No existing file is changed. No server can start while it writes, and if it is killed there is
/// either the whole slot or none.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("database", |arg| arg.required(true).help("The slot's database, by name or OID")))]
pub(super) struct Create {
    /// The new slot's name
    name: SlotName,

    /// The data directory
    #[arg(value_name = "PGDATA")]
    pgdata: PathBuf,

    /// The output plugin, such as pgoutput
    #[arg(long, value_name = "NAME")]
    plugin: PluginName,

    /// Deliver the transactions that commit at or after this LSN
    #[arg(long)]
    lsn: Lsn,

    /// Copy the segments that pg_wal lacks from this archive, unpacked and verified. Repeatable
    ///
    /// It is a folder, a tar file, a URL, or a restore command with %f and %p.
    #[arg(long, value_name = "ARCHIVE")]
    restore_from: Vec<PathBuf>,

    /// Decode prepared transactions when they are prepared (PostgreSQL 14 and later)
    #[arg(long)]
    two_phase: bool,

    /// Let standbys synchronize the slot (PostgreSQL 17 and later)
    #[arg(long)]
    failover: bool,

    /// Write it though the verdict is unsafe or unknown. Missing WAL cannot be forced
    #[arg(long)]
    force: bool,

    /// Show every file that would be written, and write none
    #[arg(short = 'n', long)]
    dry_run: bool,

    /// The server's postgresql.conf, if walscan cannot find it
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,

    #[command(flatten)]
    tables: TableArgs,

    #[command(flatten)]
    reading: ReadingArgs,

    #[command(flatten)]
    output: OutputArgs,
}

impl Create {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let output = self.output.open(console)?;
        let directory = DataDirectory::open(&self.pgdata)?;
        directory.check_writable()?;
        let (choice, settings) = (self.slot_choice(), self.settings(&directory)?);
        choice.check(&directory, &settings)?;

        let (wal, report) = self.judge(&directory, console)?;
        let mut receipt = Receipt::refusal(&self.name, &report);
        let is_allowed = report.verdict == Verdict::Safe || self.force;
        let Some(position) = Position::of(&report)?.filter(|_| is_allowed) else {
            receipt.print(output, self.output.format)?;
            console.error(refusal(&report));
            return Ok(report.verdict.into());
        };

        let slot = choice.slot(&directory, position)?;
        let restoration = Restoration::prepare(&directory, &wal, position.restart)?;
        receipt.writes = restoration.additions(&slot)?;
        receipt.restored_segments = restoration.segment_count();
        receipt.warnings = choice.warnings(&directory, &settings, position)?;
        receipt.warnings.extend((report.verdict != Verdict::Safe).then(|| FORCED.to_owned()));
        receipt.warnings.iter().for_each(|warning| console.warn(warning));
        receipt.outcome = if self.dry_run { WriteOutcome::DryRun } else { WriteOutcome::Written };
        if !self.dry_run {
            self.write(&restoration, &slot, console)?;
        }
        match receipt.print(output, self.output.format) {
            Err(error) if !self.dry_run => Err(format!("the slot is written, but: {error}").into()),
            printed => printed.map(|()| Status::Yes),
        }
    }

    fn slot_choice(&self) -> SlotChoice {
        let (name, plugin) = (self.name.clone(), self.plugin.clone());
        SlotChoice { name, plugin, two_phase: self.two_phase, failover: self.failover }
    }

    fn settings(&self, directory: &DataDirectory) -> Result<Settings, Error> {
        let file = self.config_file.as_deref();
        match file.map_or_else(|| directory.settings(), |file| directory.settings_from(file)) {
            Err(error @ cluster::Error::NoConfiguration(_)) => {
                Err(format!("{error}; name it with --config-file").into())
            }
            settings => Ok(settings?),
        }
    }

    /// Judges `pg_wal` and the archives together, along the server's own timeline.
    fn judge(&self, directory: &DataDirectory, console: &Console) -> Result<(Wal, Report), Error> {
        let choice = self.tables.choice()?;
        let (commands, archives): (Vec<_>, Vec<_>) =
            self.restore_from.iter().cloned().partition(|archive| is_a_command(archive));
        let paths = [vec![directory.wal_path()], archives].concat();
        let commands = commands.iter().filter_map(|command| command.to_str());
        let clues = Clues { lsns: vec![self.lsn], ..Clues::default() };
        let restore = self.reading.restore(commands, || clues)?;
        let archive = self.reading.archive_with(&paths, restore.as_ref(), console)?;
        let wal = archive.follow(Some(directory.control().timeline))?;
        wal.notes().iter().for_each(|note| console.note(note));
        let report = rewind::judge(&Request {
            archive: &archive,
            wal: &wal,
            base: Base::Directory(directory),
            choice: &choice,
            target: Target::Lsn(self.lsn),
            rules: Rules::Stock,
            max_segments: None,
            options: &self.reading.scan_options(console),
            route: RouteChoice::Only(Route::WriteSlot),
            inputs: GivenInputs {
                paths: &paths,
                restore: archive.restore(),
                ..GivenInputs::default()
            },
            slot: Some(&self.name),
            plugin: Some(self.plugin.as_str()),
        })?;
        Ok((wal, report))
    }

    fn write(
        &self,
        restoration: &Restoration<'_>,
        slot: &Slot,
        console: &Console,
    ) -> Result<(), Error> {
        let signals = DeferredSignals::begin()?;
        let options = self.reading.scan_options(console);
        let written = restoration.carry_out(slot, &options, &|| signals.has_arrived());
        // The signal takes effect on return, before anything else could be said.
        match &written {
            Ok(()) if signals.has_arrived() => console.warn("interrupted, but the slot is written"),
            Err(error) if signals.has_arrived() => console.error(error),
            _ => {}
        }
        Ok(written?)
    }
}

fn is_a_command(archive: &Path) -> bool {
    let has_placeholders = |text: &str| text.contains("%f") && text.contains("%p");
    archive.to_str().is_some_and(has_placeholders) && !archive.exists() && !is_url(archive)
}

fn refusal(report: &Report) -> &'static str {
    match report.verdict {
        _ if new_slot::lacks_wal(report) => {
            "no slot was written: missing or damaged WAL cannot be forced; \
             give an archive that has it to --restore-from"
        }
        Verdict::Unknown => {
            "no slot was written: the rewind could not be proved safe; --force writes it anyway"
        }
        _ => "no slot was written: the rewind is unsafe; --force writes it anyway",
    }
}
