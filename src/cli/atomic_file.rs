//! A file written under a temporary name, which an error, Ctrl-C or SIGTERM removes.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::NamedTempFile;

/// What a file holds, which decides who may read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Contents {
    /// Positions, names and counts. The umask decides, or the file being replaced.
    Report,
    /// Users' values, for the owner alone.
    RowData,
}

/// The temporary files that exist now. `None` until signals are being watched.
static UNFINISHED: Mutex<Option<Vec<PathBuf>>> = Mutex::new(None);

fn unfinished() -> MutexGuard<'static, Option<Vec<PathBuf>>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// On a signal, removes the temporary files and then lets the signal do what it would have done.
fn watch_signals() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let watch = move || {
        for signal in &mut signals {
            let unfinished = unfinished();
            for path in unfinished.iter().flatten() {
                let _ = fs::remove_file(path);
            }
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().name("signals".to_owned()).spawn(watch).map(drop)
}

/// The list, with signals being watched. None is handled until it is released.
fn hold_unfinished() -> io::Result<MutexGuard<'static, Option<Vec<PathBuf>>>> {
    let mut unfinished = unfinished();
    if unfinished.is_none() {
        watch_signals()?;
        *unfinished = Some(Vec::new());
    }
    Ok(unfinished)
}

/// Holds back Ctrl-C and SIGTERM while it lives, for work that must undo itself in its own way.
pub(super) struct DeferredSignals {
    has_arrived: Arc<AtomicBool>,
    _held: MutexGuard<'static, Option<Vec<PathBuf>>>,
}

impl DeferredSignals {
    pub(super) fn begin() -> io::Result<Self> {
        let deferred = Self { has_arrived: Arc::default(), _held: hold_unfinished()? };
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&deferred.has_arrived))?;
        }
        Ok(deferred)
    }

    pub(super) fn has_arrived(&self) -> bool {
        self.has_arrived.load(Ordering::Relaxed)
    }
}

/// Keeps a path in [`UNFINISHED`].
struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(paths) = unfinished().as_mut() {
            paths.retain(|path| *path != self.0);
        }
    }
}

pub(super) struct AtomicFile {
    temporary: NamedTempFile,
    target: PathBuf,
    _registration: Registration,
}

impl AtomicFile {
    pub(super) fn create(target: PathBuf, contents: Contents) -> io::Result<Self> {
        let mode = match contents {
            Contents::Report => fs::metadata(&target).map_or(0o666, |old| old.permissions().mode()),
            Contents::RowData => 0o600,
        };
        // Held until the file is registered, so that no signal is handled in between.
        let mut unfinished = hold_unfinished()?;
        let paths = unfinished.get_or_insert_default();
        let temporary = tempfile::Builder::new()
            .prefix(".walscan-")
            .permissions(Permissions::from_mode(mode & 0o666))
            .tempfile_in(target.parent().unwrap_or(Path::new(".")))?;
        paths.push(temporary.path().to_owned());
        Ok(Self { _registration: Registration(temporary.path().to_owned()), temporary, target })
    }

    pub(super) fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub(super) fn commit(self) -> io::Result<()> {
        self.file().sync_all()?;
        self.temporary.persist(&self.target)?;
        Ok(())
    }
}
