//! Records from bytes that no page holds and no CRC covers, for [`crate::fuzz`].

use super::body::BodyParts;
use super::record::{Record, RecordHeader};
use crate::pg::{Layout, Lsn};

/// Cuts the body's end off if that makes its parts add up, so that a changed length gets through.
pub(crate) fn with_record(bytes: &[u8], layout: &'static Layout, visit: impl FnOnce(&Record<'_>)) {
    const MAX_CUT: usize = 256;
    let Some((header, whole)) = bytes.split_first_chunk() else { return };
    let mut parts = BodyParts::new();
    let mut bodies = (0..=whole.len()).rev().take(MAX_CUT).map(|len| &whole[..len]);
    if let Some(body) = bodies.find(|body| parts.decode(body, layout).is_ok()) {
        let (lsn, header) = (Lsn(1 << 24), RecordHeader(header));
        visit(&Record { lsn, end: lsn + bytes.len() as u64, header, body, parts: &parts, layout });
    }
}

/// What [`with_record`] takes to give this record.
#[cfg(test)]
pub(crate) fn bytes_of(record: &Record<'_>) -> Vec<u8> {
    [record.header.0, record.body].concat()
}

#[cfg(test)]
pub(crate) fn stored_image<'a>(image: &super::Image<'a>) -> &'a [u8] {
    image.bytes
}
