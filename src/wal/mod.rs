//! From pages to CRC-checked records, and the one parallel scan that every command consumes.

mod body;
mod image;
mod record;

pub(crate) use image::{Image, ImageCompression};
pub(crate) use record::{BlockRef, Record, RmgrId};
