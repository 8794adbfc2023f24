//! What a plan is made from.

use super::subscriber_ddl::DdlStatement;
use crate::cluster::{DataDirectory, Slot, SlotName};
use crate::pg::{Lsn, Oid};
use crate::rewind::command::GivenInputs;
use crate::rewind::request::Rules;

/// What was asked, and what judging it found.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts<'a> {
    pub(crate) target: Lsn,
    /// `None` if no restart point was found.
    pub(crate) restart_lsn: Option<Lsn>,
    pub(crate) end_lsn: Lsn,
    pub(crate) rules: Rules,
    /// `None` unless the verdict is about exactly one database.
    pub(crate) database: Option<Oid>,
    pub(crate) database_name: Option<&'a str>,
    /// The chosen tables, each as `--table` takes it. Empty if all are.
    pub(crate) tables: &'a [String],
    /// The chosen publications, each as `--publication` takes it.
    pub(crate) publications: &'a [String],
    /// The files that `pg_wal` must hold, from the restart point to the end.
    pub(crate) required_segments: &'a [String],
    pub(crate) inputs: GivenInputs<'a>,
    pub(crate) directory: Option<&'a DataDirectory>,
    /// A slot that can be copied and advanced to the target.
    pub(crate) source_slot: Option<&'a Slot>,
    pub(crate) is_write_safe: bool,
    /// Whether every doubt about writing a slot is that a running server may prune a row.
    pub(crate) can_stopping_settle_it: bool,
    pub(crate) subscriber_ddl: &'a [DdlStatement],
    /// The name and plugin of the consumer's slot, where the user has said.
    pub(crate) slot: Option<&'a SlotName>,
    pub(crate) plugin: Option<&'a str>,
}
