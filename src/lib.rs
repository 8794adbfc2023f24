//! Offline PostgreSQL WAL forensics and logical slot rewind planning.
//!
//! walscan reads the WAL of PostgreSQL 13 to 18 from a data directory or an archive, with no server.
//! The library opens WAL ([`Wal`]), iterates over its records ([`Wal::records`]) and judges a rewind
//! ([`Rewind`]). Everything else is reached through the command line, which [`run`] embeds.
//!
//! ```
//! use walscan::{Rewind, Verdict, Wal};
//!
//! let wal = Wal::open(["fixtures/demo/pg_wal"])?;
//! let report = Rewind::to("8/B0814AC0".parse()?).table("public.orders").judge(&wal)?;
//! if report.verdict() != Verdict::Safe {
//!     for finding in report.findings() {
//!         eprintln!("{}: {}", finding.code(), finding.message());
//!     }
//! }
//! # assert_eq!(report.verdict(), Verdict::Unsafe);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod catalog;
// The plugins' streams and their settings run all through it, and only `replay` asks for them.
#[cfg_attr(not(feature = "replay"), allow(dead_code, unused_imports))]
mod changes;
mod check;
mod cli;
mod cluster;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod heap;
mod inspect;
mod pg;
#[cfg(feature = "replay")]
mod replay;
mod report;
mod rewind;
mod rmgr;
mod source;
mod spill;
#[cfg(test)]
mod testing;
mod threads;
mod wal;
mod xact;

pub use api::{Error, ErrorKind, Record, Records, Rewind, Wal};
pub use cli::run;
pub use pg::{Lsn, ParseLsnError, Xid};
pub use rewind::{Finding, Report, Route, Rules, Severity, Verdict};
