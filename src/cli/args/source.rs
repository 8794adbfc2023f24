//! Which WAL to read, and with how many threads.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{RangedU64ValueParser, TypedValueParser};

use crate::cli::console::Console;
use crate::cli::status::Error;
use crate::pg::TimelineId;
use crate::source::{self, Archive, SourceOptions, Wal};
use crate::wal::ScanOptions;

/// Far above any gain, and below what an operating system refuses.
const MAX_JOBS: u64 = 1024;

#[derive(Args)]
pub(in crate::cli) struct SourceArgs {
    /// A data directory, a pg_wal, an archive, a tar file or segment files. Several are merged
    #[arg(value_name = "PATH", required = true)]
    pub(in crate::cli) paths: Vec<PathBuf>,

    /// Follow the history that leads to this timeline [default: the newest]
    #[arg(short, long, value_name = "N", help_heading = "Reading")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..).map(TimelineId))]
    pub(in crate::cli) timeline: Option<TimelineId>,

    #[command(flatten)]
    reading: ReadingArgs,
}

/// How to read, for a command that names its paths in its own way.
#[derive(Args)]
pub(in crate::cli) struct ReadingArgs {
    /// Read with this many threads [default: one per core]
    #[arg(short, long, value_name = "N", help_heading = "Reading")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_JOBS))]
    jobs: Option<usize>,

    /// Never map files into memory. Use it if they may be truncated while walscan runs
    #[arg(long, help_heading = "Reading")]
    no_mmap: bool,
}

impl SourceArgs {
    pub(in crate::cli) fn archive(&self, console: &Console) -> Result<Archive, Error> {
        self.reading.archive(&self.paths, console)
    }

    /// The files, and the path through their timelines that was asked for.
    pub(in crate::cli) fn open(&self, console: &Console) -> Result<(Archive, Wal), Error> {
        let archive = self.archive(console)?;
        let wal = match archive.follow(self.timeline) {
            Err(error @ source::Error::AmbiguousTimeline { .. }) => {
                return Err(format!("{error}\nchoose one with --timeline").into());
            }
            wal => wal?,
        };
        wal.notes().iter().for_each(|note| console.note(note));
        if wal.notes().len() > archive.notes().len() {
            console.note("--timeline chooses another timeline");
        }
        Ok((archive, wal))
    }

    pub(in crate::cli) fn scan_options(&self, console: &Console) -> ScanOptions {
        self.reading.scan_options(console)
    }
}

impl ReadingArgs {
    pub(in crate::cli) fn archive(
        &self,
        paths: &[PathBuf],
        console: &Console,
    ) -> Result<Archive, Error> {
        let archive = Archive::open(paths, &SourceOptions { mmap: !self.no_mmap })?;
        console.watch(archive.bad_copies());
        Ok(archive)
    }

    pub(in crate::cli) fn scan_options(&self, console: &Console) -> ScanOptions {
        let defaults = ScanOptions::default();
        let jobs = self.jobs.and_then(NonZeroUsize::new).unwrap_or(defaults.jobs);
        ScanOptions { jobs, progress: console.progress(), ..defaults }
    }
}
