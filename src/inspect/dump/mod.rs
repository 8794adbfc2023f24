//! Printing records, once or as they are written.

mod detail;
mod lines;
mod printer;
mod value;

#[cfg(any(test, fuzzing))]
pub(crate) use lines::LineFormatter;
pub(crate) use lines::LineStyle;
pub(crate) use printer::{DumpEvent, RecordPrinter};
