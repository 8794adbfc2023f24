//! Groups of arguments that several commands flatten into their own.

mod age;
mod filter;
mod inputs;
mod output;
mod range;
mod source;
mod spill;
mod tables;
mod time;

pub(super) use age::parse_age;
pub(super) use filter::{FilterArgs, parse_xid};
pub(super) use inputs::given_inputs;
pub(super) use output::{Destination, OutputArgs, ReportFormat};
pub(super) use range::RangeArgs;
pub(super) use source::{ReadingArgs, SourceArgs};
pub(super) use spill::SpillArgs;
pub(super) use tables::{CatalogArgs, Catalogs, NamingArgs, ReadTableArgs, TableArgs};
pub(super) use time::TimeArg;
