//! What a rewound slot would deliver, summed up in the scan that builds the catalog history.
//!
//! Changes are totalled by relation and by period, in which no DDL concerns that relation.
//! That is all that the rules need to know of them, and it does not grow with the length of the WAL.

mod counter;
mod delivery;
mod ordered;
mod span;
mod sums;

pub(crate) use counter::ChangeCounter;
#[cfg(test)]
pub(crate) use delivery::Totals;
pub(crate) use delivery::{Counts, Delivered, Delivery, Subject};
#[cfg(test)]
pub(crate) use ordered::LevelPeriod;
pub(crate) use ordered::{DroppedOrigin, WalSummary};
