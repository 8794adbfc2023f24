//! Cuts seed inputs out of the fixtures, and gives each target a short run on them.
//!
//! With `WALSCAN_CORPUS` set to a folder, the seeds are also written there.
//! `WALSCAN_FUZZ_ROUNDS=1000` makes the run that many times longer.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use crate::catalog::rows::Attribute;
use crate::catalog::{Base, History, Moment, Reach, Sources, View};
use crate::changes::fuzz;
use crate::cluster::DataDirectory;
use crate::pg::tuple::{Align, Storage, Stored};
use crate::pg::{Layout, Malformed, PAGE_SIZE, varlena};
use crate::rmgr::heap::Heap;
use crate::source::Wal;
use crate::testing::{Fixture, for_each_major, for_majors, open_wal};
use crate::wal::{self, ImageCompression, Record, Reducer, RmgrId, ScanOptions, Step};

const MAX_SEED_LEN: usize = 4 * PAGE_SIZE;
const MUTANTS_PER_ROUND: usize = 4;

/// A name and an input. Only the first input of a name is kept.
type Seed = (String, Vec<u8>);

fn run(name: &str, target: impl Fn(&[u8]), fixture: &Fixture, seeds: Vec<Seed>) {
    let mut seeds: BTreeMap<_, _> = seeds.into_iter().rev().collect();
    seeds.retain(|_, seed| seed.len() <= MAX_SEED_LEN);
    assert!(!seeds.is_empty());
    let mut random = fastrand::Rng::with_seed(fixture.major.into());
    let rounds = std::env::var("WALSCAN_FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for (label, seed) in seeds {
        if let Some(corpus) = std::env::var_os("WALSCAN_CORPUS") {
            let folder = Path::new(&corpus).join(name);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(format!("{}-{label}", fixture.major)), &seed).unwrap();
        }
        target(&seed);
        for _ in 0..rounds {
            let mut mutant = seed.clone();
            for _ in 0..MUTANTS_PER_ROUND {
                let place = random.usize(..mutant.len());
                mutant[place] = if random.bool() { random.u8(..) } else { random.u8(..4) };
                target(&mutant);
            }
        }
    }
}

fn after_major(fixture: &Fixture, bytes: &[u8]) -> Vec<u8> {
    [&[fixture.major - Layout::supported_majors().0], bytes].concat()
}

struct Cutter<F>(F);

impl<F: Fn(&Record<'_>, &mut Vec<Seed>) -> Option<()> + Sync> Reducer for Cutter<F> {
    type Batch = Vec<Seed>;

    fn begin(&self) -> Vec<Seed> {
        Vec::new()
    }

    fn visit(&self, seeds: &mut Vec<Seed>, record: &Record<'_>) -> Result<(), Malformed> {
        self.0(record, seeds);
        Ok(())
    }
}

fn from_records(
    wal: &Wal,
    cut: impl Fn(&Record<'_>, &mut Vec<Seed>) -> Option<()> + Sync,
) -> Vec<Seed> {
    let mut seeds = Vec::new();
    let keep = |step| {
        if let Step::Batch(batch) = step {
            seeds.extend(batch);
        }
        ControlFlow::Continue(())
    };
    wal::scan(wal, wal::extent(wal), &ScanOptions::default(), &Cutter(cut), keep).unwrap();
    seeds
}

fn framing(fixture: &Fixture) -> Vec<Seed> {
    let folders = ["boundaries", "overwritten", "recycled", "timelines", "wraparound"];
    let files = folders.map(|name| fs::read_dir(fixture.path(&format!("../{name}/wal"))));
    let files = files.into_iter().flat_map(Result::unwrap).map(|entry| entry.unwrap().path());
    let seed = |(index, path): (usize, std::path::PathBuf)| {
        let segment = fs::read(path).unwrap();
        let start = segment.get(..(1 + index % 3) * PAGE_SIZE)?;
        Some((index.to_string(), [&[index as u8], start].concat()))
    };
    files.enumerate().filter_map(seed).collect()
}

fn payloads(fixture: &Fixture) -> Vec<Seed> {
    let cut = |record: &Record<'_>, seeds: &mut Vec<Seed>| {
        let first = record.blocks().next();
        let is_catalog = first.is_some_and(|block| block.file().number.is_builtin());
        let image = first.and_then(|block| block.image()).map(|image| image.compression());
        let size = record.main_data().len().checked_ilog2();
        let (RmgrId(rmgr), info) = (record.rmgr(), record.info());
        let label = format!("{rmgr}-{info}-{is_catalog}-{image:?}-{size:?}");
        seeds.push((label, after_major(fixture, &wal::fuzz::bytes_of(record))));
        Some(())
    };
    let folders = ["wal", "../images/wal"].into_iter();
    folders.flat_map(|folder| from_records(&open_wal(&fixture.path(folder)), cut)).collect()
}

