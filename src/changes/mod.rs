//! Logical decoding with no server: the rows that committed transactions changed, in commit order.
//!
//! The catalog's history is built first. A second scan then shares it:
//!
//! ```text
//! workers         decode    finds each row's table as of the row's own LSN (schema), applies
//!                           its row_filter, prints its values (types), and encodes it (format)
//! ordered stage   reorder   keeps the encoded rows until their transaction ends,
//!                           and gives those that commit to the format's sink
//! ```
//!
//! What a record lacks of its row comes from [`old_rows`].
//! [`model`] is what passes between the stages, and knows no format. [`session`] drives the scan for
//! `walscan changes`, and [`stream`] for a replication consumer.
//! [`extract`] prints the rows of whole pages with the same `schema` and `types`.

mod conditions;
mod decode;
mod error;
pub(crate) mod extract;
mod filter;
mod format;
mod model;
mod named;
mod old_rows;
mod reorder;
mod report;
pub(crate) mod row_filter;
mod scans;
mod schema;
pub(crate) mod session;
pub(crate) mod stream;
mod types;

pub(crate) use conditions::{Condition, Conditions};
pub(crate) use filter::Filter;
pub(crate) use model::operation::ChangeKind;
pub(crate) use report::DecodeReport;
pub(crate) use schema::check::{Checker, Undecodable};
pub(crate) use types::OutputSettings;
#[cfg(any(test, fuzzing))]
pub(crate) use types::fuzz;
