//! CRC-32C (Castagnoli), which protects WAL records and the cluster's small files.
//!
//! This is not the IEEE CRC of gzip and `crc32fast`, which cannot check WAL.

use crc_fast::{CrcAlgorithm, Digest};

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The checksum of a WAL record: its body first, then the header up to `xl_crc`.
pub(crate) fn record_checksum(body: &[u8], header: &[u8; 20]) -> u32 {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    digest.update(body);
    digest.update(header);
    digest.finalize() as u32
}
