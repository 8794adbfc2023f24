//! `wal-gap`, `wal-corrupt` and `wal-incomplete`: is all of the WAL there, and sound?

use std::ops::ControlFlow;

use crate::cluster::DataDirectory;
use crate::pg::Lsn;
use crate::rewind::Error;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};
use crate::source::{Archive, SourceOptions};
use crate::wal::{self, Break, BreakKind, CheckOnly};

pub(super) fn check(evidence: &Evidence<'_>) -> Result<Vec<Finding>, Error> {
    let mut findings: Vec<_> = breaks(evidence).map(|broken| finding(evidence, broken)).collect();
    findings.extend(incomplete(evidence)?);
    Ok(findings)
}

/// The breaks that a slot would run into.
pub(super) fn breaks<'a>(evidence: &'a Evidence<'_>) -> impl Iterator<Item = &'a Break> {
    let is_ahead = |broken: &&Break| broken.resume.is_none_or(|resume| resume > evidence.start());
    evidence.history.breaks().iter().filter(is_ahead)
}

pub(super) fn finding(evidence: &Evidence<'_>, broken: &Break) -> Finding {
    let code = match broken.kind {
        BreakKind::Gap => Code::WalGap,
        BreakKind::Damage => Code::WalCorrupt,
    };
    let build = broken.resume.and_then(|resume| evidence.build_from(resume));
    Finding::new(code, Severity::Blocker, broken.to_string())
        .at(broken.start)
        .hint(broken.remedy())
        .cleared_from(build.map(|build| build.consistent))
}

fn incomplete(evidence: &Evidence<'_>) -> Result<Option<Finding>, Error> {
    let end = evidence.history.end();
    let mut reached = evidence.history.base_is_ahead();
    if let Some(directory) = evidence.directory() {
        let control = directory.control();
        let is_own = is_own_wal(evidence, directory);
        if control.checkpoint >= end.next {
            let wal = evidence.request.wal;
            if is_own
                && wal::extent(wal).end > control.checkpoint
                && breaks(evidence).next().is_none()
            {
                let message = format!(
                    "the WAL cannot be read past {} (segment {}), though the control file names a \
                     checkpoint at {}",
                    end.lsn,
                    wal.segment_name(end.next),
                    control.checkpoint
                );
                let finding =
                    Finding::new(Code::WalCorrupt, Severity::Blocker, message).at(end.lsn);
                return Ok(Some(
                    finding.hint("use another copy of that segment, from an archive or a standby"),
                ));
            }
            reached = reached.max(Some(control.checkpoint));
        }
        reached = reached.max(control.min_recovery_point.filter(|&lsn| lsn > end.next));
        if reached.is_none() && !is_own {
            reached = first_record_in(evidence, directory, end.next)?;
        }
    }
    Ok(reached.map(|reached| {
        let message = format!(
            "the cluster has gone on to {reached} or further, and the WAL given ends at {}",
            end.lsn
        );
        let finding = Finding::new(Code::WalIncomplete, Severity::Doubt, message).at(end.lsn);
        finding.hint("add the cluster's pg_wal, and any newer archived segments, as a PATH")
    }))
}

fn is_own_wal(evidence: &Evidence<'_>, directory: &DataDirectory) -> bool {
    let read = evidence.request.archive.data_directory().and_then(|path| path.canonicalize().ok());
    read.is_some() && read == directory.path().canonicalize().ok()
}

/// The control file lags by up to a checkpoint, so the directory's own pg_wal is asked as well.
fn first_record_in(
    evidence: &Evidence<'_>,
    directory: &DataDirectory,
    from: Lsn,
) -> Result<Option<Lsn>, Error> {
    let archive = Archive::open(&[directory.wal_path()], &SourceOptions { mmap: false });
    // A base backup, or a copy of just the catalogs, has no WAL.
    let Ok(own) = archive.and_then(|archive| archive.follow(None)) else { return Ok(None) };
    let options = evidence.request.options;
    Ok(wal::scan(&own, from..Lsn::MAX, options, &CheckOnly, |step| match step {
        wal::Step::Batch(()) => ControlFlow::Break(()),
        wal::Step::Break(_) => ControlFlow::Continue(()),
    })?
    .first_record)
}