fn pglz(fixture: &Fixture) -> Vec<Seed> {
    from_records(&open_wal(&fixture.path("../images/wal")), |record, seeds| {
        let image = record.blocks().next()?.image()?;
        (image.compression()? == ImageCompression::Pglz).then_some(())?;
        let raw_len = PAGE_SIZE as u16 - image.hole().1;
        let seed = [&raw_len.to_le_bytes(), wal::fuzz::stored_image(&image)].concat();
        seeds.push((seed.len().ilog2().to_string(), seed));
        Some(())
    })
}

fn heap_page(fixture: &Fixture) -> Vec<Seed> {
    let directory = DataDirectory::open(&fixture.path("data")).unwrap();
    let newest = *directory.databases().unwrap().last().unwrap();
    let mut seeds = Vec::new();
    for catalog in crate::catalog::rows::SYSTEM_CATALOGS {
        let keep = |_, page: &[u8]| {
            seeds.insert(0, (catalog.name.to_owned(), after_major(fixture, page)));
            Ok(())
        };
        directory.read_pages(newest.file(catalog.oid), keep).unwrap();
    }
    seeds
}

fn type_output(fixture: &Fixture) -> Vec<Seed> {
    from_inserted_values(fixture, |_, column, value| {
        let choice = fuzz::choice_of(column.type_oid);
        let label = format!("{choice}-{}", value.len().ilog2());
        Some((label, after_major(fixture, &[&[choice], value].concat())))
    })
}

/// Each label starts with the name of its family.
fn type_families(fixture: &Fixture) -> Vec<Seed> {
    from_inserted_values(fixture, |view, column, value| {
        let (family, choice) =
            fuzz::family_of(view, column.type_oid, Layout::for_major(fixture.major)?)?;
        let contents = if column.len < 0 { varlena::contents(value).ok()?? } else { value.into() };
        let label = format!("{family}-{choice}-{}", contents.len() % 16);
        Some((label, after_major(fixture, &[&[choice], &*contents].concat())))
    })
}

