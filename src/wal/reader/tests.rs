//! Record framing, on pages that are laid out here byte by byte.

use super::*;
use crate::source::{Archive, SourceOptions};

const START: Lsn = Lsn(1 << 20);

/// The start of a segment, laid out as `CopyXLogRecordToWAL` does it.
#[derive(Default)]
struct Laid {
    bytes: Vec<u8>,
    records: Vec<Lsn>,
}

impl Laid {
    /// Of no-op records with these total lengths.
    fn of(lengths: &[usize]) -> Self {
        let mut segment = Self::default();
        lengths.iter().for_each(|&len| segment.add_record(len, 0x20));
        segment
    }

    fn add_record(&mut self, len: usize, info: u8) {
        self.start_page_if_full(0);
        let prev = self.records.last().copied().unwrap_or(Lsn(8));
        self.records.push(START + self.bytes.len() as u64);
        let mut record = vec![0; len];
        record[..4].copy_from_slice(&(len as u32).to_le_bytes());
        record[8..16].copy_from_slice(&prev.0.to_le_bytes());
        record[16] = info;
        let (header, body) = record.split_at_mut(RecordHeader::LEN);
        if let [id, rest @ ..] = body {
            let (main_len, main) = rest.split_at_mut(4);
            *id = 254;
            main_len.copy_from_slice(&(main.len() as u32).to_le_bytes());
        }
        let crc = RecordChecksum::new().of(body, header.first_chunk().unwrap());
        header[20..].copy_from_slice(&crc.to_le_bytes());
        for (done, byte) in record.into_iter().enumerate() {
            self.start_page_if_full(len - done);
            self.bytes.push(byte);
        }
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
    }

    fn start_page_if_full(&mut self, remaining: usize) {
        let offset = self.bytes.len();
        if !offset.is_multiple_of(PAGE_SIZE) {
            return;
        }
        let flags = u8::from(remaining > 0) | u8::from(offset == 0) << 1;
        self.bytes.extend([0x16, 0xD1, flags, 0, 1, 0, 0, 0]);
        self.bytes.extend((START.0 + offset as u64).to_le_bytes());
        self.bytes.extend((remaining as u64).to_le_bytes());
        if offset == 0 {
            self.bytes.extend([7; 8]);
            self.bytes.extend([1 << 20, PAGE_SIZE as u32].map(u32::to_le_bytes).concat());
        }
    }

    fn record(&mut self, index: usize) -> &mut [u8] {
        &mut self.bytes[self.records[index].bytes_since(START) as usize..]
    }

    /// What a reader finds from `start` to the end of the bytes.
    fn read(&self, start: Lsn) -> Visited {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("000000010000000000000001.partial");
        std::fs::write(&path, &self.bytes).unwrap();
        let archive = Archive::open(&[path], &SourceOptions { mmap: false }).unwrap();
        let (wal, mut found) = (archive.follow(None).unwrap(), Visited::default());
        RecordReader::new(&wal, start..START + self.bytes.len() as u64, &mut found).run();
        found
    }
}

#[derive(Default)]
struct Visited {
    records: Vec<Lsn>,
    faults: Vec<(Lsn, Cause)>,
}

impl RecordSink for Visited {
    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        self.records.push(record.lsn());
        Ok(())
    }

    fn fault(&mut self, fault: Fault) {
        self.faults.push((fault.lsn, fault.cause));
    }

    fn overwrite(&mut self, _: Lsn) {}

    fn proceed(&mut self, _: Lsn) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

#[test]
fn a_record_may_be_split_anywhere_even_in_its_header() {
    for room in [0, 8, 16, 24, 32] {
        let segment = Laid::of(&[PAGE_SIZE - 40 - room, 61, 3 * PAGE_SIZE, 30]);
        let found = segment.read(START);
        assert_eq!((found.records, found.faults), (segment.records, vec![]), "{room}");
    }
}

#[test]
fn a_range_may_start_inside_a_record() {
    let segment = Laid::of(&[100, 3 * PAGE_SIZE, 100, 100]);
    for start in [segment.records[1] + 1, START + PAGE, segment.records[2]] {
        let found = segment.read(start);
        assert_eq!((&*found.records, found.faults), (&segment.records[2..], vec![]));
    }
}

#[test]
fn nothing_is_read_after_a_switch() {
    let mut segment = Laid::of(&[100]);
    segment.add_record(RecordHeader::LEN, 0x40);
    segment.add_record(100, 0x20);
    assert_eq!(segment.read(START).records, segment.records[..2]);
}

#[test]
fn damage_costs_only_the_record_that_it_is_in() {
    let cases = [
        (50, 1, Cause::Checksum),
        (0, 3, Cause::RecordLength(3)),
        // The length now runs over the next record, and into a page that expects less.
        (1, 0x30, Cause::Continuation { expected: 4340, found: 1056 }),
    ];
    for (offset, byte, cause) in cases {
        let mut segment = Laid::of(&[100, 100, 100, 8896, 100]);
        segment.record(1)[offset] = byte;
        let found = segment.read(START);
        assert_eq!(found.faults, [(segment.records.remove(1), cause)]);
        assert_eq!(found.records, segment.records);
    }
}

#[test]
fn a_record_must_link_to_the_one_before() {
    let mut segment = Laid::of(&[100, 100]);
    let skipped = segment.records.pop().unwrap();
    segment.add_record(100, 0x20);
    let cause = Cause::BackLink { found: segment.records[0], expected: skipped };
    assert_eq!(segment.read(START).faults, [(segment.records[1], cause)]);
}
