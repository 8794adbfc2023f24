//! Reads the output of `pg_waldump --bkp-details`, as the expected answers.

#![expect(missing_docs, reason = "the names are `pg_waldump`'s")]

use serde_json::{Value, json};
use walscan::Lsn;

use super::Fixture;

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
    parse(&fixture.text("waldump-blocks.txt"))
}

pub fn parse(output: &str) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for line in output.lines() {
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

/// Asserts that the lines of `walscan dump --format json` are these records.
#[track_caller]
pub fn assert_same_records(lines: &[Value], expected: Vec<Record>, name: &str) {
    assert_eq!(lines.len(), expected.len(), "{name}");
    for (line, record) in lines.iter().zip(expected) {
        let Record { lsn, prev, rmgr, kind, length, image_length, xid, .. } = &record;
        let keys = ["lsn", "prev_lsn", "rmgr", "type", "length", "image_length", "xid"];
        let expected = json!([lsn, prev, rmgr, kind, length, image_length, xid]);
        assert_eq!(json!(keys.map(|key| &line[key])), expected, "{name}");
        let blocks: Vec<_> = line["blocks"].as_array().unwrap().iter().map(dumped_block).collect();
        assert_eq!(blocks, record.blocks, "{name} at {lsn}");
    }
}

fn dumped_block(block: &Value) -> Block {
    let image = &block["image"];
    Block {
        id: block["id"].as_u64().unwrap(),
        file: block["file"].as_str().unwrap().to_owned(),
        fork: block["fork"].as_str().unwrap().to_owned(),
        block: block["block"].as_u64().unwrap(),
        hole: image["hole_offset"].as_u64().zip(image["hole_length"].as_u64()),
    }
}