fn from_inserted_values(
    fixture: &Fixture,
    cut: impl Fn(View<'_>, &Attribute, &[u8]) -> Option<Seed> + Sync,
) -> Vec<Seed> {
    let (wal, options) = (open_wal(&fixture.path("data")), &ScanOptions::default());
    let directory = DataDirectory::open(&fixture.path("data")).unwrap();
    let (range, base, reach) = (wal::extent(&wal), Base::Directory(&directory), Reach::RangeOnly);
    let sources = Sources { wal: &wal, range, base, database: None, reach, options };
    let history = History::build_whole(&sources).unwrap();
    from_records(&wal, |record, seeds| {
        (record.rmgr() == RmgrId::HEAP).then_some(())?;
        let Heap::Insert(insert) = Heap::parse(record).ok()? else { return None };
        let view = history.view(insert.file.database, Moment::at(record.lsn()));
        let mut columns = insert.tuple?.columns();
        for column in view.attributes(view.relation_in(insert.file)?)? {
            let align = Align::from_code(column.align.0).ok()?;
            if let Stored::Bytes(value) = columns.next(Storage { len: column.len, align }).ok()? {
                seeds.extend(cut(view, column, value));
            }
        }
        Some(())
    })
}

fn catalog_file(fixture: &Fixture) -> Vec<Seed> {
    let text = fs::read_to_string(fixture.path("shop.catalog")).unwrap();
    let mut lines = text.lines().filter(|line| line.starts_with('{'));
    let mut header: serde_json::Value = serde_json::from_str(lines.next().unwrap()).unwrap();
    header["rows"] = 1.into();
    let seed = |line: &str| {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        let file = format!("{header}\n{line}\n").into_bytes();
        (row["file"][2].to_string(), file)
    };
    lines.step_by(7).map(seed).collect()
}

#[test]
fn targets_that_take_wal() {
    for_each_major("framing/records", |fixture| {
        run("framing", super::framing, fixture, framing(fixture));
        run("payloads", super::payloads, fixture, payloads(fixture));
        run("pglz", super::pglz, fixture, pglz(fixture));
    });
}

#[test]
fn targets_that_take_rows() {
    for_each_major("changes/history", |fixture| {
        run("heap_page", super::heap_page, fixture, heap_page(fixture));
        run("type_output", super::type_output, fixture, type_output(fixture));
    });
}

#[test]
fn the_target_that_takes_a_row_filter() {
    for_majors([15, 18], "row-filters/history", |fixture| {
        let trees = fs::read_to_string(fixture.path("trees.txt")).unwrap();
        let mut random = fastrand::Rng::with_seed(fixture.major.into());
        // Exchanging numbers keeps a tree readable, but gives it the wrong types and values.
        let seed = |(index, tree): (usize, &str)| {
            let mut words: Vec<_> = tree.split(' ').collect();
            let numbers: Vec<_> =
                (0..words.len()).filter(|&at| words[at].parse::<i64>().is_ok()).collect();
            for _ in 0..index % 8 {
                let [a, b] = [(); 2].map(|()| *random.choice(&numbers).unwrap());
                words.swap(a, b);
            }
            let tree = words.join(" ");
            let input = [tree.as_bytes(), b"\0", &b"\x0Bab%_\0\0\0".repeat(12)].concat();
            (index.to_string(), after_major(fixture, &input))
        };
        run(
            "row_filter",
            super::row_filter,
            fixture,
            trees.lines().flat_map(|tree| [tree; 32]).enumerate().map(seed).collect(),
        );
    });
}

#[test]
fn targets_that_take_a_family_of_types() {
    let tried = RefCell::new(BTreeSet::new());
    for name in ["changes/history", "types/values"] {
        for_majors([13, 18], name, |fixture| {
            let all = type_families(fixture);
            for &(family, _) in fuzz::FAMILIES {
                let own: Vec<_> =
                    all.iter().filter(|seed| seed.0.starts_with(family)).cloned().collect();
                if !own.is_empty() {
                    tried.borrow_mut().insert(family);
                    run(
                        &format!("type_{family}"),
                        |input| super::type_family(family, input),
                        fixture,
                        own,
                    );
                }
            }
            let sessions = fuzz::SHOWN
                .map(|shown| (shown[..3].to_owned(), after_major(fixture, shown.as_bytes())));
            run("output_settings", super::output_settings, fixture, sessions.into());
        });
    }
    assert_eq!(tried.into_inner().len(), fuzz::FAMILIES.len());
}

#[test]
fn the_target_that_takes_a_catalog_file() {
    for_each_major("catalog-format-1/psql", |fixture| {
        run("catalog_file", super::catalog_file, fixture, catalog_file(fixture));
    });
}

#[cfg(feature = "replay")]
#[test]
fn the_target_that_takes_the_wire_protocol() {
    let framed =
        |tag: &[u8], body: &[u8]| [tag, &(body.len() as u32 + 4).to_be_bytes(), body].concat();
    let start = b"START_REPLICATION SLOT \"orders\" LOGICAL 0/1A (proto_version '1', b 'it''s');\0";
    let consumer = [
        framed(b"", b"\x04\xD2\x16\x2F"),
        framed(b"", b"\0\x03\0\x02user\0app\0replication\0database\0\0"),
        framed(b"p", b"SCRAM-SHA-256\0\0\0\0\x09y,,n=,r=x"),
        framed(b"Q", start),
        framed(b"d", &[b'r'; 34]),
    ];
    let server = [
        framed(b"R", b"\0\0\0\x0ASCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0"),
        framed(b"T", &[&b"\0\x01plugin\0"[..], &[0; 18]].concat()),
        framed(b"D", b"\0\x02\0\0\0\x02hi\xFF\xFF\xFF\xFF"),
        framed(b"d", &[b'k'; 18]),
        framed(b"E", b"SFATAL\0Mgone\0\0"),
    ];
    let inputs = [consumer.concat(), server.concat()].into_iter().chain(consumer).chain(server);
    let seeds: Vec<Seed> = inputs.enumerate().map(|(nth, seed)| (nth.to_string(), seed)).collect();
    for_each_major("framing/records", |fixture| {
        run("protocol", super::protocol, fixture, seeds.clone());
    });
}
