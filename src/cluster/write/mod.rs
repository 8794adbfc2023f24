//! The only code that changes a data directory: it adds WAL files and a slot to a stopped server.
//!
//! Every file is finished and synced under a temporary name, and then renamed onto a name that
//! must be free. So a kill at any point leaves whole files or none, and a server that starts.

mod checks;
mod draft;
mod error;
mod lock;
mod owner;
mod writer;

pub(crate) use error::WriteError;
pub(crate) use writer::DirectoryWriter;
