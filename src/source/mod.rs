//! Finding WAL segments and delivering their bytes.
//!
//! [`Archive::open`] lists the paths given, by name alone, and reads a few headers to learn which
//! cluster wrote them. [`Archive::follow`] picks one path through the timelines, a [`Wal`], whose
//! [`Segment`]s any thread can open. Nothing here looks at records.
//!
//! What is costly to get, from an object store, a restore command or a compressed tar, goes through
//! one [`Cache`], so that it is fetched once however often it is read.

mod archive;
mod backup_label;
mod bad_copies;
mod cache;
mod codec;
mod contents;
mod copies;
mod error;
mod fetch;
mod file;
mod header;
mod history;
mod identity;
mod inventory;
mod listing;
mod name;
mod pages;
mod path;
mod pgmoneta;
mod place;
mod reader;
mod restore;
mod secrets;
mod segment;
mod sparse;
mod spool;
#[cfg_attr(not(feature = "object-stores"), allow(dead_code))]
mod store;
mod tar_file;
mod tar_index;
mod timeline_choice;

pub(crate) use archive::{Archive, SourceOptions, Timeline};
pub(crate) use bad_copies::{BadCopies, BadCopy};
pub(crate) use cache::Cache;
pub(crate) use contents::FileExtent;
pub(crate) use error::{Error, ReadError, ReadErrorKind};
#[cfg(feature = "replay")]
pub(crate) use history::parse as parse_history;
pub(crate) use history::{Branch, history_name};
pub(crate) use identity::Identity;
pub(crate) use name::SegmentName;
pub(crate) use path::Wal;
pub(crate) use place::{FileOrFolder, Place};
pub(crate) use reader::SegmentReader;
pub(crate) use restore::{Clues, Restore, RestoreCommand};
pub(crate) use segment::Segment;
pub(crate) use store::is_url;
pub(crate) use tar_file::{Interest, Purpose, Tar, TarMember};
pub(crate) use tar_index::MemberKind;
