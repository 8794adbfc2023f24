//! Whether the cluster ever had WAL that is older than what was given.

use std::ops::ControlFlow;

use crate::rewind::request::Request;
use crate::wal::{self, Pick, Record, ScanOptions, Step};

/// The record that initdb or pg_resetwal writes first opens a segment, and links back to none.
pub(super) fn is_the_clusters_first_wal(request: &Request<'_>) -> Result<bool, wal::Error> {
    let start = wal::extent(request.wal).start;
    let first_record = start..start + wal::LONGEST_PAGE_HEADER + 1;
    let has_no_predecessor =
        Pick(|record: &Record<'_>| Ok(Some(record.prev().if_valid().is_none())));
    let options = ScanOptions { progress: None, ..request.options.clone() };
    let mut is_first = start.0 <= request.wal.identity().segment_size;
    wal::scan(request.wal, first_record, &options, &has_no_predecessor, |step| {
        is_first |= matches!(step, Step::Batch(records) if records.contains(&true));
        ControlFlow::Break(())
    })?;
    Ok(is_first)
}
