//! What fills the WAL: records and bytes by type, by relation and over time.

mod counter;
mod group;
mod rate;
mod totals;

pub(crate) use counter::{StatsQuery, time_written};
pub(crate) use group::{Group, GroupTotals, Grouper, Grouping};
pub(crate) use totals::RecordTotals;
