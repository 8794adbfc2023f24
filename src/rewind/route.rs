//! The three ways to get a consumer back to a target.

use std::fmt;

use serde::{Serialize, Serializer};

/// A way back. By each, safe means that the consumer gets exactly what a slot that had always been
/// there would have given it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// Copy a slot that never passed the target. It needs no restart, and survives DDL and vacuum.
    CopySlot,
    /// Let `walscan replay` decode the lost range for the consumer. It needs the WAL and any slot
    /// at the present, but no restart, and survives DDL and vacuum.
    Replay,
    /// Write a slot at the target into the stopped server. It needs the WAL, and every old catalog
    /// row that decoding reads.
    #[default]
    WriteSlot,
}

/// Prints the word that `--route` takes.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::CopySlot => "copy-slot",
            Self::Replay => "replay",
            Self::WriteSlot => "write-slot",
        })
    }
}

impl Serialize for Route {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Which route the report's own verdict speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RouteChoice {
    Only(Route),
    /// The best of them.
    Any,
}
