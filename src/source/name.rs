//! What a file's name says about it.
//!
//! ```text
//! TTTTTTTTHHHHHHHHLLLLLLLL [.partial] [-SHA1] [.CODEC] [.partial] [.CIPHER]     a segment
//! TTTTTTTT.history [.CODEC] [.CIPHER]                                           a timeline's history
//! TTTTTTTTHHHHHHHHLLLLLLLL.OOOOOOOO.backup [.CODEC] [.CIPHER]                   a backup's label
//! ```

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::str::FromStr;

use super::codec::Codec;
use crate::pg::{Lsn, TimelineId};

/// Suffixes of files that archivers keep beside segments, and of uploads that never finished.
#[rustfmt::skip]
const SIDECARS: [&str; 20] = [
    "backup", "done", "duplicate", "error", "filepart", "json", "lock", "md5", "metadata", "ok",
    "part", "prefetch", "ready", "sha1", "sha256", "sha512", "summary", "temp", "tmp", "unknown",
];
/// Where archivers keep marker files that are named like segments, and downloads ahead of a recovery.
const WORKING_FOLDERS: [&str; 6] =
    [".wal-e", ".wal-g", "pbk_prefetch", "walg_archive_status", "walg_data", ".rsync-partial"];
const CIPHERS: [&str; 5] = ["aes", "age", "enc", "gpg", "pgp"];

/// A segment's name: its timeline, the high half of its LSN, and its number within that half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SegmentName {
    pub(super) timeline: TimelineId,
    high: u32,
    low: u32,
}

impl SegmentName {
    pub(crate) fn new(timeline: TimelineId, lsn: Lsn, segment_size: u64) -> Self {
        let low = (u64::from(lsn.0 as u32) / segment_size) as u32;
        Self { timeline, high: (lsn.0 >> 32) as u32, low }
    }

    /// Orders segments by their place in the WAL, whatever their timelines.
    pub(super) fn position(self) -> (u32, u32) {
        (self.high, self.low)
    }

    /// `None` if no segment of this size can have this name.
    pub(super) fn start(self, segment_size: u64) -> Option<Lsn> {
        let low = u32::try_from(u64::from(self.low) * segment_size).ok()?;
        let start = u64::from(self.high) << 32 | u64::from(low);
        start.checked_add(segment_size).map(|_| Lsn(start))
    }
}

/// Takes a name as any archiver stores it, and that of a backup's label too.
impl FromStr for SegmentName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split(['.', '-']).next().and_then(|digits| FileName::parse(digits.as_bytes())) {
            Some(FileName::Segment(name, _)) => Ok(name),
            _ => Err("a segment's name has 24 hexadecimal digits, like 0000000100000008000000B0"),
        }
    }
}

impl fmt::Display for SegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08X}{:08X}{:08X}", self.timeline.0, self.high, self.low)
    }
}

/// What follows the part of a name that PostgreSQL chose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Suffixes {
    pub(super) is_partial: bool,
    pub(super) sha1: Option<[u8; 20]>,
    pub(super) codec: Option<Codec>,
    pub(super) is_encrypted: bool,
    /// There is more that no known archiver adds, so only the contents can tell what this is.
    pub(super) is_unfamiliar: bool,
}

