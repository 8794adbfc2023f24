//! Buffers that go round between the workers and the ordered stage.

use std::sync::{Mutex, PoisonError};

/// A batch's large buffers, once the ordered stage has finished with them. Fresh ones would cost a
/// page fault every few records. No more are ever kept than have been in flight at once.
pub(crate) struct Spares<T>(Mutex<Vec<Vec<T>>>);

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Spares<T> {
    /// An empty buffer. It is emptied here, so that dropping its items is a worker's job.
    pub(crate) fn take(&self) -> Vec<T> {
        let spare = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut buffer = spare.unwrap_or_default();
        buffer.clear();
        buffer
    }

    pub(crate) fn give_back(&self, buffer: Vec<T>) {
        if buffer.capacity() > 0 {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(buffer);
        }
    }
}
