//! The fields that walscan decodes, against `pg_waldump`'s descriptions of the same records.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use walscan::Lsn;

use crate::support::{Fixture, files_in, for_each_major, walscan};
use crate::waldump::{self, Record, number_after, word_after};

/// For a type of record, a key of `detail` and the labels that `pg_waldump` has given its number.
#[rustfmt::skip]
const NUMBERS: &[(&str, &str, &[&str])] = &[
    ("Heap/INSERT", "flags", &["flags"]),
    ("Heap/DELETE", "flags", &["flags"]),
    ("Heap/UPDATE", "flags", &["flags"]),
    ("Heap/UPDATE", "old_xmax", &["old_xmax", "xmax"]),
    ("Heap/HOT_UPDATE", "old_xmax", &["old_xmax", "xmax"]),
    ("Heap/LOCK", "xmax", &["xmax", "xid"]),
    ("Heap2/MULTI_INSERT", "flags", &["flags"]),
    ("Heap2/VISIBLE", "horizon", &["Horizon", "cutoff xid"]),
    ("Standby/RUNNING_XACTS", "next_xid", &["nextXid"]),
    ("Standby/RUNNING_XACTS", "oldest_running_xid", &["oldestRunningXid"]),
    ("Standby/RUNNING_XACTS", "latest_completed_xid", &["latestCompletedXid"]),
    ("Transaction/ASSIGNMENT", "top_xid", &["xtop"]),
    ("Transaction/COMMIT_PREPARED", "prepared_xid", &[""]),
    ("Transaction/ABORT_PREPARED", "prepared_xid", &[""]),
    ("XLOG/CHECKPOINT_ONLINE", "timeline", &["tli"]),
    ("XLOG/CHECKPOINT_ONLINE", "next_oid", &["oid"]),
    ("XLOG/CHECKPOINT_ONLINE", "oldest_xid", &["oldest xid"]),
    ("XLOG/CHECKPOINT_ONLINE", "oldest_active_xid", &["oldest running xid"]),
    ("XLOG/NEXTOID", "next_oid", &[""]),
    ("XLOG/PARAMETER_CHANGE", "max_connections", &["max_connections="]),
    ("XLOG/PARAMETER_CHANGE", "max_locks_per_transaction", &["max_locks_per_xact="]),
    ("Storage/TRUNCATE", "blocks_kept", &[" to"]),
    ("RelMap/UPDATE", "tablespace", &["tablespace"]),
    ("RelMap/UPDATE", "size", &["size"]),
    ("Database/DROP", "database", &["/"]),
    ("Tablespace/CREATE", "tablespace", &[""]),
    ("ReplicationOrigin/SET", "origin_id", &["set"]),
    ("ReplicationOrigin/DROP", "origin_id", &["drop"]),
    ("LogicalMessage/MESSAGE", "size", &["payload (", "size"]),
];

