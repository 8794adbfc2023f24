//! `walscan find-restart`: can a slot be rewound to here, from where, and how?

pub(super) mod text;

use std::num::NonZeroU64;

use clap::{Args, ValueEnum};

use super::args::{CatalogArgs, Format, OutputArgs, SourceArgs, TableArgs, TimeArg, parse_xid};
use super::{Console, Error, Status};
use crate::pg::{Lsn, Xid};
use crate::rewind::{self, Request, Rules, Target, Verdict};

const AFTER_HELP: &str = "\
Examples:
  # Can the slot go back to this LSN, with orders replicated?
  walscan find-restart --lsn 8/B0814AC0 --table public.orders /var/lib/postgresql/data/pg_wal

  # To a time, for a publication, with older WAL from the archive
  walscan find-restart --time '2026-03-02 15:23:04+00' --publication cdc \\
      /var/lib/postgresql/data /backups/wal

  # In a runbook: keep the report, and go on only if the rewind is safe
  walscan find-restart --lsn 37321001664 --format json --output verdict.json /var/lib/postgresql/data

Exit status:
  0  safe
  1  unsafe
  2  could not run
  3  unknown: the evidence proves neither answer";

/// Say whether a logical slot can be rewound to a position, from where, and how
///
/// Safe means that the rewound slot delivers exactly what a slot that had always been there would.
/// What cannot be proved is reported as unknown, with the input that would settle it.
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct FindRestart {
    #[command(flatten)]
    target: TargetArgs,

    /// Whose rules decide
    #[arg(long, value_enum, default_value_t = RulesArg::Stock)]
    rules: RulesArg,

    /// Search at most this many segments for a restart point, the target's included; 0 is no bound
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_segments: u64,

    #[command(flatten)]
    tables: TableArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct TargetArgs {
    /// Deliver again each commit from this position on: 8/B0814AC0, or a decimal integer
    #[arg(long, value_name = "LSN", help_heading = "Target")]
    lsn: Option<Lsn>,

    /// From the first commit at or after this time. One with no zone is in the local zone
    #[arg(long, value_name = "TIME", help_heading = "Target")]
    time: Option<TimeArg>,

    /// From the commit of this transaction
    #[arg(long, value_name = "XID", value_parser = parse_xid, help_heading = "Target")]
    xid: Option<Xid>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RulesArg {
    /// What stock PostgreSQL needs in order to decode old WAL
    Stock,
    /// The published rules of psql_logical_slot_rewind: old catalog rows give only warnings
    Pangolin,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Safe => Self::Yes,
            Verdict::Unsafe => Self::No,
            Verdict::Unknown => Self::Unknown,
        }
    }
}

impl FindRestart {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let output = self.output.open(console)?;
        let choice = self.tables.choice()?;
        let (archive, wal) = self.source.open(console)?;
        let catalogs = self.catalog.open(&archive, console)?;
        let TargetArgs { lsn, time, xid } = &self.target;
        let by_time = time.as_ref().map(|time| Target::Time(time.resolve(console)));
        let target = lsn.map(Target::Lsn).or(xid.map(Target::Xid)).or(by_time);
        let request = Request {
            archive: &archive,
            wal: &wal,
            base: catalogs.base(),
            choice: &choice,
            target: target.ok_or("give the target with --lsn, --time or --xid")?,
            rules: match self.rules {
                RulesArg::Stock => Rules::Stock,
                RulesArg::Pangolin => Rules::Pangolin,
            },
            max_segments: NonZeroU64::new(self.max_segments),
            options: &self.source.scan_options(console),
            paths: &self.source.paths,
            slot: None,
            plugin: None,
        };
        let mut report = rewind::judge(&request)?;
        report.notes.extend(time.as_ref().and_then(TimeArg::note).map(str::to_owned));
        output.write_report(|out| match self.output.format {
            Format::Json => out.json_document(&report),
            Format::Text => {
                text::write_verdict(out, &report)?;
                text::write_next_steps(out, &report, &self.changes_arguments(&request))
            }
        })?;
        Ok(report.verdict.into())
    }

    /// What `walscan changes` needs besides a range, so as to read the same tables from the same WAL.
    fn changes_arguments(&self, request: &Request<'_>) -> Vec<String> {
        let choice = request.choice;
        let publications =
            choice.publications.iter().map(|name| crate::pg::quote::identifier(name));
        let options = (choice.tables.iter().map(|table| ("--table", table.to_string())))
            .chain(publications.map(|name| ("--publication", name.into_owned())))
            .chain(choice.database.iter().map(|database| ("--database", database.to_string())))
            .chain(self.catalog.as_option().map(|(flag, path)| (flag, text::path_argument(path))))
            .chain(self.source.timeline.map(|timeline| ("--timeline", timeline.to_string())));
        let words = options.flat_map(|(flag, value)| match value.starts_with('-') {
            true => vec![format!("{flag}={value}")],
            false => vec![flag.to_owned(), value],
        });
        words.chain(request.paths.iter().map(|path| text::path_argument(path))).collect()
    }
}
