//! PostgreSQL judges the verdict: a rewound slot's stream is compared with a witness's.
//!
//! A witness is a slot that was there all along. It would protect the very catalog rows whose loss
//! is being tested, so every history runs twice: on a cluster with no slot, which walscan judges
//! and rewinds, and on a twin that has the witness. Their streams are compared without the LSNs,
//! xids, OIDs and times in which the two runs may differ.

mod cases;
mod generator;
mod history;
mod random;
mod running;
mod stream;
mod trial;
