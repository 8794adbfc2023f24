//! Reads the output of `pg_waldump` that the fixtures keep, as the expected answers.

use walscan::Lsn;

use crate::support::Fixture;

/// The framing fixtures that have every form of `pg_waldump`'s output.
pub const FIXTURES: [&str; 9] = [
    "framing/records",
    "framing/boundaries",
    "framing/images",
    "framing/recycled",
    "framing/zeroed",
    "framing/partial",
    "framing/overwritten",
    "framing/large-segments",
    "framing/wraparound",
];

pub struct Record {
    pub lsn: Lsn,
    pub prev: Lsn,
    pub rmgr: String,
    pub kind: String,
    pub length: u64,
    pub image_length: u64,
    pub xid: u64,
    pub description: String,
    pub blocks: Vec<Block>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Block {
    pub id: u64,
    pub file: String,
    pub fork: String,
    pub block: u64,
    /// The offset and length of the image's hole, if there is an image.
    pub hole: Option<(u64, u64)>,
}

/// The word that follows `label`, without the punctuation after it.
pub fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.split_once(label)?.1.trim_start().split([' ', ',', ';']).next()
}

pub fn number_after(text: &str, label: &str) -> Option<u64> {
    word_after(text, label)?.trim_end_matches(':').parse().ok()
}

pub fn records(fixture: &Fixture) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for line in fixture.text("waldump-blocks.txt").lines() {
        if line.starts_with("rmgr: ") {
            records.push(record(line));
        } else if line.starts_with("\tblkref") {
            records.last_mut().unwrap().blocks.push(block(line));
        }
    }
    assert!(!records.is_empty());
    records
}

fn record(line: &str) -> Record {
    let (header, description) = line.split_once("desc: ").unwrap();
    let (kind, description) = description.split_once(' ').unwrap_or((description, ""));
    let lengths = header.split_once("tot):").unwrap().1;
    let without_images: u64 = lengths.split_once('/').unwrap().0.trim().parse().unwrap();
    let length = number_after(lengths, "/").unwrap();
    Record {
        lsn: word_after(header, "lsn:").unwrap().parse().unwrap(),
        prev: word_after(header, "prev").unwrap().parse().unwrap(),
        rmgr: word_after(header, "rmgr:").unwrap().to_owned(),
        kind: kind.to_owned(),
        length,
        image_length: length - without_images,
        xid: number_after(header, "tx:").unwrap(),
        description: description.to_owned(),
        blocks: Vec::new(),
    }
}

fn block(line: &str) -> Block {
    Block {
        id: number_after(line, "#").unwrap(),
        file: word_after(line, " rel ").unwrap().to_owned(),
        fork: word_after(line, " fork ").unwrap().to_owned(),
        block: number_after(line, " blk ").unwrap(),
        hole: number_after(line, "offset:").zip(number_after(line, "length:")),
    }
}
