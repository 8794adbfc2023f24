//! `walscan catalog`: two ways to make a catalog file, for when the data directory is out of reach.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::args::{Destination, SourceArgs};
use super::atomic_file::OutputKind;
use super::console::Console;
use super::status::{Error, Status};
use crate::catalog::{self, Base, DatabaseName, History, Reach, Snapshot, Sources};
use crate::cluster::{self, DataDirectory};
use crate::pg::Lsn;
use crate::source::Wal;

/// Make a catalog file, which gives names to WAL away from its data directory
#[derive(Args)]
pub(super) struct CatalogCommand {
    #[command(subcommand)]
    how: How,
}

#[derive(Subcommand)]
enum How {
    /// Print a read-only query whose output is a catalog file for one database
    ///
    /// It needs no privileges, and runs on PostgreSQL 13 to 18 and on a standby.
    #[command(after_help = "Examples:
  walscan catalog sql | psql -XqAt -d shop -o shop.catalog
  walscan ddl --catalog shop.catalog /backups/wal")]
    Sql(Destination),
    Export(Box<Export>),
}

/// Write a catalog file from a data directory or a base backup
///
/// The server may be running. Changes that have not reached its files are read from the WAL.
#[derive(Args)]
#[command(after_help = "Examples:
  walscan catalog export --output main.catalog /var/lib/postgresql/data

  # One database of a base backup that has no WAL of its own
  walscan catalog export --database shop --output shop.catalog /backups/base /backups/wal")]
#[command(mut_arg("paths", |arg| arg.help("The data directory, and any WAL that its pg_wal lacks")))]
struct Export {
    /// Only this database, by name or OID [default: all]
    #[arg(short, long, value_name = "NAME")]
    database: Option<DatabaseName>,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    destination: Destination,
}

impl CatalogCommand {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        match self.how {
            How::Sql(destination) => destination
                .open(console, OutputKind::Report)?
                .write_report(|out| out.write_all(catalog::file::QUERY.as_bytes()))?,
            How::Export(export) => export.run(console)?,
        }
        Ok(Status::Yes)
    }
}

impl Export {
    fn run(self, console: &Console) -> Result<(), Error> {
        // The default of a column that was added later is a value in the table's rows.
        let output = self.destination.open(console, OutputKind::RowData)?;
        // The directory comes first, so that the WAL listed reaches its checkpoint.
        let first_listing = self.source.archive(console)?;
        let directory = match first_listing.data_directory() {
            Some(path) => DataDirectory::open(path)?,
            None => backup_among(&self.source.paths)?,
        };
        let (_, wal) = self.source.open(console)?;
        let history = History::build_whole(&Sources {
            wal: &wal,
            range: directory.replay_start()..Lsn::MAX,
            base: Base::Directory(&directory),
            database: self.database.as_ref(),
            reach: Reach::AsNeeded { max_segments: None },
            options: &self.source.scan_options(console),
        })?;
        let mut snapshot = whole_snapshot(&history, &wal, &directory)?;
        if let Some(database) = &self.database {
            snapshot.keep_only(database)?;
        }
        output.write_report(|out| {
            catalog::file::lines(&snapshot).try_for_each(|line| out.json_line(&line))
        })
    }
}

/// The first of `paths` that is a base backup in tars.
fn backup_among(paths: &[PathBuf]) -> Result<DataDirectory, Error> {
    for path in paths {
        match DataDirectory::open(path) {
            Err(cluster::Error::NotADataDirectory(_)) => {}
            opened => return Ok(opened?),
        }
    }
    Err("no PATH is a data directory; give one, or make the file with `walscan catalog sql`".into())
}

/// A file is taken to hold every row, so one that might not is never written.
fn whole_snapshot(
    history: &History,
    wal: &Wal,
    directory: &DataDirectory,
) -> Result<Snapshot, Error> {
    let (path, start) = (directory.path().display(), directory.replay_start());
    if let Some(broken) =
        history.breaks().iter().rfind(|broken| broken.resume.is_none_or(|lsn| lsn > start))
    {
        return Err(format!("{broken}; {}", broken.remedy()).into());
    }
    if let Some(lsn) = history.base_is_ahead() {
        let end = history.end().lsn;
        return Err(format!(
            "{path} has changes up to {lsn}, but the WAL given ends at {end}; add the rest of it as \
             a PATH, or run again if the server is busy"
        )
        .into());
    }
    history.snapshot(wal).ok_or_else(|| {
        format!(
            "{path} lacks part of a system catalog, or the WAL from its checkpoint at {start} on; \
             add that WAL as a PATH, or make the file with `walscan catalog sql`"
        )
        .into()
    })
}
