//! Which stretch of the WAL a command covers.

use std::ops::Range;

use clap::Args;

use super::time::TimeArg;
use crate::cli::console::Console;
use crate::cli::status::Error;
use crate::inspect::times::Crossing;
use crate::pg::{Lsn, Timestamp};
use crate::source::Wal;
use crate::wal::{LONGEST_PAGE_HEADER, ScanOptions};
use crate::xact::{FirstCommit, first_commit_since};

#[derive(Args)]
#[command(next_help_heading = "Range")]
pub(in crate::cli) struct RangeArgs {
    /// Begin at this position: 8/B0814AC0, or a decimal integer
    #[arg(short, long, value_name = "LSN")]
    pub(in crate::cli) start: Option<Lsn>,

    /// Stop before this position
    #[arg(short, long, value_name = "LSN")]
    pub(in crate::cli) end: Option<Lsn>,

    /// Begin at the first commit at or after this time, such as '2026-03-02 15:23:04+01'
    #[arg(long, value_name = "TIME", conflicts_with = "start")]
    since: Option<TimeArg>,

    /// Stop before the first commit after this time
    #[arg(long, value_name = "TIME", conflicts_with = "end")]
    until: Option<TimeArg>,
}

impl RangeArgs {
    /// Turns times into positions. A side that was not given is [`Lsn::MIN`] or [`Lsn::MAX`].
    pub(in crate::cli) fn resolve(
        &self,
        wal: &Wal,
        options: &ScanOptions,
        console: &Console,
    ) -> Result<Range<Lsn>, Error> {
        let [since, until] = self.times(console)?;
        let start = match since {
            Some(time) => match first_commit_since(wal, time, options)? {
                FirstCommit::At(lsn) | FirstCommit::MayBeInBreak(lsn) => lsn,
                FirstCommit::MayPrecedeTheWal { found } => {
                    console.note(begins_after(time));
                    found
                }
                FirstCommit::None { .. } => {
                    let cause = format!("the WAL given has no commit at or after {time}");
                    return Err(format!("{cause}; add newer WAL as a PATH").into());
                }
            },
            None => self.start.unwrap_or(Lsn::MIN),
        };
        self.range_from(start, until, wal, options)
    }

    /// For a command that must miss no record: `--since` takes in all that may have been written
    /// from then on, though it commits later or never.
    pub(in crate::cli) fn resolve_writes(
        &self,
        wal: impl FnOnce() -> Result<Wal, Error>,
        options: &ScanOptions,
        console: &Console,
    ) -> Result<Range<Lsn>, Error> {
        let [since, until] = self.times(console)?;
        let start = self.start.unwrap_or(Lsn::MIN);
        if since.or(until).is_none() {
            return Ok(start..self.end.unwrap_or(Lsn::MAX));
        }
        let wal = wal()?;
        let crossing = since.map(|time| Crossing::find(&wal, time, options)).transpose()?;
        if let Some(time) = since.filter(|_| crossing.is_some_and(|it| it.before.is_none())) {
            console.note(begins_after(time));
        }
        self.range_from(crossing.and_then(|it| it.before).unwrap_or(start), until, &wal, options)
    }

    /// `--since` and `--until`, once both pairs are known to be in order.
    fn times(&self, console: &Console) -> Result<[Option<Timestamp>; 2], Error> {
        let [since, until] =
            [&self.since, &self.until].map(|time| time.as_ref().map(|time| time.resolve(console)));
        if let Some((since, until)) = since.zip(until).filter(|(since, until)| until < since) {
            return Err(format!("--until {until} is before --since {since}; swap them").into());
        }
        if let Some((start, end)) = self.start.zip(self.end).filter(|(start, end)| end < start) {
            return Err(format!("--end {end} is before --start {start}; swap them").into());
        }
        Ok([since, until])
    }

    fn range_from(
        &self,
        start: Lsn,
        until: Option<Timestamp>,
        wal: &Wal,
        options: &ScanOptions,
    ) -> Result<Range<Lsn>, Error> {
        let end = match until {
            Some(time) => match first_commit_since(wal, Timestamp(time.0 + 1), options)? {
                FirstCommit::At(lsn) | FirstCommit::MayPrecedeTheWal { found: lsn } => Some(lsn),
                // The range takes in the start of the break, so that it is reported.
                FirstCommit::MayBeInBreak(start) => Some(start + LONGEST_PAGE_HEADER + 1),
                FirstCommit::None { .. } => None,
            },
            None => self.end,
        };
        Ok(start..end.unwrap_or(Lsn::MAX).max(start))
    }
}

fn begins_after(time: Timestamp) -> String {
    format!("the WAL given begins after {time}; for earlier commits, add older WAL as a PATH")
}
