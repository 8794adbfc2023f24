//! A folder of 1 MB segments in memory, and where its records' bytes lie.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walscan::Lsn;

use crate::support::{files_in, walscan};

pub const PAGE: usize = 8192;
pub const SEGMENT: usize = 1 << 20;
pub const RECORD_HEADER: usize = 24;

/// A line of `dump`, which other tests compare with `pg_waldump`.
#[derive(Debug, Deserialize)]
pub struct Record {
    pub lsn: Lsn,
    pub length: usize,
    pub rmgr: String,
    #[serde(rename = "type")]
    pub kind: String,
}

pub fn records_in(folder: &Path) -> Vec<Record> {
    let dump = walscan("dump --no-names --format json").arg(folder).run().exits(0);
    dump.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[derive(Clone)]
pub struct Wal {
    start: usize,
    /// Consecutive segments.
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

impl Wal {
    pub fn read(folder: &Path) -> Self {
        let read = |path: PathBuf| (path.clone(), fs::read(path).unwrap());
        let files: Vec<_> = files_in(folder).into_iter().map(read).collect();
        let start = u64::from_le_bytes(files[0].1[8..16].try_into().unwrap()) as usize;
        Self { start, files }
    }

    /// Writes the files that differ from `before`, and removes those that are now empty.
    pub fn write_over(&self, before: &Self) {
        for (path, bytes) in self.files.iter().filter(|file| !before.files.contains(file)) {
            match bytes.is_empty() {
                true => fs::remove_file(path).unwrap(),
                false => super::replace(path, bytes),
            }
        }
    }

    /// The index of a file, and the offset in it.
    pub fn place(&self, lsn: Lsn) -> (usize, usize) {
        let position = lsn.0 as usize - self.start;
        (position / SEGMENT, position % SEGMENT)
    }

    /// A record's part of each page that it is on.
    fn parts(&self, record: &Record) -> Vec<(usize, Range<usize>)> {
        let (mut lsn, mut left, mut parts) = (record.lsn, record.length, Vec::new());
        while left > 0 {
            let (file, offset) = self.place(lsn);
            let header_len = match (offset, offset % PAGE) {
                (0, _) => 40,
                (_, 0) => 24,
                _ => 0,
            };
            let start = offset + header_len;
            let len = left.min(PAGE - start % PAGE);
            parts.push((file, start..start + len));
            (lsn, left) = (lsn + (header_len + len) as u64, left - len);
        }
        parts
    }

    /// `None` if a file is too short to hold it.
    pub fn bytes_of(&self, record: &Record) -> Option<Vec<u8>> {
        let parts = self.parts(record).into_iter().map(|(file, part)| self.files[file].1.get(part));
        Some(parts.collect::<Option<Vec<_>>>()?.concat())
    }

    /// The headers of the pages that a record is on.
    pub fn page_headers_of(&self, record: &Record) -> Vec<Option<&[u8]>> {
        let header = |(file, part): (usize, Range<usize>)| {
            let page = part.start - part.start % PAGE;
            self.files[file].1.get(page..page + 40 - if page == 0 { 0 } else { 16 })
        };
        self.parts(record).into_iter().map(header).collect()
    }

    /// Changes a record, and gives it a correct CRC.
    pub fn forge(&mut self, record: &Record, change: impl FnOnce(&mut [u8])) {
        let mut bytes = self.bytes_of(record).unwrap();
        change(&mut bytes);
        let crc = crc_fast::crc32_iscsi(&[&bytes[RECORD_HEADER..], &bytes[..20]].concat());
        bytes[20..RECORD_HEADER].copy_from_slice(&crc.to_le_bytes());
        let mut rest = &bytes[..];
        for (file, part) in self.parts(record) {
            let piece = rest.split_off(..part.len()).unwrap();
            self.files[file].1[part].copy_from_slice(piece);
        }
    }
}
