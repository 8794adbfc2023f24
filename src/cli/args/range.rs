//! Which stretch of the WAL a command covers.

use std::ops::Range;

use clap::Args;

use super::TimeArg;
use crate::cli::{Console, Error};
use crate::inspect::first_completion_at;
use crate::pg::{Lsn, Timestamp};
use crate::source::Wal;
use crate::wal::ScanOptions;

#[derive(Args)]
#[command(next_help_heading = "Range")]
pub(in crate::cli) struct RangeArgs {
    /// Begin at this position: 8/B0814AC0, or a decimal integer
    #[arg(short, long, value_name = "LSN")]
    pub(in crate::cli) start: Option<Lsn>,

    /// Stop before this position
    #[arg(short, long, value_name = "LSN")]
    end: Option<Lsn>,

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
        let [since, until] =
            [&self.since, &self.until].map(|time| time.as_ref().map(|time| time.resolve(console)));
        if let Some((since, until)) = since.zip(until).filter(|(since, until)| until < since) {
            return Err(format!("--until {until} is before --since {since}; swap them").into());
        }
        if let Some((start, end)) = self.start.zip(self.end).filter(|(start, end)| end < start) {
            return Err(format!("--end {end} is before --start {start}; swap them").into());
        }
        let start = match since {
            Some(time) => first_completion_at(wal, time, options)?.ok_or_else(|| {
                format!("the WAL given has no commit at or after {time}; add newer WAL as a PATH")
            })?,
            None => self.start.unwrap_or(Lsn::MIN),
        };
        let end = match until {
            Some(time) => first_completion_at(wal, Timestamp(time.0 + 1), options)?,
            None => self.end,
        };
        Ok(start..end.unwrap_or(Lsn::MAX).max(start))
    }
}
