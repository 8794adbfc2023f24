//! Groups of arguments that several commands flatten into their own.

mod output;
mod source;
mod tables;
mod tables_file;
mod time;

pub(super) use output::{Destination, Format, OutputArgs};
pub(super) use source::SourceArgs;
pub(super) use tables::{CatalogArgs, TableArgs};
pub(super) use time::TimeArg;
