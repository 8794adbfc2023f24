//! Which records' rows are output.

use super::tables::{EncodedTable, TableCache};
use super::tuple::ChangePrinter;
use crate::catalog::Moment;
use crate::changes::filter::Filter;
use crate::changes::model::change::Change;
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::table::Table;
use crate::changes::schema::lookup::Schemas;
use crate::pg::Xid;
use crate::pg::bit_set::BitSet;
use crate::wal::Record;

pub(crate) struct Chooser<'a> {
    pub(crate) filter: &'a Filter,
    /// If the filter names transactions, their ids and those of their subtransactions.
    pub(crate) xids: Option<&'a BitSet>,
    pub(crate) schemas: &'a Schemas<'a>,
    pub(crate) tables: TableCache<'a>,
    pub(crate) printer: ChangePrinter<'a>,
}

impl Chooser<'_> {
    #[inline]
    pub(crate) fn has_origin(&self, record: &Record<'_>) -> bool {
        !self.filter.only_local || record.origin().is_none()
    }

    #[inline]
    pub(crate) fn has_xid(&self, xid: Xid) -> bool {
        self.xids.is_none_or(|xids| xids.contains(xid.0))
    }

    #[inline]
    pub(crate) fn admits(&self, record: &Record<'_>) -> bool {
        self.has_origin(record) && self.has_xid(record.xid())
    }

    #[inline]
    pub(crate) fn reads(&self, target: &EncodedTable, operation: ChangeKind) -> bool {
        target.reads(operation)
            && (self.filter.operations.has(operation)
                || self.printer.wanted.may_become(&target.table, operation))
    }

    /// False if the change fails the user's conditions whatever its TOASTed values are.
    #[inline]
    pub(crate) fn may_match(&self, table: &Table, change: Change<'_>, at: Moment) -> bool {
        self.printer.matches(table, change, at, None) != Some(false)
    }
}