impl Suffixes {
    /// `None` for a sidecar.
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let mut suffixes = Self::default();
        for word in text.split(|byte| b".-_".contains(byte)).filter(|word| !word.is_empty()) {
            let is = |known: &&str| word.eq_ignore_ascii_case(known.as_bytes());
            let mut sha1 = [0; 20];
            if is(&"partial") {
                suffixes.is_partial = true;
            } else if let Some(codec) = Codec::for_suffix(word) {
                suffixes.codec = Some(codec);
            } else if hex::decode_to_slice(word, &mut sha1).is_ok() {
                suffixes.sha1 = Some(sha1);
            } else if is(&"delta") || SIDECARS.iter().any(is) {
                return None;
            } else if CIPHERS.iter().any(is) {
                suffixes.is_encrypted = true;
            } else {
                suffixes.is_unfamiliar = true;
            }
        }
        Some(suffixes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileName {
    Segment(SegmentName, Suffixes),
    History(TimelineId, Suffixes),
    /// With the offset in that segment at which the backup starts.
    BackupLabel(SegmentName, u32),
}

impl FileName {
    /// `None` for a file that is not part of the WAL.
    pub(super) fn parse(name: &[u8]) -> Option<Self> {
        let (timeline, rest) = hex_word(name).filter(|&(timeline, _)| timeline != 0)?;
        let timeline = TimelineId(timeline);
        if let Some((word, rest)) = rest.split_first_chunk::<8>()
            && word.eq_ignore_ascii_case(b".history")
        {
            let suffixes = Suffixes::parse(rest).filter(|suffixes| !suffixes.is_unfamiliar)?;
            return Some(Self::History(timeline, suffixes));
        }
        let (high, rest) = hex_word(rest)?;
        let (low, rest) = hex_word(rest)?;
        if rest.first().is_some_and(u8::is_ascii_alphanumeric) {
            return None;
        }
        let segment = SegmentName { timeline, high, low };
        if let Some((offset, rest)) = rest.strip_prefix(b".").and_then(hex_word)
            && rest.strip_prefix(b".backup").and_then(Suffixes::parse).is_some()
        {
            return Some(Self::BackupLabel(segment, offset));
        }
        Some(Self::Segment(segment, Suffixes::parse(rest)?))
    }

    pub(super) fn suffixes(self) -> Suffixes {
        match self {
            Self::Segment(_, suffixes) | Self::History(_, suffixes) => suffixes,
            Self::BackupLabel(..) => Suffixes::default(),
        }
    }
}

fn hex_word(text: &[u8]) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.split_first_chunk::<8>()?;
    let mut word = [0; 4];
    hex::decode_to_slice(digits, &mut word).ok()?;
    Some((u32::from_be_bytes(word), rest))
}

pub(super) fn last_part(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

/// Whether pgBackRest or Barman made this folder, for the segments whose names start with its own.
pub(super) fn is_prefix_folder(name: &[u8]) -> bool {
    name.len() == 16 && name.iter().all(u8::is_ascii_hexdigit)
}

/// Whether this is something that lies among segments, and that `pg_wal/*` would match.
pub(super) fn is_bookkeeping(name: &[u8]) -> bool {
    let is_backup_label = name.split(|&byte| byte == b'.').nth(2) == Some(b"backup");
    let is_the_servers = [&b"archive_status"[..], b"summaries", b"lost+found"].contains(&name);
    is_backup_label || is_the_servers || is_working_folder(name)
}

/// Whether a tool keeps files of its own in this folder, which are not the cluster's WAL.
pub(super) fn is_working_folder(name: &[u8]) -> bool {
    WORKING_FOLDERS.iter().any(|known| known.as_bytes() == name)
}

pub(super) fn is_tar(name: &[u8]) -> bool {
    let mut words = name.rsplit(|&byte| byte == b'.');
    let last = words.next().unwrap_or_default();
    let is_short_form = [&b"tar"[..], b"tgz", b"tbz2", b"txz", b"tzst"].contains(&last);
    is_short_form || (Codec::for_suffix(last).is_some() && words.next() == Some(b"tar"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEGMENT: &str = "0000000200000008000000B0";

    fn suffixes(text: &str) -> Option<Suffixes> {
        FileName::parse(format!("{SEGMENT}{text}").as_bytes()).map(FileName::suffixes)
    }

    #[test]
    fn the_last_word_depends_on_the_segment_size() {
        let name = |size| SegmentName::new(TimelineId(2), Lsn(0x8_B081_4AC0), size);
        assert_eq!(name(16 << 20).to_string(), SEGMENT);
        assert_eq!(name(1 << 20).to_string(), "000000020000000800000B08");
        assert_eq!(name(16 << 20).start(16 << 20), Some(Lsn(0x8_B000_0000)));
        assert_eq!(name(1 << 20).start(16 << 20), None);
    }

    #[test]
    fn case_does_not_matter() {
        let upper = FileName::parse(format!("{SEGMENT}.GZ").as_bytes());
        assert!(upper.is_some());
        assert_eq!(upper, FileName::parse(b"0000000200000008000000b0.gz"));
    }

    #[test]
    fn suffixes_come_in_any_order() {
        let partial = Suffixes { is_partial: true, codec: Some(Codec::Gzip), ..Default::default() };
        assert_eq!(suffixes(".gz.partial"), Some(partial));
        assert_eq!(suffixes(".partial.gz"), Some(partial));
        let pgbackrest = suffixes(&format!(".partial-{}.gz", "ab".repeat(20)));
        assert_eq!(pgbackrest, Some(Suffixes { sha1: Some([0xAB; 20]), ..partial }));
    }

    #[test]
    fn sidecars_are_not_segments() {
        for text in [".00000028.backup.done", ".ready", ".gz.part", "_delta.lz4", ".tmp", "00"] {
            assert_eq!(suffixes(text), None, "{text}");
        }
        assert_eq!(FileName::parse(b"00000002.history.done"), None);
    }
}
