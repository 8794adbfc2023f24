//! `walscan find-restart`: can a slot be rewound to here, from where, and how?

mod findings;
pub(super) mod text;

use std::num::NonZeroU64;

use clap::{Args, ValueEnum};

use super::args::{
    CatalogArgs, OutputArgs, ReportFormat, SourceArgs, TableArgs, TimeArg, parse_xid,
};
use super::console::Console;
use super::status::{Error, Status};
use crate::cluster::SlotName;
use crate::pg::{Lsn, Xid};
use crate::rewind::{self, GivenInputs, Request, Route, RouteChoice, Rules, Target, Verdict};

const AFTER_HELP: &str = "\
Examples:
  # What is the best way back to this LSN, with orders replicated?
  walscan find-restart --route any --lsn 8/B0814AC0 --table public.orders /var/lib/postgresql/data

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

/// Say whether a consumer can be rewound to a position, by which route, and how
///
/// Safe means that the consumer gets exactly what a slot that had always been there would give it.
/// What cannot be proved is reported as unknown, with the input that would settle it.
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct FindRestart {
    #[command(flatten)]
    target: TargetArgs,

    /// The way back that the verdict and the exit status speak of. The report judges all three
    #[arg(long, value_enum, default_value_t = RouteArg::WriteSlot)]
    route: RouteArg,

    /// The slot that the plan gives the consumer. Replay can use one that exists [default: rewound]
    #[arg(long, value_name = "NAME")]
    slot: Option<SlotName>,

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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RouteArg {
    /// Write a slot at the target into the stopped server
    WriteSlot,
    /// Copy a slot that never passed the target
    CopySlot,
    /// Let walscan replay decode the lost range for the consumer
    Replay,
    /// The best of the three
    Any,
}

impl From<RouteArg> for RouteChoice {
    fn from(route: RouteArg) -> Self {
        match route {
            RouteArg::WriteSlot => Self::Only(Route::WriteSlot),
            RouteArg::CopySlot => Self::Only(Route::CopySlot),
            RouteArg::Replay => Self::Only(Route::Replay),
            RouteArg::Any => Self::Any,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum RulesArg {
    /// What stock PostgreSQL needs in order to decode old WAL
    Stock,
    /// Those of Pangolin, a PostgreSQL fork that can rewind a slot: old catalog rows only warn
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
        let (archive, wal) =
            self.source.open_near(self.target.lsn, Some(&self.catalog), console)?;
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
            route: self.route.into(),
            inputs: GivenInputs {
                paths: &self.source.paths,
                restore: archive.restore(),
                catalog: self.catalog.as_option(),
                timeline: self.source.timeline,
            },
            slot: self.slot.as_ref(),
            plugin: None,
        };
        let mut report = rewind::judge(&request)?;
        report.notes.extend(time.as_ref().and_then(TimeArg::note).map(str::to_owned));
        output.write_report(|out| match self.output.format {
            ReportFormat::Json => out.json_document(&report),
            ReportFormat::Text => {
                text::write_verdict(out, &report)?;
                text::write_next_steps(out, &report, self.route != RouteArg::WriteSlot)
            }
        })?;
        Ok(report.verdict.into())
    }
}
