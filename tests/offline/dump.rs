//! `walscan dump`, against `pg_waldump` on the same WAL.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use walscan::Lsn;

use crate::support::{Fixture, Outcome, files_in, for_each_major, scratch_dir, walscan};
use crate::waldump::{self, Record};

fn dump(fixture: &Fixture, flags: &str) -> Outcome {
    walscan("dump").words(flags).arg(fixture.path("wal")).run()
}

fn text_lsns(text: &str) -> Vec<Lsn> {
    text.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn records_equal_pg_waldumps() {
    for_each_major(|major| {
        for name in waldump::FIXTURES {
            let fixture = Fixture::open(major, name);
            let lines = dump(&fixture, "--format json").exits(0).json_lines();
            waldump::assert_same_records(&lines, waldump::records(&fixture), name);
        }
    });
}

#[test]
fn output_is_the_same_at_any_jobs() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "framing/boundaries");
        let [one, many] =
            ["--jobs 1", "--jobs 7 --no-mmap"].map(|flags| dump(&fixture, flags).exits(0));
        assert!(one.stdout == many.stdout);
        let expected: Vec<_> = waldump::records(&fixture).iter().map(|record| record.lsn).collect();
        assert_eq!(text_lsns(&one.stdout), expected);
    });
}

#[test]
fn each_filter_takes_what_pg_waldump_shows() {
    let fixture = Fixture::open(18, "framing/records");
    let records = waldump::records(&fixture);
    let check = |flags: &str, takes: &dyn Fn(&Record) -> bool| {
        let expected: Vec<_> = records.iter().filter(|r| takes(r)).map(|r| r.lsn).collect();
        assert!((1..records.len()).contains(&expected.len()), "{flags} tests nothing");
        assert_eq!(text_lsns(&dump(&fixture, flags).exits(0).stdout), expected, "{flags}");
    };
    let update = records.iter().find(|record| record.kind == "HOT_UPDATE").unwrap();
    let (xid, file) = (update.xid, &update.blocks[0].file);
    let (start, end) = (records[100].lsn, records[900].lsn);

    check("--rmgr heap2 -r Btree,XLOG", &|r| ["Heap2", "Btree", "XLOG"].contains(&&*r.rmgr));
    check("--type heap/insert", &|r| r.rmgr == "Heap" && r.kind.starts_with("INSERT"));
    check(&format!("--xid {xid}"), &|r| r.xid == xid);
    check(&format!("--xid {}", xid + (3 << 32)), &|r| r.xid == xid);
    check(&format!("--relation {file}"), &|r| r.blocks.iter().any(|b| b.file == *file));
    check(&format!("-R {file} -B 0 -F vm"), &|r| {
        r.blocks.iter().any(|b| (&b.file, b.block, &*b.fork) == (file, 0, "vm"))
    });
    check("--fullpage", &|r| r.blocks.iter().any(|b| b.hole.is_some()));
    check(&format!("--start {start} --end {end}"), &|r| (start..end).contains(&r.lsn));
    check(&format!("--start {} --limit 3", start.0 + 1), &|r| {
        records[101..104].iter().any(|wanted| wanted.lsn == r.lsn)
    });
}

#[test]
fn times_select_from_one_commit_to_another() {
    let fixture = Fixture::open(17, "framing/records");
    let commits = dump(&fixture, "--type COMMIT --format json").json_lines();
    let [since, until] = [5, 20].map(|index| commits[index]["detail"]["time"].as_str().unwrap());
    let flags = format!("--type COMMIT --format json --since {since} --until {until}");
    assert_eq!(dump(&fixture, &flags).exits(0).json_lines(), commits[5..=20]);

    let local = dump(&fixture, &flags.replace('Z', "")).exits(0);
    assert!(local.stderr.contains("read in the local zone"), "{local}");
    assert_eq!(local.json_lines(), commits[5..=20]);
}

#[test]
fn bad_arguments_are_refused_with_a_remedy() {
    let fixture = Fixture::open(13, "framing/records");
    dump(&fixture, "--start FF/0").refuses(&["no record at or after FF/0", "newer WAL"]);
    dump(&fixture, "--end 0/10").refuses(&["older WAL"]);
    dump(&fixture, "--start 0/20 --end 0/10").refuses(&["swap"]);
    dump(&fixture, "--since 2999-01-01").refuses(&["no commit at or after"]);
    dump(&fixture, "--since yesterday").refuses(&["not a timestamp"]);
    dump(&fixture, "--rmgr list").refuses(&["Heap2", "LogicalMessage"]);
    dump(&fixture, "--type PRUNE").refuses(&["PostgreSQL 13 has no record type PRUNE"]);
    dump(&fixture, "--relation orders").refuses(&["--table"]);
}

#[test]
fn a_start_before_the_wal_is_incomplete() {
    let outcome = dump(&Fixture::open(17, "framing/records"), "--start 0/28 --limit 1").exits(3);
    assert!(outcome.stderr.contains("the WAL given begins at"), "{outcome}");
}

#[test]
fn a_start_in_the_padding_after_a_switch_is_no_damage() {
    let fixture = Fixture::open(17, "framing/records");
    let records = waldump::records(&fixture);
    let switch = records.iter().position(|record| record.kind == "SWITCH").unwrap();
    let outcome = dump(&fixture, &format!("--start {} -n 1", records[switch].lsn.0 + 65536));
    assert_eq!(text_lsns(&outcome.exits(0).stdout), [records[switch + 1].lsn]);
}

#[test]
fn damage_is_reported_and_passed() {
    let fixture = Fixture::open(17, "framing/records").private_copy();
    let records = waldump::records(&fixture);
    let (damaged, segment) = (records[20].lsn, &files_in(&fixture.path("wal"))[0]);
    let mut bytes = fs::read(segment).unwrap();
    bytes[damaged.0 as usize % (1 << 20) + 4] ^= 1;
    fs::write(segment, bytes).unwrap();

    let outcome = dump(&fixture, "").exits(1);
    assert!(outcome.stderr.contains(&format!("damaged from {damaged}")), "{outcome}");
    let others: Vec<_> = records.iter().map(|r| r.lsn).filter(|&lsn| lsn != damaged).collect();
    assert_eq!(text_lsns(&outcome.stdout), others);
}

/// The later segments arrive while it runs, as in an archive.
#[test]
fn follow_prints_each_record_once() {
    let fixture = Fixture::open(17, "framing/records");
    let expected: Vec<_> = waldump::records(&fixture).iter().map(|record| record.lsn).collect();
    let (folder, segments) = (scratch_dir(), files_in(&fixture.path("wal")));
    let arrive = |index: usize| {
        let name = folder.path().join(segments[index].file_name().unwrap());
        fs::copy(&segments[index], folder.path().join("incoming")).unwrap();
        fs::rename(folder.path().join("incoming"), &name).unwrap();
    };
    arrive(0);
    let mut command =
        walscan(&format!("dump --follow --limit {}", expected.len())).arg(folder.path());
    let mut child = command.0.stdout(Stdio::piped()).spawn().unwrap();
    let mut printed = Vec::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        printed.extend(text_lsns(&line.unwrap()));
        if printed.len() == 1 {
            (1..segments.len()).for_each(arrive);
        }
    }
    assert_eq!((child.wait().unwrap().code(), printed), (Some(0), expected));
}
