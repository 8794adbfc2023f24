//! How a command ends.

/// Why a command could not run. Each layer's error already names the cause and the remedy, and
/// all that is left to do here is to print it.
pub(super) type Error = Box<dyn std::error::Error + Send + Sync>;

/// How a command ended, as its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    /// Safe, whole, or done.
    Yes = 0,
    /// Unsafe, or damage or a gap was found.
    No = 1,
    CouldNotRun = 2,
    /// The evidence proves neither answer, or the output is incomplete.
    Unknown = 3,
}
