//! Finding WAL segments and delivering their bytes.
//!
//! [`Archive::open`] lists the paths given, by name alone, and reads a few headers to learn which
//! cluster wrote them. [`Archive::follow`] picks one path through the timelines, a [`Wal`], whose
//! [`Segment`]s any thread can open. Nothing here looks at records.

mod archive;
mod backup_label;
mod bad_copies;
mod cache;
mod codec;
mod contents;
mod copies;
mod error;
mod file;
mod header;
mod history;
mod identity;
mod listing;
mod name;
mod pages;
mod pgmoneta;
mod place;
mod reader;
mod segment;
mod sparse;
mod spool;
mod tar_file;
mod tar_index;
mod timeline_choice;

pub(crate) use archive::{Archive, SourceOptions, Timeline};
pub(crate) use bad_copies::{BadCopies, BadCopy};
pub(crate) use contents::FileExtent;
pub(crate) use error::{Error, ReadError, ReadErrorKind};
#[cfg(feature = "replay")]
pub(crate) use history::parse as parse_history;
pub(crate) use history::{Branch, history_name};
pub(crate) use identity::Identity;
pub(crate) use name::SegmentName;
pub(crate) use place::Place;
pub(crate) use reader::SegmentReader;
pub(crate) use segment::{Segment, Wal};
pub(crate) use tar_file::{Interest, Tar, TarMember};
pub(crate) use tar_index::MemberKind;
