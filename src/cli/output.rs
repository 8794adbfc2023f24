//! Where a command's results go: stdout, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::atomic_file::{AtomicFile, OutputKind};
use super::console::{Console, Palette};
use super::status::Error;

const BUFFER_LEN: usize = 64 << 10;

enum OutputTarget<'a> {
    Stdout(&'a Console),
    File(AtomicFile),
    /// A device or a named pipe, which cannot be replaced.
    Special(File),
}

impl Write for OutputTarget<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout(console) => console.write(bytes),
            Self::File(file) => file.file().write(bytes),
            Self::Special(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stdout(console) => console.flush(),
            Self::File(_) | Self::Special(_) => Ok(()),
        }
    }
}

/// A buffered writer for results. A file is put in place only by [`Output::finish`].
///
/// It remembers a failed write, so `finish` can tell a reader who has left from a full disk.
pub(super) struct Output<'a> {
    writer: BufWriter<OutputTarget<'a>>,
    name: String,
    failure: Option<io::Error>,
}

impl<'a> Output<'a> {
    fn new(sink: OutputTarget<'a>, name: String) -> Self {
        Self { writer: BufWriter::with_capacity(BUFFER_LEN, sink), name, failure: None }
    }

    pub(super) fn stdout(console: &'a Console) -> Self {
        Self::new(OutputTarget::Stdout(console), "the output".to_owned())
    }

    pub(super) fn file(path: &Path, kind: OutputKind) -> Result<Self, Error> {
        let name = path.display().to_string();
        let cannot_write = |error| format!("cannot write {name}: {error}; choose another place");
        let sink = if is_special(path) {
            OutputTarget::Special(File::options().append(true).open(path).map_err(cannot_write)?)
        } else {
            let path = resolve(path).map_err(cannot_write)?;
            if let Some(cluster) = path.ancestors().find(|dir| is_data_directory(dir)) {
                let cause = format!("it is inside the data directory {}", cluster.display());
                return Err(cannot_write(io::Error::other(cause)).into());
            }
            OutputTarget::File(AtomicFile::create(path, kind).map_err(cannot_write)?)
        };
        Ok(Self::new(sink, name))
    }

    pub(super) fn palette(&self) -> Palette {
        match self.writer.get_ref() {
            OutputTarget::Stdout(console) => console.stdout_palette(),
            OutputTarget::File(_) | OutputTarget::Special(_) => Palette::default(),
        }
    }

    pub(super) fn is_terminal(&self) -> bool {
        matches!(self.writer.get_ref(), OutputTarget::Stdout(console) if console.stdout_is_terminal())
    }

    /// Writes part of a stream. It breaks when nothing more can be written; `finish` says why.
    pub(super) fn send(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        if self.write_all(bytes).is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    /// Writes one line of JSON Lines.
    pub(super) fn json_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write_all(&super::text::escape_json_controls(serde_json::to_string(value)?))?;
        self.write_all(b"\n")
    }

    /// Writes one indented JSON document.
    pub(super) fn json_document(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write_all(&super::text::escape_json_controls(serde_json::to_string_pretty(value)?))?;
        self.write_all(b"\n")
    }

    /// Writes a whole report and finishes. A closed pipe is no error, so a verdict keeps its status.
    pub(super) fn write_report(
        mut self,
        write: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> Result<(), Error> {
        if let Err(error) = write(&mut self) {
            self.failure.get_or_insert(error);
        }
        self.finish()
    }

    /// Flushes, and puts a file in place. A closed pipe is no error.
    pub(super) fn finish(mut self) -> Result<(), Error> {
        let flushed = self.failure.take().map_or_else(|| self.writer.flush(), Err);
        let finished = flushed.and_then(|()| match self.writer.into_parts().0 {
            OutputTarget::File(file) => file.commit(),
            OutputTarget::Stdout(_) | OutputTarget::Special(_) => Ok(()),
        });
        match finished {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(format!("cannot write {}: {error}", self.name).into())
            }
            _ => Ok(()),
        }
    }

    fn remember(&mut self, error: io::Error) -> io::Error {
        let named = io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name));
        if error.kind() != io::ErrorKind::Interrupted {
            self.failure.get_or_insert(error);
        }
        named
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.remember(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.remember(error))
    }
}

/// `/dev/stdout` counts even when it leads to a regular file.
fn is_special(path: &Path) -> bool {
    let descriptor_folders = ["/dev", "/dev/fd", "/proc/self/fd"].map(Path::new);
    path.parent().is_some_and(|parent| descriptor_folders.contains(&parent))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// The absolute path, so that a link's target is replaced and not the link.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|error| {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}

fn is_data_directory(folder: &Path) -> bool {
    folder.join("PG_VERSION").exists() && folder.join("global/pg_control").exists()
}
