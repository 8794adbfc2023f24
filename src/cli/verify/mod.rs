//! `walscan verify`: the timeline tree, every gap and damaged range, and the backups.

mod integrity;
mod json;
mod text;

use std::path::PathBuf;

use clap::Args;

use self::integrity::WalIntegrity;
use self::json::VerifyJson;
use super::args::{OutputArgs, RangeArgs, ReportFormat, SourceArgs};
use super::console::Console;
use super::status::{Error, Status};
use crate::cluster::{self, DataDirectory};
use crate::inspect::verify::{self, Backup, SourceServer, VerifyRequest};
use crate::source::Archive;

const AFTER_HELP: &str = "\
Examples:
  # Is this pgBackRest archive whole?
  walscan verify /var/lib/pgbackrest/archive/main/17-1

  # Do the archive and pg_wal join up, and agree where they overlap?
  walscan verify /backups/wal /var/lib/postgresql/data

  # Can this base backup be restored, and up to when?
  walscan verify /backups/base /backups/wal

  # Each night, only the new WAL
  walscan verify --since \"$(date -d '25 hours ago' --rfc-3339=seconds)\" /backups/wal

  # Only the WAL that a recovery to timeline 3 would read
  walscan verify --timeline 3 --format json /backups/wal

Exit status:
  0  whole
  1  a gap or damage was found, or the WAL does not cover a backup that was given
  2  could not run
  3  there is no record to check, or not all that was asked could be checked";

/// Check that WAL is whole, record by record, on every timeline
///
/// Checks each page header, each record's CRC-32C and link to the one before, each compressed
/// file's own checksum, and the SHA-1 in pgBackRest's file names. Copies of a segment must agree.
/// It goes on after damage, to report all of it. A torn record at the very end is not damage.
///
/// For each base backup that is a PATH, or whose label is in the archive, it says whether the WAL
/// covers it, and up to when it can be recovered.
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("timeline", |arg| arg.help("Check only the history that leads to this timeline")))]
#[command(mut_arg("since", |arg| arg.help("Check only what may have been written from this time on")))]
pub(super) struct Verify {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    range: RangeArgs,

    #[command(flatten)]
    output: OutputArgs,
}

impl Verify {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let output = self.output.open(console)?;
        let archive = self.source.archive(console)?;
        archive.notes().iter().for_each(|note| console.note(note));
        let server = server(&archive, console);
        let options = self.source.scan_options(console);
        let only = self.source.timeline;
        let range = self.range.resolve_writes(|| Ok(archive.follow(only)?), &options, console)?;
        let (bounds, backups) = (
            [self.range.start, self.range.end],
            &given_backups(&self.source.paths, &archive, console)?,
        );
        let request = VerifyRequest { only, range, bounds, server: &server, backups };
        let report = verify::verify(&archive, &request, &options)?;
        if report.range.start < request.range.start {
            console.note(format_args!(
                "checked from {}, where a backup given starts",
                report.range.start
            ));
        }
        for copy in &report.being_archived {
            console.warn(format_args!("{copy}; the server is still archiving it"));
        }
        output.write_report(|out| match self.output.format {
            ReportFormat::Text => text::write(out, &report),
            ReportFormat::Json => out.json_document(&VerifyJson::new(&report)),
        })?;
        Ok(WalIntegrity::of(&report).status())
    }
}

fn server(archive: &Archive, console: &Console) -> SourceServer {
    match archive.data_directory().map(DataDirectory::open) {
        Some(Ok(directory)) if directory.is_running() => SourceServer::Running,
        Some(Ok(directory)) if directory.is_base_backup() => SourceServer::Unknown,
        Some(Ok(directory)) if directory.control().system_id == archive.identity().system_id => {
            SourceServer::Stopped(Box::new(directory.control().clone()))
        }
        Some(Err(error)) => {
            console.warn(format_args!("the control file is not used: {error}"));
            SourceServer::Unknown
        }
        _ => SourceServer::Unknown,
    }
}

/// The paths that are base backups: a folder with a label, a tar of one, or the folder of a `base.tar`.
fn given_backups(
    paths: &[PathBuf],
    archive: &Archive,
    console: &Console,
) -> Result<Vec<Backup>, Error> {
    let mut backups = Vec::new();
    for path in paths {
        if path.join("backup_label").exists() {
            backups.push(Backup::given(&DataDirectory::open(path)?));
        } else if archive.has_packed_backup_at(path) {
            match DataDirectory::open(path) {
                Ok(found) => backups.extend(found.is_base_backup().then(|| Backup::given(&found))),
                Err(cluster::Error::NotADataDirectory(_)) => {}
                // Its WAL can still be checked.
                Err(error) => console.warn(format_args!("not judged as a base backup: {error}")),
            }
        }
    }
    Ok(backups)
}
