//! Groups of arguments that several commands flatten into their own.

mod filter;
mod output;
mod range;
mod source;
mod spill;
mod tables;
mod time;

pub(super) use filter::{FilterArgs, parse_xid};
pub(super) use output::{Destination, OutputArgs, ReportFormat};
pub(super) use range::RangeArgs;
pub(super) use source::{ReadingArgs, SourceArgs};
pub(super) use spill::SpillArgs;
pub(super) use tables::{CatalogArgs, Catalogs, NamingArgs, TableArgs};
pub(super) use time::TimeArg;
