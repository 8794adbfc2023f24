//! Holding signals back while files are put in order.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::{flag, low_level};

/// The signals that have handlers, which cannot be removed again.
static HANDLED: Mutex<Vec<c_int>> = Mutex::new(Vec::new());
/// While this is set, the handlers do what the signal would have done.
static IS_LET_THROUGH: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// The signal that is being held back, or 0.
static PENDING: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// A signal that arrives while this lives ends the process when it is dropped.
pub(super) struct DeferredSignals {
    handled: MutexGuard<'static, Vec<c_int>>,
}

impl DeferredSignals {
    /// For long work that undoes itself when it is interrupted. It leaves SIGHUP alone, since a
    /// handler would defeat `nohup`.
    pub(super) fn begin() -> io::Result<Self> {
        Self::of(&[SIGINT, SIGTERM])
    }

    /// For a command's last step, which is finished whatever arrives.
    pub(super) fn until_done() -> io::Result<Self> {
        Self::of(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM])
    }

    fn of(signals: &[c_int]) -> io::Result<Self> {
        let mut deferred = Self { handled: HANDLED.lock().unwrap_or_else(PoisonError::into_inner) };
        IS_LET_THROUGH.store(false, Ordering::SeqCst);
        for &signal in signals {
            if !deferred.handled.contains(&signal) {
                flag::register_usize(signal, Arc::clone(&PENDING), signal as usize)?;
                flag::register_conditional_default(signal, Arc::clone(&IS_LET_THROUGH))?;
                deferred.handled.push(signal);
            }
        }
        Ok(deferred)
    }

    pub(super) fn has_arrived(&self) -> bool {
        PENDING.load(Ordering::SeqCst) != 0
    }
}

impl Drop for DeferredSignals {
    fn drop(&mut self) {
        IS_LET_THROUGH.store(true, Ordering::SeqCst);
        if self.has_arrived() {
            let _ = low_level::emulate_default_handler(PENDING.load(Ordering::SeqCst) as c_int);
        }
    }
}
