//! `walscan slot list`: each slot's positions, and the WAL that it holds back.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use crate::cli::args::{OutputArgs, ReportFormat};
use crate::cli::console::Console;
use crate::cli::status::{Error, Status};
use crate::cli::text;
use crate::cluster::{DataDirectory, InvalidationCause, Slot};
use crate::pg::{Lsn, Oid, Xid};
use crate::source::{Archive, SourceOptions};
use crate::wal::{self, CheckOnly, ScanOptions};

const EXAMPLES: &str = "\
Examples:
  walscan slot list /var/lib/postgresql/data

  # Which slot holds back the most WAL?
  walscan slot list --format json /var/lib/postgresql/data | jq -s 'max_by(.retained_bytes)'";

/// Show each slot's plugin, database, positions, retained WAL and invalidation
///
/// It reads the slots' files, so the server may be stopped, or unable to start. A running server
/// saves them only now and then, and its slots may be further on than they show. The exit status is
/// 1 if a file is damaged.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct ListSlots {
    /// The data directory
    #[arg(value_name = "PGDATA")]
    pgdata: PathBuf,

    #[command(flatten)]
    output: OutputArgs,
}

/// The keys are the columns of `pg_replication_slots`, where it has them.
#[derive(Serialize)]
struct SlotRow<'a> {
    slot_name: &'a str,
    slot_type: &'static str,
    plugin: Option<&'a str>,
    datoid: Option<Oid>,
    database: Option<&'a str>,
    temporary: bool,
    xmin: Option<Xid>,
    catalog_xmin: Option<Xid>,
    restart_lsn: Option<Lsn>,
    confirmed_flush_lsn: Option<Lsn>,
    retained_bytes: Option<u64>,
    invalidation_reason: Option<InvalidationCause>,
    two_phase: bool,
    failover: bool,
    synced: bool,
}

impl ListSlots {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let output = self.output.open(console)?;
        let directory = DataDirectory::open(&self.pgdata)?;
        let mut status = Status::Yes;
        let mut slots = Vec::new();
        for slot in directory.each_slot()? {
            match slot {
                Ok(slot) => slots.push(slot),
                Err(error @ crate::cluster::Error::Damaged { .. }) => {
                    console.warn(format!("{error}; no server starts until that folder is removed"));
                    status = Status::No;
                }
                Err(error) => return Err(error.into()),
            }
        }
        if directory.is_running() && !slots.is_empty() {
            console.note("the server is running, so its slots may be further on than their files");
        }

        // A database's OID is answer enough where its name cannot be read.
        let names = directory.database_names().unwrap_or_default();
        let end = end_of_wal(&directory, console);
        let name = |slot: &Slot| names.get(&slot.database?).map(String::as_str);
        let rows: Vec<_> = slots.iter().map(|slot| SlotRow::new(slot, name(slot), end)).collect();
        output.write_report(|out| match self.output.format {
            ReportFormat::Json => rows.iter().try_for_each(|row| out.json_line(row)),
            ReportFormat::Text if rows.is_empty() => writeln!(out, "no replication slots"),
            ReportFormat::Text => {
                text::write_table(out, &HEADINGS, rows.iter().map(SlotRow::cells))
            }
        })?;
        Ok(status)
    }
}

fn end_of_wal(directory: &DataDirectory, console: &Console) -> Lsn {
    let checkpoint = directory.control().checkpoint;
    let scan_tail = || -> Result<Lsn, Error> {
        let archive = Archive::open(&[directory.wal_path()], &SourceOptions { mmap: false })?;
        let (wal, options) = (archive.follow(None)?, ScanOptions::default());
        let go_on = |_| ControlFlow::Continue(());
        Ok(wal::scan(&wal, checkpoint..Lsn::MAX, &options, &CheckOnly, go_on)?.lsn)
    };
    if directory.is_cleanly_stopped() {
        return checkpoint;
    }
    scan_tail().unwrap_or_else(|error| {
        console.warn(format!("retained WAL is counted only up to the last checkpoint: {error}"));
        checkpoint
    })
}

const HEADINGS: [&str; 8] = [
    "slot",
    "plugin",
    "database",
    "restart_lsn",
    "confirmed_flush",
    ">catalog_xmin",
    ">retained",
    "state",
];

impl<'a> SlotRow<'a> {
    fn new(slot: &'a Slot, database: Option<&'a str>, end: Lsn) -> Self {
        let held_from = slot.restart_lsn.filter(|_| slot.is_valid());
        Self {
            slot_name: &slot.name,
            slot_type: if slot.database.is_some() { "logical" } else { "physical" },
            plugin: slot.database.map(|_| slot.plugin.as_str()),
            datoid: slot.database,
            database,
            temporary: !slot.is_persistent,
            xmin: slot.xmin,
            catalog_xmin: slot.catalog_xmin,
            restart_lsn: slot.restart_lsn,
            confirmed_flush_lsn: slot.confirmed_flush,
            retained_bytes: held_from.map(|restart| end.bytes_since(restart)),
            invalidation_reason: slot.invalidation,
            two_phase: slot.two_phase,
            failover: slot.failover,
            synced: slot.synced,
        }
    }

    fn cells(&self) -> Vec<String> {
        fn cell(value: Option<impl ToString>) -> String {
            value.map_or_else(|| "-".to_owned(), |value| value.to_string())
        }
        vec![
            self.slot_name.to_owned(),
            self.plugin.unwrap_or("(physical)").to_owned(),
            self.database.map_or_else(|| cell(self.datoid), str::to_owned),
            cell(self.restart_lsn),
            cell(self.confirmed_flush_lsn),
            cell(self.catalog_xmin),
            cell(self.retained_bytes.map(text::size)),
            self.state(),
        ]
    }

    fn state(&self) -> String {
        let mut state = match (self.invalidation_reason, self.restart_lsn) {
            (Some(reason), _) => format!("invalid: {reason}"),
            (None, Some(_)) => "valid".to_owned(),
            (None, None) => "unused".to_owned(),
        };
        let flags = [self.temporary, self.two_phase, self.failover, self.synced];
        for (is_set, label) in
            flags.into_iter().zip(["temporary", "two-phase", "failover", "synced"])
        {
            if is_set {
                state = format!("{state}, {label}");
            }
        }
        state
    }
}
