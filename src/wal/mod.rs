//! From pages to CRC-checked records, and the one parallel scan that every command consumes.

mod body;
mod bytes;
mod chain;
mod fault;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod image;
mod page_header;
mod pages;
mod pipeline;
mod read_ahead;
mod reader;
mod record;
mod scan;
mod seek;
mod spares;
mod worker;

pub(crate) use chain::End;
pub(crate) use fault::{Break, BreakKind, Cause, Error, FileOffset};
pub(crate) use image::{Image, ImageCompression};
pub(crate) use page_header::LONGEST_PAGE_HEADER;
pub(crate) use record::{BlockRef, Record, RmgrId};
pub(crate) use scan::{CheckOnly, ScanOptions, Step, extent, scan};
pub(crate) use seek::{has_record_from, last_record_end, seek, step_back};
pub(crate) use spares::Spares;
pub(crate) use worker::{Pick, Reducer};
