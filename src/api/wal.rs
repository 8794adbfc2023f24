//! Opening WAL.

use std::ops::{Bound, RangeBounds};
use std::path::PathBuf;
use std::sync::Arc;

use super::error::Error;
use super::records::Records;
use crate::pg::{Lsn, TimelineId};
use crate::source::{self, Archive, SourceOptions};

/// The WAL of one cluster, along one path through its timelines.
///
/// ```
/// let wal = walscan::Wal::open(["fixtures/demo/pg_wal"])?;
/// assert_eq!(wal.postgres_version(), 17);
/// # Ok::<(), walscan::Error>(())
/// ```
pub struct Wal {
    pub(super) paths: Vec<PathBuf>,
    /// The one that was asked for, if any.
    pub(super) timeline: Option<TimelineId>,
    pub(super) archive: Archive,
    pub(super) followed: Arc<source::Wal>,
}

impl Wal {
    /// Finds the segments in data directories, `pg_wal` folders, archives, tar files or single
    /// files, and merges them into one history. It follows the newest timeline. With the
    /// `object-stores` feature, a path may be an `s3://`, `gs://` or `az://` URL.
    ///
    /// Files are read, never mapped, so one that shrinks cannot bring the process down.
    ///
    /// # Errors
    ///
    /// If a path cannot be read, holds no WAL of PostgreSQL 13 to 18, holds that of several
    /// clusters, or leaves the timeline ambiguous.
    pub fn open(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Self, Error> {
        Self::following(paths, None)
    }

    /// As [`Wal::open`], along the history that leads to `timeline`.
    ///
    /// # Errors
    ///
    /// As [`Wal::open`], and if there is no such timeline.
    pub fn open_timeline(
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
        timeline: u32,
    ) -> Result<Self, Error> {
        Self::following(paths, Some(TimelineId(timeline)))
    }

    fn following(
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
        timeline: Option<TimelineId>,
    ) -> Result<Self, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(Into::into).collect();
        let archive =
            Archive::open(&paths, &SourceOptions { mmap: false }).map_err(Error::input)?;
        let followed = Arc::new(archive.follow(timeline).map_err(Error::input)?);
        Ok(Self { paths, timeline, archive, followed })
    }

    /// The major version that wrote it.
    pub fn postgres_version(&self) -> u32 {
        self.followed.identity().layout.major.into()
    }

    /// The records that start in `range`, in order, each checked by its CRC and its back-link.
    ///
    /// A gap or damage is one `Err` item, after which the records go on. The end of the WAL is no
    /// error.
    ///
    /// ```
    /// let wal = walscan::Wal::open(["fixtures/demo/pg_wal"])?;
    /// let mut truncates = 0;
    /// for record in wal.records(walscan::Lsn(0x8_B081_4AC0)..) {
    ///     let record = record?;
    ///     if record.resource_manager() == "Heap" && record.record_type() == "TRUNCATE" {
    ///         truncates += 1;
    ///     }
    /// }
    /// assert_eq!(truncates, 1);
    /// # Ok::<(), walscan::Error>(())
    /// ```
    pub fn records(&self, range: impl RangeBounds<Lsn>) -> Records {
        let start = match range.start_bound() {
            Bound::Included(&lsn) => lsn,
            Bound::Excluded(&lsn) => lsn + 1,
            Bound::Unbounded => Lsn::MIN,
        };
        let end = match range.end_bound() {
            Bound::Included(&lsn) => lsn + 1,
            Bound::Excluded(&lsn) => lsn,
            Bound::Unbounded => Lsn::MAX,
        };
        Records::start(Arc::clone(&self.followed), start..end)
    }
}

impl std::fmt::Debug for Wal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Wal").field("paths", &self.paths).finish_non_exhaustive()
    }
}
