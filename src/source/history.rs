//! Timeline history files.
//!
//! ```text
//! one line per ancestor, oldest first:   timeline <tab> LSN at which it was left <tab> reason
//! ```

use std::cmp::Reverse;
use std::io::Read;

use super::bad_copies::{BadCopies, BadCopy};
use super::error::{Error, ReadError, ReadErrorKind};
use super::file::{FolderRole, StoredFile};
use crate::pg::{Lsn, TimelineId};

/// A line takes about 50 bytes, so this allows for some 80,000 promotions.
const MAX_HISTORY_LEN: u64 = 4 << 20;

/// The point at which one timeline left another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Branch {
    pub(crate) parent: TimelineId,
    pub(crate) child: TimelineId,
    /// The end of the last record that the two share.
    pub(crate) lsn: Lsn,
}

pub(crate) fn history_name(timeline: TimelineId) -> String {
    format!("{:08X}.history", timeline.0)
}

/// The branches that lead to `timeline`, oldest first, from one or more copies of its history file.
/// They must agree, but a copy that is cut short or damaged is passed over for a whole one.
pub(super) fn read<'a>(
    copies: impl Iterator<Item = &'a StoredFile>,
    timeline: TimelineId,
    bad_copies: &BadCopies,
) -> Result<Vec<Branch>, Error> {
    let mut copies: Vec<_> = copies.map(|file| (file, read_text(file))).collect();
    // A stable sort, with the longest first.
    copies.sort_by_key(|(_, text)| Reverse(text.as_ref().ok().map(String::len)));
    let unreadable = |file: &StoredFile, cause| Error::File { file: file.location(), cause };
    let parse = |file: &StoredFile, text: &str| {
        parse(text, timeline).map_err(|cause| Error::History { file: file.location(), cause })
    };
    let (longest, whole) = copies.remove(0);
    let whole = whole.map_err(|cause| unreadable(longest, cause))?;
    let branches = parse(longest, &whole)?;
    for (file, text) in copies {
        let (offset, cause) = match text {
            Ok(text) if parse(file, &text).is_ok_and(|own| own == branches) => continue,
            Ok(text) if whole.starts_with(&text) => (text.len() as u64, "it is cut short".into()),
            Ok(text) => {
                parse(file, &text)?;
                let files = [longest.location(), file.location()];
                return Err(Error::HistoriesDiffer { timeline, files });
            }
            Err(cause) if cause.kind() == ReadErrorKind::Damaged => (0, cause.to_string()),
            Err(cause) => return Err(unreadable(file, cause)),
        };
        bad_copies.add(BadCopy {
            file: file.location(),
            timeline,
            segment_start: None,
            offset,
            cause,
            replacement: longest.location(),
            is_in_pg_wal: file.folder.role == FolderRole::PgWal,
        });
    }
    Ok(branches)
}

fn read_text(file: &StoredFile) -> Result<String, ReadError> {
    let mut text = Vec::new();
    file.open(is_plain_history)?.take(MAX_HISTORY_LEN + 1).read_to_end(&mut text)?;
    if text.len() as u64 > MAX_HISTORY_LEN {
        return Err(ReadError::TooLong(MAX_HISTORY_LEN));
    }
    // A reason may quote a restore point's name, in any encoding.
    // Space that was reserved but never written reads as zeros.
    Ok(String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned())
}

pub(super) fn is_plain_history(head: &[u8]) -> bool {
    let digits = head.iter().take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0 && head.get(digits) == Some(&b'\t')
}

pub(crate) fn parse(text: &str, timeline: TimelineId) -> Result<Vec<Branch>, &'static str> {
    let mut branches = Vec::<Branch>::new();
    let lines = text.trim_start_matches('\u{FEFF}').lines().map(str::trim);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let parent = words.next().and_then(|word| word.parse().ok()).map(TimelineId);
        let lsn = words.next().filter(|word| word.contains('/')).and_then(|word| word.parse().ok());
        let (parent, lsn) = parent.zip(lsn).ok_or("a line lacks its timeline or its LSN")?;
        if parent >= timeline || branches.last().is_some_and(|last| parent <= last.parent) {
            return Err("its timelines are not in increasing order");
        }
        if let Some(last) = branches.last_mut() {
            last.child = parent;
        }
        branches.push(Branch { parent, child: timeline, lsn });
    }
    if branches.is_empty() && timeline != TimelineId(1) {
        return Err("it names no parent timeline");
    }
    // A recovery that stops before its target timeline began still lists it. Nothing of it is used.
    let mut limit = Lsn::MAX;
    for branch in branches.iter_mut().rev() {
        limit = limit.min(branch.lsn);
        branch.lsn = limit;
    }
    Ok(branches)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn branches(text: &str) -> Result<Vec<(u32, u32, u64)>, &'static str> {
        let branches = parse(text, TimelineId(4))?;
        Ok(branches.iter().map(|branch| (branch.parent.0, branch.child.0, branch.lsn.0)).collect())
    }

    #[test]
    fn each_line_leads_to_the_next() {
        let text = "1\t0/30\tno recovery target specified\r\n\n# note\n3\t0/50\tbefore 2026\n";
        assert_eq!(branches(text), Ok(vec![(1, 3, 0x30), (3, 4, 0x50)]));
    }

    #[test]
    fn a_later_line_can_undo_an_earlier_one() {
        assert_eq!(branches("1\t0/50\t\n2\t0/30\t\n"), Ok(vec![(1, 2, 0x30), (2, 4, 0x30)]));
    }

    #[test]
    fn refuses_what_the_server_would() {
        for text in ["", "1\n", "1\t30\n", "x\t0/30\n", "2\t0/30\n1\t0/40\n", "4\t0/30\n"] {
            assert!(branches(text).is_err(), "{text:?}");
        }
    }
}
