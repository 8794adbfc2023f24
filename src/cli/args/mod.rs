//! Groups of arguments that several commands flatten into their own.

mod filter;
mod output;
mod range;
mod source;
mod tables;
mod tables_file;
mod time;

pub(super) use filter::{FilterArgs, parse_xid};
pub(super) use output::{Destination, Format, OutputArgs};
pub(super) use range::RangeArgs;
pub(super) use source::{ReadingArgs, SourceArgs};
pub(super) use tables::{CatalogArgs, Catalogs, NamingArgs, TableArgs};
pub(super) use time::TimeArg;
