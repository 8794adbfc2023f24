//! What the tests, the fixture maker and the benchmarks share: scratch PostgreSQL servers, the
//! walscan binary and the committed fixtures.
//!
//! Everything here panics on failure, with the cause, because its callers are tests.

mod consumer;
mod files;
mod fixture;
mod install;
mod mangle;
mod object_store;
mod proxy;
mod relay;
mod report;
pub mod row_filters;
mod server;
mod session;
mod types;
pub mod waldump;
mod walscan;
mod witness;
mod workload;

pub use consumer::{Consumer, Received, XLogData};
pub use files::{copy_tree, files_in, scratch_dir, stdout_of};
pub use fixture::{Fixture, fixtures_dir};
pub use install::Install;
pub use mangle::{mangle, seeds};
pub use object_store::ObjectStore;
pub use proxy::{Fault, Proxy, Request};
pub use relay::Relay;
pub use report::{Finding, Report, RouteVerdict, Severity, Verdict};
pub use server::{Server, wait_for};
pub use session::{Rows, Session, SqlError};
pub use types::{CREATE_OPAQUE_TYPE, TypeTables};
pub use walscan::{Outcome, Walscan, pasted, walscan};
pub use witness::{Witness, assert_same_text};
pub use workload::{CREATE_TYPES, Mix, Sample, TYPES, Workload};

/// The major versions of PostgreSQL that walscan reads.
pub const MAJORS: [u8; 6] = [13, 14, 15, 16, 17, 18];

/// The majors to test: all of them, unless `WALSCAN_MAJORS` has a list such as `13,18`.
pub fn majors() -> Vec<u8> {
    let Ok(list) = std::env::var("WALSCAN_MAJORS") else { return MAJORS.to_vec() };
    list.split(',')
        .map(|major| major.parse().expect("WALSCAN_MAJORS is a list like 13,18"))
        .collect()
}

/// Runs `test` for each of [`majors`], on a thread whose name puts the major in a panic's message.
/// One major's failure does not hide the others'.
pub fn for_each_major(test: impl Fn(u8) + Sync) {
    let fails = |&major: &u8| {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name(format!("PostgreSQL {major}"));
            thread.spawn_scoped(scope, || test(major)).unwrap().join().is_err()
        })
    };
    let failed: Vec<u8> = majors().into_iter().filter(fails).collect();
    assert!(failed.is_empty(), "failed on PostgreSQL {failed:?}");
}

/// As [`for_each_major`] for only the first and the last of [`majors`], where those between add nothing.
pub fn for_oldest_and_newest(test: impl Fn(u8) + Sync) {
    let all = majors();
    for_each_major(|major| {
        if [all.first(), all.last()].contains(&Some(&major)) {
            test(major);
        }
    });
}
