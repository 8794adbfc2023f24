//! Putting back into `pg_wal` the files that a rewound slot will read, and then the slot.

use std::fmt::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use crate::cluster::{DataDirectory, DirectoryWriter, Slot, WriteError};
use crate::pg::Lsn;
use crate::source::{self, Archive, ReadError, Segment, SegmentName, SourceOptions, Wal};
use crate::wal::{self, CheckOnly, ScanOptions, Step};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "the server will read segment {0}, and there is no whole file of that name; \
         give an archive that has it to --restore-from"
    )]
    Missing(SegmentName),
    #[error("cannot restore {file}: {cause}")]
    Unreadable { file: String, cause: ReadError },
    #[error("the slot could not read its WAL from pg_wal, so nothing was changed: {0}")]
    NotWhole(String),
    #[error("interrupted; nothing was changed")]
    Interrupted,
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Source(#[from] source::Error),
    #[error(transparent)]
    Scan(#[from] wal::Error),
}

/// What `pg_wal` lacks between a restart point and the server's shutdown checkpoint.
pub(crate) struct Restoration<'a> {
    directory: &'a DataDirectory,
    restart: Lsn,
    files: Vec<(String, WalFile<'a>)>,
}

enum WalFile<'a> {
    Segment(&'a Segment),
    History(String),
}

/// A file that a restoration creates.
#[derive(Serialize)]
pub(crate) struct Addition {
    #[serde(serialize_with = "lossy")]
    pub(crate) path: PathBuf,
    /// The file that it is unpacked from, if any.
    pub(crate) source: Option<String>,
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl<'a> Restoration<'a> {
    /// `wal` is `pg_wal` merged with the archives, on the server's timeline.
    pub(crate) fn prepare(
        directory: &'a DataDirectory,
        wal: &'a Wal,
        restart: Lsn,
    ) -> Result<Self, Error> {
        let is_absent = |name: &str| !directory.wal_path().join(name).exists();
        let size = wal.identity().segment_size;
        let is_needed = |start: Lsn| start + size > restart;
        let mut bad_copies = wal.bad_copies().list().into_iter().filter(|copy| copy.is_in_pg_wal);
        if let Some(copy) = bad_copies.find(|copy| copy.segment_start.is_none_or(is_needed)) {
            return Err(Error::NotWhole(copy.to_string()));
        }
        let mut files = Vec::new();
        // Without it the server would look for the older segments under its own timeline's names.
        let history_name = format!("{:08X}.history", wal.timeline().0);
        if !wal.forks().is_empty() && is_absent(&history_name) {
            files.push((history_name, WalFile::History(history_text(wal))));
        }
        let starts = restart.round_down(size).0..=directory.control().checkpoint.0;
        for start in starts.step_by(size as usize).map(Lsn) {
            let name = wal.segment_name(start);
            if is_absent(&name.to_string()) {
                let found =
                    wal.segment_at(start).filter(|it| it.name() == name && !it.is_partial());
                files
                    .push((name.to_string(), WalFile::Segment(found.ok_or(Error::Missing(name))?)));
            }
        }
        directory.check_room_for_segments(files.len())?;
        Ok(Self { directory, restart, files })
    }

    pub(crate) fn segment_count(&self) -> usize {
        self.files.iter().filter(|(_, contents)| matches!(contents, WalFile::Segment(_))).count()
    }

    /// Every file that [`Self::carry_out`] leaves, in the order of writing.
    pub(crate) fn additions(&self, slot: &Slot) -> Result<Vec<Addition>, Error> {
        let mut additions = Vec::new();
        for (name, contents) in &self.files {
            let marker = self.directory.archived_marker(name)?;
            additions.extend(marker.map(|path| Addition { path, source: None }));
            let source = match contents {
                WalFile::Segment(segment) => Some(segment.location()),
                WalFile::History(_) => None,
            };
            additions.push(Addition { path: self.directory.wal_path().join(name), source });
        }
        additions.push(Addition { path: self.directory.slot_state_path(&slot.name), source: None });
        Ok(additions)
    }

    /// Writes the files, reads `pg_wal` alone as the server will, and then adds the slot.
    pub(crate) fn carry_out(
        &self,
        slot: &Slot,
        options: &ScanOptions,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<(), Error> {
        let mut writer = DirectoryWriter::lock(self.directory)?;
        let size = self.directory.control().segment_size;
        for (done, (name, contents)) in (1..).zip(&self.files) {
            writer.add_wal_file(name, |write| match contents {
                WalFile::Segment(segment) => copy(segment, size, write),
                WalFile::History(text) => Ok(write(text.as_bytes())?),
            })?;
            if is_interrupted() {
                return Err(Error::Interrupted);
            }
            if let Some(progress) = &options.progress {
                progress(done * size, self.files.len() as u64 * size);
            }
        }
        self.verify(options, is_interrupted)?;
        Ok(writer.add_slot(slot)?)
    }

    fn verify(
        &self,
        options: &ScanOptions,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<(), Error> {
        let control = self.directory.control();
        let archive = Archive::open(&[self.directory.wal_path()], &SourceOptions { mmap: false })?;
        let wal = archive.follow(Some(control.timeline))?;
        let mut failure = None;
        let range = self.restart..control.checkpoint + 1;
        let end = wal::scan(&wal, range, options, &CheckOnly, |step| {
            failure = match step {
                Step::Break(found) => Some(Error::NotWhole(found.to_string())),
                Step::Batch(()) => is_interrupted().then_some(Error::Interrupted),
            };
            if failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        failure.map_or(Ok(()), Err)?;
        if (end.first_record, end.last_record) != (Some(self.restart), Some(control.checkpoint)) {
            let (from, to) = (self.restart, control.checkpoint);
            return Err(Error::NotWhole(format!("its records do not run from {from} to {to}")));
        }
        Ok(())
    }
}

fn copy(
    segment: &Segment,
    size: u64,
    write: &mut dyn FnMut(&[u8]) -> Result<(), WriteError>,
) -> Result<(), Error> {
    let unreadable = |cause| Error::Unreadable { file: segment.location(), cause };
    let mut reader = segment.open(0..size).map_err(unreadable)?;
    let mut copied = 0;
    while reader.advance().map_err(unreadable)? {
        write(reader.chunk())?;
        copied += reader.chunk().len() as u64;
    }
    if copied == size { Ok(()) } else { Err(Error::Missing(segment.name())) }
}

/// The server reads only the first two columns.
fn history_text(wal: &Wal) -> String {
    wal.forks().iter().fold(String::new(), |mut text, fork| {
        let _ = writeln!(text, "{}\t{}\trestored by walscan", fork.parent, fork.lsn);
        text
    })
}
