//! The output formats.
//!
//! A format has two halves. Its [`Encoder`](traits::Encoder) runs in the workers and turns each
//! change into bytes, before anyone knows whether it will commit. Its
//! [`TransactionSink`](traits::TransactionSink) runs in the ordered stage, is given those bytes for
//! each committed transaction, and adds what only the commit tells.
//!
//! # Adding a format
//!
//! 1. Give it a file here; `json.rs` is the shortest example. Implement `Encoder`, whose `rows_of`
//!    renders a table's names once and returns the [`RowEncoder`](traits::RowEncoder) for its rows.
//! 2. Implement `TransactionSink`. A text format writes to [`LineWriter`](lines::LineWriter).
//! 3. If the format cannot give a change exactly, add a warning to its entries. Exit status 3 and
//!    `--strict` follow from that.
//! 4. Add a variant to `session::ChangeFormat`, and one to `--format` in `cli/changes.rs`.

pub(super) mod entry;
pub(super) mod json;
pub(super) mod lines;
pub(super) mod pgoutput;
pub(super) mod plugin;
pub(super) mod sql;
pub(super) mod test_decoding;
mod text;
pub(super) mod traits;
pub(super) mod undo;
