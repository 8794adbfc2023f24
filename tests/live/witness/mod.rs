//! PostgreSQL judges the verdict: a rewound slot's stream is compared with a witness's.
//!
//! A witness is a slot that was there all along. It would protect the very catalog rows whose loss
//! is being tested, so every history runs twice: on a cluster without it, which walscan judges
//! and rewinds, and on a twin that has the witness. Their streams are compared without the LSNs,
//! xids, OIDs and times in which the two runs may differ.
//!
//! A history may also have bystanders: other slots, whose streams no rewound slot may change.

mod bystander;
mod cases;
mod catalog_reads;
mod generator;
mod history;
mod named;
mod random;
mod rewind;
mod running;
mod saved_snapshots;
mod snapshot_files;
mod statements;
mod stream;
mod subscriber;
mod trial;
