//! Which WAL to read, and with how many threads.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::Args;
use clap::builder::{RangedU64ValueParser, TypedValueParser};

use super::spill::parse_size;
use super::tables::CatalogArgs;
use crate::catalog;
use crate::cli::console::Console;
use crate::cli::status::Error;
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, TimelineId};
use crate::source::{
    self, Archive, Cache, Clues, Restore, RestoreCommand, SegmentName, SourceOptions, Wal,
};
use crate::wal::ScanOptions;

/// Far above any gain, and below what an operating system refuses.
const MAX_JOBS: u64 = 1024;

#[derive(Args)]
pub(in crate::cli) struct SourceArgs {
    /// A data directory, a pg_wal, an archive, a tar file or segment files. Several are merged
    ///
    /// An s3://, gs:// or az:// URL names an archive or a tar file in an object store. Credentials
    /// come from the usual environment variables, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL.
    #[arg(value_name = "PATH", required_unless_present = "restore_command")]
    pub(in crate::cli) paths: Vec<PathBuf>,

    /// Follow the history that leads to this timeline [default: the newest]
    #[arg(short, long, value_name = "N", help_heading = "Reading")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..).map(TimelineId))]
    pub(in crate::cli) timeline: Option<TimelineId>,

    #[command(flatten)]
    reading: ReadingArgs,

    /// The restore command, with what the first opening has learnt of where its WAL is.
    #[arg(skip)]
    restore: OnceLock<Restore>,
}

/// How to read, for a command that names its paths in its own way.
#[derive(Args)]
pub(in crate::cli) struct ReadingArgs {
    /// Also fetch WAL with this shell command, as in 'pgbackrest --stanza=main archive-get %f %p'
    ///
    /// It means what restore_command does to the server: %f is a file's name, %p is where to put
    /// it, and a status of 1 to 125 says that there is no such file. Several run at once.
    // Not parsed by clap, whose error would repeat a password.
    #[arg(long, value_name = "COMMAND", help_heading = "Reading")]
    restore_command: Option<String>,

    /// Any segment that the restore command has, for when walscan finds none by itself
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    known_segment: Option<SegmentName>,

    /// Keep this much fetched or unpacked data in $TMPDIR [default: 4GB, or half the free space]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Reading")]
    cache_size: Option<usize>,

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
        self.archive_near(None, None, console)
    }

    fn archive_near(
        &self,
        lsn: Option<Lsn>,
        catalog: Option<&CatalogArgs>,
        console: &Console,
    ) -> Result<Archive, Error> {
        if let Some(known) = self.restore() {
            return self.reading.archive_with(&self.paths, Some(known), console);
        }
        // What is unpacked for the clues stays there for the command.
        let _cache = self.reading.cache();
        let restore = self.reading.restore([], || {
            let mut clues = catalog.map(clues_in).unwrap_or_default();
            clues.lsns.extend(lsn);
            clues.timelines.extend(self.timeline);
            clues
        })?;
        let archive = self.reading.archive_with(&self.paths, restore.as_ref(), console)?;
        if let Some(found) = archive.restore() {
            self.restore.get_or_init(|| found.clone());
        }
        Ok(archive)
    }

    /// The restore command, if there is one and the archive has been opened.
    pub(in crate::cli) fn restore(&self) -> Option<&Restore> {
        self.restore.get()
    }

    /// The files, and the path through their timelines that was asked for.
    pub(in crate::cli) fn open(&self, console: &Console) -> Result<(Archive, Wal), Error> {
        self.open_near(None, None, console)
    }

    /// The same, for a command whose other flags tell where a restore command may have WAL.
    pub(in crate::cli) fn open_near(
        &self,
        lsn: Option<Lsn>,
        catalog: Option<&CatalogArgs>,
        console: &Console,
    ) -> Result<(Archive, Wal), Error> {
        let archive = self.archive_near(lsn, catalog, console)?;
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

/// Where the catalog given stands. If it cannot be read, that is reported when it is wanted.
fn clues_in(catalog: &CatalogArgs) -> Clues {
    let directory = catalog.data_directory(None).and_then(|path| DataDirectory::open(path).ok());
    let file = catalog.catalog.as_deref().and_then(|path| catalog::file::read(path).ok());
    let of_directory = directory.map(|it| (it.replay_start(), Some(it.control().timeline)));
    let (lsn, timeline) = of_directory.or(file.map(|file| (file.lsn, file.timeline))).unzip();
    let (lsns, timelines) = (Vec::from_iter(lsn), Vec::from_iter(timeline.flatten()));
    Clues { segment: None, lsns, timelines }
}

impl ReadingArgs {
    fn cache(&self) -> Arc<Cache> {
        let cache = Cache::shared();
        self.cache_size.inspect(|&size| cache.set_limit(size as u64));
        cache
    }

    /// The restore command, which may also have been given as one of `others`.
    pub(in crate::cli) fn restore<'a>(
        &'a self,
        others: impl IntoIterator<Item = &'a str>,
        clues: impl FnOnce() -> Clues,
    ) -> Result<Option<Restore>, Error> {
        let mut commands = self.restore_command.as_deref().into_iter().chain(others);
        match (commands.next(), commands.next()) {
            (None, _) if self.known_segment.is_some() => {
                Err("--known-segment is of use only with --restore-command".into())
            }
            (None, _) => Ok(None),
            (Some(_), Some(_)) => Err("give one restore command; `A || B` tries two".into()),
            (Some(text), None) => {
                let command = RestoreCommand::parse(text)?;
                Ok(Some(Restore {
                    command,
                    clues: Clues { segment: self.known_segment, ..clues() },
                }))
            }
        }
    }

    pub(in crate::cli) fn archive_with(
        &self,
        paths: &[PathBuf],
        restore: Option<&Restore>,
        console: &Console,
    ) -> Result<Archive, Error> {
        let _cache = self.cache();
        let archive = Archive::open_with(paths, restore, &SourceOptions { mmap: !self.no_mmap })?;
        console.watch(archive.bad_copies());
        Ok(archive)
    }

    pub(in crate::cli) fn scan_options(&self, console: &Console) -> ScanOptions {
        let defaults = ScanOptions::default();
        let jobs = self.jobs.and_then(NonZeroUsize::new).unwrap_or(defaults.jobs);
        ScanOptions { jobs, progress: console.progress(), ..defaults }
    }
}
