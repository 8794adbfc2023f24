//! Changes, tables and transactions: PostgreSQL's facts, with no output format in them.

pub(super) mod change;
pub(super) mod charset;
pub(super) mod operation;
pub(super) mod row;
pub(super) mod table;
pub(super) mod transaction;
