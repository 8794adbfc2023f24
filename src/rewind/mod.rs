//! Judging a rewind, and planning it.
//!
//! # An example
//!
//! A consumer has lost all that committed from LSN 50 on, and asks for a slot there:
//!
//! ```text
//! 10  running-xacts: none
//! 20  xid 7 inserts into orders
//! 30  running-xacts: 7
//! 40  xid 8 inserts into orders
//! 50  xid 8 commits                  <- the target
//! 60  xid 7 commits
//! 70  xid 9 grants on orders, and commits
//! 80  vacuum prunes pg_class
//! ```
//!
//! 1. [`evidence`] searches backwards for a **restart point**. By the model in [`snapshot_builder`], a
//!    slot that restarts at 30 waits for xid 7 to end, and skips both commits. From 10 it does not.
//! 2. One scan from 10 to the end builds the catalog history and sums up the **deliveries**, the
//!    changes that the slot would send. Xid 7 is sent whole, so the **window** starts at 20.
//! 3. The [`rules`] turn that evidence into **findings**. To decode the inserts the server needs the
//!    pg_class row of `orders` as it was. The GRANT replaced it and the vacuum removed it, so the
//!    finding is `catalog-removed`, a blocker, and the verdict is unsafe.
//! 4. Each finding says which targets are [`cleared`] of it, here those after 60. [`judge()`] tries
//!    the first of them, and the [`report`] gives it as the earliest safe target, with a [`plan`].

mod cleared;
mod command;
mod error;
mod evidence;
mod finding;
mod judge;
pub(crate) mod new_slot;
pub(crate) mod objections;
pub(crate) mod plan;
mod report;
mod request;
pub(crate) mod restore;
mod route;
mod routes;
mod rules;
mod snapshot_builder;
mod tables;

pub(crate) use cleared::Cleared;
pub(crate) use command::{GivenInputs, ShellCommand};
pub(crate) use error::Error;
pub use finding::{Finding, Severity, Verdict};
pub(crate) use judge::judge;
pub use report::Report;
pub use request::Rules;
pub(crate) use request::{Request, Target};
pub use route::Route;
pub(crate) use route::RouteChoice;
pub(crate) use routes::RouteVerdict;
pub(crate) use tables::ReportedTable;
