//! What the user asks to have judged.

use std::num::NonZeroU64;

use super::command::GivenInputs;
use super::route::RouteChoice;
use crate::catalog::{Base, Choice};
use crate::cluster::{DataDirectory, SlotName};
use crate::pg::{Lsn, Timestamp, Xid};
use crate::source::{Archive, Wal};
use crate::wal::ScanOptions;

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) archive: &'a Archive,
    pub(crate) wal: &'a Wal,
    pub(crate) base: Base<'a>,
    pub(crate) choice: &'a Choice,
    pub(crate) target: Target,
    pub(crate) rules: Rules,
    pub(crate) route: RouteChoice,
    pub(crate) max_segments: Option<NonZeroU64>,
    pub(crate) options: &'a ScanOptions,
    /// For the plan's commands: where the user said the WAL is, and what the new slot is to be.
    pub(crate) inputs: GivenInputs<'a>,
    pub(crate) slot: Option<&'a SlotName>,
    pub(crate) plugin: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// Only pgoutput knows publications, so choosing one says which plugin the slot has, unless
    /// another is named.
    pub(crate) fn is_for_pgoutput_only(&self) -> bool {
        !self.choice.publications.is_empty()
            && self.plugin.is_none_or(|plugin| plugin == "pgoutput")
    }

    pub(super) fn directory(&self) -> Option<&'a DataDirectory> {
        match self.base {
            Base::Directory(directory) => Some(directory),
            Base::None | Base::File(_) => None,
        }
    }
}

/// The point from which a slot is to deliver commits again.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Lsn(Lsn),
    /// The first commit at or after this time.
    Time(Timestamp),
    /// The commit of this transaction or subtransaction.
    Xid(Xid),
}

/// Whose rules decide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rules {
    /// What stock PostgreSQL needs in order to decode old WAL.
    #[default]
    Stock,
    /// The published rules of Pangolin, a PostgreSQL fork whose `psql_logical_slot_rewind` decodes
    /// with a newer catalog snapshot. Findings about old catalog rows are only warnings.
    Pangolin,
}