/// The decimal or hexadecimal number after the first of `labels` that the description has.
fn number(description: &str, labels: &[&str]) -> Option<u64> {
    let rest = labels.iter().find_map(|label| Some(description.split_once(label)?.1))?;
    let word = word_after(rest.trim_start_matches(':'), "")?.trim_end_matches(':');
    word.strip_prefix("0x").map_or(word.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
}

fn numbers_in(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// The numbers in every stretch of the description between `open` and `close`.
fn listed(description: &str, open: &str, close: char) -> Vec<u64> {
    let lists = description.split(open).skip(1);
    lists.flat_map(|list| numbers_in(list.split(close).next().unwrap())).collect()
}

fn flat(value: &Value) -> Vec<u64> {
    numbers_in(&value.to_string())
}

fn check_heap(record: &Record, detail: &Value) {
    let text = &record.description;
    let tid = |block: usize, labels: &[&str]| {
        json!(format!("({},{})", record.blocks[block].block, number(text, labels).unwrap()))
    };
    if record.kind.contains("UPDATE") {
        let old_page = record.blocks.iter().position(|b| b.id == 1 && b.fork == "main");
        assert_eq!(detail["old_tid"], tid(old_page.unwrap_or(0), &["old_off", "off"]));
        assert_eq!(detail["new_tid"], tid(0, &["new_off", "new off"]));
    } else if record.kind == "TRUNCATE" {
        assert_eq!(flat(&detail["relations"]), numbers_in(text.rsplit("relids").next().unwrap()));
    } else {
        assert_eq!(detail["tid"], tid(0, &["off"]));
    }
    if record.kind == "LOCK" {
        assert_eq!(detail["lock_only"], text.contains("LOCK_ONLY"));
        assert_eq!(detail["multixact"], text.contains("IS_MULTI"));
    }
}

fn check_heap2(record: &Record, detail: &Value, major: u8) {
    let text = &record.description;
    if record.kind == "NEW_CID" {
        assert_eq!(flat(&detail["file"]), numbers_in(text)[..3]);
        assert_eq!(flat(&detail["tid"]), numbers_in(text)[3..5]);
        for key in ["cmin", "cmax"] {
            assert_eq!(detail[key].as_u64().or(Some(u32::MAX.into())), number(text, &[key]));
        }
    } else if record.kind.starts_with("MULTI_INSERT") {
        assert_eq!(detail["rows"], numbers_in(text)[0]);
        if text.contains("offsets") {
            assert_eq!(flat(&detail["offsets"]), listed(text, "offsets: [", ']'));
        }
    } else if detail["in_image"] == false {
        let horizon = number(text, &["Horizon", "RemovedXid", "remxid", "cutoff xid"]);
        assert_eq!(detail["horizon"], horizon.unwrap_or(0));
        let lists = ["redirected", "dead", "unused", "frozen"];
        for (key, label) in lists.into_iter().zip(["redirected", "dead", "unused", "offsets"]) {
            if major >= 16 {
                assert_eq!(flat(&detail[key]), listed(text, &format!("{label}: ["), ']'), "{key}");
            } else if let Some(count) =
                number(text, &[&format!("n{}", key.replace("frozen", "tuples"))])
            {
                assert_eq!(detail[key].as_array().unwrap().len() as u64, count, "{key}");
            }
        }
    }
}

fn check_transaction(record: &Record, detail: &Value) {
    let text = &record.description;
    if let Some(time) = detail["time"].as_str() {
        assert!(text.contains(&time.replace('T', " ").replace('Z', " UTC")), "{time}");
    }
    assert_eq!(flat(&detail["subxids"]), listed(text, "subxacts:", ';'));
    for (key, label) in [
        ("dropped_files", "rels:"),
        ("dropped_on_commit", "rels(commit):"),
        ("dropped_on_abort", "rels(abort):"),
    ] {
        let paths = text.split_once(label).map_or("", |(_, rest)| rest.split(';').next().unwrap());
        let file_number = |path: &str| path.rsplit('/').next().unwrap().to_owned();
        let files = detail[key].as_array().into_iter().flatten();
        let files: Vec<_> = files.map(|file| file_number(file.as_str().unwrap())).collect();
        assert_eq!(files, paths.split_whitespace().map(file_number).collect::<Vec<_>>());
    }
    if record.kind == "PREPARE" {
        assert!(text.starts_with(&format!("gid {}:", detail["gid"].as_str().unwrap())));
    }
    if let Some((_, origin)) =
        text.split_once("origin: node").filter(|_| detail["origin_lsn"].is_string())
    {
        assert_eq!(detail["origin_lsn"], word_after(origin, "lsn").unwrap());
    }
}

fn check_checkpoint(text: &str, detail: &Value) {
    let redo: Lsn = word_after(text, "redo").unwrap().parse().unwrap();
    assert_eq!(detail["redo_lsn"], json!(redo));
    assert_eq!(detail["wal_level"].as_str(), word_after(text, "wal_level"));
    assert_eq!(detail["full_page_writes"].to_string(), word_after(text, "fpw").unwrap());
    let next_xid = format!("{}:{}", detail["next_xid_epoch"], detail["next_xid"]);
    assert_eq!(next_xid, word_after(text, "; xid").unwrap());
}

fn check(record: &Record, detail: &Value, major: u8) {
    let text = &record.description;
    match (record.rmgr.as_str(), record.kind.as_str()) {
        ("Heap", _) => check_heap(record, detail),
        ("Heap2", _) => check_heap2(record, detail, major),
        ("Transaction", _) => check_transaction(record, detail),
        ("Standby", "LOCK") => {
            let fields = |lock: &Value| ["xid", "database", "relation"].map(|key| flat(&lock[key]));
            let locks = detail["locks"].as_array().unwrap().iter().flat_map(fields);
            assert_eq!(locks.flatten().collect::<Vec<_>>(), numbers_in(text));
        }
        ("Standby", "RUNNING_XACTS") => {
            assert_eq!(flat(&detail["xids"]), listed(text, " xacts:", ';'))
        }
        ("XLOG", "CHECKPOINT_ONLINE" | "CHECKPOINT_SHUTDOWN") => check_checkpoint(text, detail),
        ("XLOG", "RESTORE_POINT") => assert_eq!(detail["name"], **text),
        ("XLOG", "PARAMETER_CHANGE") => {
            assert_eq!(detail["wal_level"].as_str(), word_after(text, "wal_level="));
        }
        _ => {}
    }
    let messages = detail["invalidations"].as_array().into_iter().flatten();
    let relations = messages.filter_map(|message| number_after(message.as_str()?, "relcache:"));
    let expected = text.split("relcache").skip(1).filter_map(|rest| number_after(rest, ""));
    assert_eq!(relations.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}

#[test]
fn decoded_fields_agree_with_pg_waldump() {
    for_each_major(|major| {
        let mut unchecked: BTreeSet<_> = NUMBERS.iter().collect();
        for name in ["framing/records", "framing/wraparound", "framing/images"] {
            let fixture = Fixture::open(major, name);
            let dump = walscan("dump --format json").arg(fixture.path("wal")).run().exits(0);
            for (line, record) in dump.json_lines().iter().zip(waldump::records(&fixture)) {
                let (detail, text) = (&line["detail"], &record.description);
                let agrees = std::panic::catch_unwind(|| check(&record, detail, major));
                assert!(agrees.is_ok(), "{line}\n{text}");
                let kind = format!("{}/{}", record.rmgr, record.kind.trim_end_matches("+INIT"));
                for entry @ (_, key, labels) in NUMBERS.iter().filter(|entry| entry.0 == kind) {
                    assert_eq!(detail[key], number(text, labels).unwrap(), "{line}\n{text}");
                    unchecked.remove(entry);
                }
            }
        }
        assert!(unchecked.is_empty(), "the fixtures lack {unchecked:?}");
    });
}

/// Changes a byte in the payload of each record that lies within a page, and mends its CRC.
fn garble_payloads(fixture: &Fixture, random: &mut fastrand::Rng) {
    const HEADER_LEN: usize = 24;
    let records = waldump::records(fixture);
    let path = &files_in(&fixture.path("wal"))[0];
    let mut segment = fs::read(path).unwrap();
    for record in records.iter().take_while(|record| record.kind != "SWITCH") {
        let (start, len) = (record.lsn.0 as usize % segment.len(), record.length as usize);
        // The headers of a block take up to 29 bytes, and that of the main data up to 5.
        let payload = HEADER_LEN + 29 * record.blocks.len() + 5..len;
        if start % 8192 + len <= 8192 && !payload.is_empty() {
            let bytes = &mut segment[start..start + len];
            bytes[random.usize(payload)] = random.u8(..);
            let crc = crc_fast::crc32_iscsi(&[&bytes[HEADER_LEN..], &bytes[..20]].concat());
            bytes[20..HEADER_LEN].copy_from_slice(&crc.to_le_bytes());
        }
    }
    fs::write(path, segment).unwrap();
}

#[test]
fn a_malformed_payload_with_a_sound_crc_is_shown_and_reported() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "framing/records").private_copy();
        garble_payloads(&fixture, &mut fastrand::Rng::with_seed(major.into()));
        let run = |command| walscan(command).words("--format json").arg(fixture.path("wal")).run();
        let dump = run("dump").exits(1);
        assert!(dump.stderr.contains("malformed"), "{dump}");
        assert!(dump.json_lines().iter().any(|line| line["detail"]["malformed"].is_string()));
        assert!(!run("xacts").exits(1).json_lines().is_empty());
        assert!(!run("stats --by relation,time").json_lines().is_empty());
    });
}
