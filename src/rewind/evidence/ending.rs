//! Whether the WAL given ends where the cluster's WAL does.

use std::ops::ControlFlow;

use crate::catalog::History;
use crate::cluster::DataDirectory;
use crate::pg::Lsn;
use crate::rewind::request::Request;
use crate::source::{Archive, SourceOptions};
use crate::wal::{self, CheckOnly, ScanOptions};

/// How the end of the WAL given compares with what else is known of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WalEnding {
    /// Nothing shows that there is more.
    Complete,
    /// The cluster has reached this LSN or a later one.
    Behind(Lsn),
    /// The cluster's own `pg_wal` has the segment of this checkpoint, but its records end earlier.
    ShortOfCheckpoint(Lsn),
}

impl WalEnding {
    pub(super) fn read(
        request: &Request<'_>,
        directory: Option<&DataDirectory>,
        history: &History,
    ) -> Result<Self, wal::Error> {
        let end = history.end().next;
        let mut reached = history.base_is_ahead();
        if let Some(directory) = directory {
            let control = directory.control();
            let is_own = is_own_wal(request, directory);
            if control.checkpoint >= end {
                if is_own && wal::extent(request.wal).end > control.checkpoint {
                    return Ok(Self::ShortOfCheckpoint(control.checkpoint));
                }
                reached = reached.max(Some(control.checkpoint));
            }
            reached = reached.max(control.min_recovery_point.filter(|&lsn| lsn > end));
            if reached.is_none() && !is_own {
                reached = first_record_in(directory, end, request.options)?;
            }
        }
        Ok(reached.map_or(Self::Complete, Self::Behind))
    }
}

fn is_own_wal(request: &Request<'_>, directory: &DataDirectory) -> bool {
    let read = request.archive.data_directory().and_then(|path| path.canonicalize().ok());
    read.is_some() && read == directory.path().canonicalize().ok()
}

/// The control file lags by up to a checkpoint, so the directory's own pg_wal is read as well.
fn first_record_in(
    directory: &DataDirectory,
    from: Lsn,
    options: &ScanOptions,
) -> Result<Option<Lsn>, wal::Error> {
    let archive = Archive::open(&[directory.wal_path()], &SourceOptions { mmap: false });
    let own = match archive.and_then(|archive| archive.follow(None)) {
        Ok(own) => own,
        Err(error) if error.is_of_the_source() => return Err(wal::Error::Source(error.into())),
        // A base backup, or a copy of just the catalogs, has no WAL.
        Err(_) => return Ok(None),
    };
    let end = wal::scan(&own, from..Lsn::MAX, options, &CheckOnly, |step| match step {
        wal::Step::Batch(()) => ControlFlow::Break(()),
        wal::Step::Break(_) => ControlFlow::Continue(()),
    })?;
    Ok(end.first_record)
}
