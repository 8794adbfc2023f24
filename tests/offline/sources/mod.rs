//! The fixtures' WAL, stored in every way that users store it, whole and damaged.
//!
//! `verify` is the probe: it reads every byte, and must count the records that `pg_waldump` did.

mod codecs;
mod copies;
mod layouts;
mod mangled;
mod refusals;
mod restore_command;
mod tars;
mod timelines;
mod verify;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha1::{Digest, Sha1};
use tempfile::TempDir;
use walscan::Lsn;

use crate::support::{Fixture, Outcome, files_in, scratch_dir, walscan};

const PAGE: usize = 8192;
const SEGMENT: usize = 1 << 20;

/// A file of a fixture's WAL.
#[derive(Clone)]
struct File {
    name: String,
    bytes: Vec<u8>,
}

impl File {
    fn is_segment(&self) -> bool {
        self.bytes.len() == SEGMENT
    }

    fn start(&self) -> Lsn {
        Lsn(u64::from_str_radix(&self.name[16..24], 16).unwrap() * SEGMENT as u64)
    }

    fn pgbackrest_path(&self) -> String {
        format!("{}/{}-{}", &self.name[..16], self.name, hex::encode(Sha1::digest(&self.bytes)))
    }
}

/// A fixture's WAL in memory, and a folder to store it in.
struct Sample {
    fixture: Fixture,
    files: Vec<File>,
    dir: TempDir,
}

impl Sample {
    fn of(name: &str) -> Self {
        let fixture = Fixture::open(17, &format!("framing/{name}"));
        let read = |path: PathBuf| File {
            name: path.file_name().unwrap().to_str().unwrap().to_owned(),
            bytes: fs::read(path).unwrap(),
        };
        let files = files_in(&fixture.path("wal")).into_iter().map(read).collect();
        Self { fixture, files, dir: scratch_dir() }
    }

    /// Segments that a server would have archived: all but the one it was still writing to.
    fn finished() -> Self {
        let mut sample = Self::of("boundaries");
        sample.files.pop();
        sample
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    fn write(&self, relative: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Stores the files as they are in a new folder.
    fn store(&self, folder: &str) -> PathBuf {
        for file in &self.files {
            self.write(&format!("{folder}/{}", file.name), &file.bytes);
        }
        self.path(folder)
    }

    fn record_lsns(&self) -> Vec<Lsn> {
        let end =
            self.files.iter().filter(|file| file.is_segment()).map(File::start).max().unwrap()
                + SEGMENT as u64;
        let mut lsns = record_lsns(&self.fixture.text("waldump.txt"));
        lsns.retain(|&lsn| lsn < end);
        lsns
    }

    /// Asserts that `paths` hold all the records of the fixture, and nothing else.
    #[track_caller]
    fn assert_whole(&self, paths: &[&Path]) -> Value {
        let report = verify(paths).exits(0).json();
        assert_eq!(report["records"], self.record_lsns().len(), "{paths:?}");
        report
    }
}

fn record_lsns(waldump: &str) -> Vec<Lsn> {
    let lsn = |line: &str| line.split_once("lsn: ")?.1.split_once(',')?.0.parse().ok();
    waldump.lines().filter_map(lsn).collect()
}

fn verify(paths: &[&Path]) -> Outcome {
    paths
        .iter()
        .fold(walscan("verify --format json"), |command, path| command.arg(path))
        .capped()
        .run()
}

/// Asserts that `paths` are not whole, and returns the problems.
#[track_caller]
fn problems(paths: &[&Path]) -> Vec<Value> {
    verify(paths).exits(1).json()["problems"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_damage(paths: &[&Path], file: &str, cause: &str) {
    let problems = problems(paths);
    let has = |problem: &Value, key: &str, text| problem[key].as_str().unwrap().contains(text);
    let is_it =
        |one: &Value| one["kind"] == "damage" && has(one, "file", file) && has(one, "cause", cause);
    assert!(problems.iter().any(is_it), "no {cause:?} in {file}: {problems:#?}");
}

const CODECS: [&str; 8] = ["gz", "zst", "lz4", "bz2", "xz", "lzma", "snappy", "br"];

/// Compresses with the codec that has this suffix.
fn pack(suffix: &str, bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let out = &mut packed;
    let mut encoder: Box<dyn Write + '_> = match suffix {
        "gz" => Box::new(flate2::write::GzEncoder::new(out, flate2::Compression::fast())),
        "zst" => Box::new(zstd::Encoder::new(out, 1).unwrap().auto_finish()),
        "lz4" => Box::new(lz4_flex::frame::FrameEncoder::new(out).auto_finish()),
        "bz2" => Box::new(bzip2::write::BzEncoder::new(out, bzip2::Compression::fast())),
        "xz" => Box::new(liblzma::write::XzEncoder::new(out, 0).auto_finish()),
        "lzma" => {
            let options = liblzma::stream::LzmaOptions::new_preset(0).unwrap();
            let stream = liblzma::stream::Stream::new_lzma_encoder(&options).unwrap();
            Box::new(liblzma::write::XzEncoder::new_stream(out, stream).auto_finish())
        }
        "snappy" => Box::new(snap::write::FrameEncoder::new(out)),
        "br" => return stored_brotli(bytes),
        _ => panic!("no codec has the suffix {suffix}"),
    };
    encoder.write_all(bytes).unwrap();
    drop(encoder);
    packed
}

/// A brotli stream of uncompressed meta-blocks (RFC 7932, 9.2). The live tests use a real encoder.
fn stored_brotli(bytes: &[u8]) -> Vec<u8> {
    const LAST_AND_EMPTY: u8 = 0b11;
    let mut packed = Vec::new();
    for (index, block) in bytes.chunks(1 << 16).enumerate() {
        let header = (block.len() as u32 - 1) << 3 | 1 << 19;
        let window_bits = u32::from(index == 0);
        packed.extend(&(header << window_bits).to_le_bytes()[..3]);
        packed.extend(block);
    }
    packed.push(LAST_AND_EMPTY);
    packed
}
