//! Publications with row filters, and what a pgoutput slot sends of them.

mod random;
mod stream;

pub use random::publish_random;
pub use stream::{Subscriber, rows_of};

use super::Server;

/// The lists of publications to try after [`run_cases`].
pub const CHOICES: [&str; 14] = [
    "keyed",
    "toasted",
    "altered",
    "by_root",
    "by_leaf",
    "root_and_leaf",
    "by_middle",
    "by_leaf,by_middle",
    "by_middle,by_root,by_leaf",
    "low,high_inserts",
    "low,high_inserts,all_deletes",
    "low,everything",
    "schema_too",
    "narrow",
];

/// Makes a history with each of pgoutput's rules for filters. A blank line ends a transaction.
pub fn run_cases(server: &Server) {
    server.each(&include_str!("cases.sql").split("\n\n").collect::<Vec<_>>());
}
