//! `walscan xacts`, against `pg_waldump` and the SQL that wrote the fixtures.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use walscan::Lsn;

use crate::support::{Fixture, Outcome, files_in, for_each_major, walscan};
use crate::waldump;

fn xacts(fixture: &Fixture, folder: &str, flags: &str) -> Outcome {
    walscan("xacts --format json").words(flags).arg(fixture.path(folder)).run()
}

fn lsn(value: &Value) -> Lsn {
    value.as_str().unwrap().parse().unwrap()
}

/// A transaction's rows in users' tables, as `[name, inserted, updated, deleted]`.
fn rows(line: &Value) -> Value {
    let tables = line["tables"].as_array().unwrap().iter();
    let users = tables.filter(|table| table["relation_oid"].as_u64() >= Some(16384));
    users.map(|t| json!([t["relation"], t["inserted"], t["updated"], t["deleted"]])).collect()
}

#[test]
fn commits_and_sizes_are_pg_waldumps() {
    for_each_major(|major| {
        for name in ["framing/records", "framing/wraparound", "framing/boundaries"] {
            let fixture = Fixture::open(major, name);
            let lines = xacts(&fixture, "wal", "--jobs 3").exits(0).json_lines();
            let committed = lines.iter().filter(|line| line["outcome"] == "committed");
            let commit =
                |l: &Value| json!({"lsn": l["finish_lsn"], "time": l["time"], "xid": l["xid"]});
            assert_eq!(
                committed.map(commit).collect::<Value>(),
                fixture.facts()["commits"],
                "{name}"
            );

            let records = waldump::records(&fixture);
            let owned = records.iter().filter(|r| r.xid != 0 || r.kind.ends_with("_PREPARED"));
            let bytes = lines.iter().map(|line| line["bytes"].as_u64().unwrap());
            assert_eq!(
                bytes.sum::<u64>(),
                owned.map(|record| record.length).sum::<u64>(),
                "{name}"
            );

            let firsts: BTreeMap<_, _> = records.iter().rev().map(|r| (r.xid, r.lsn)).collect();
            for line in lines.iter().filter(|line| line["first_lsn"].is_string()) {
                assert!(
                    lsn(&line["first_lsn"]) <= firsts[&line["xid"].as_u64().unwrap()],
                    "{line}"
                );
            }
            assert_eq!(xacts(&fixture, "wal", "--jobs 1").json_lines(), lines);
        }
    });
}

/// The statements are those of `fixtures/maker/sql/records.sql`.
#[test]
fn rows_are_those_that_the_statements_changed() {
    for_each_major(|major| {
        let lines =
            xacts(&Fixture::open(major, "framing/records"), "wal", "").exits(0).json_lines();
        let counts = |line: &Value| {
            ["inserted", "updated", "deleted"]
                .map(|key| line["tables"][0][key].as_u64().unwrap_or(0))
        };
        let found =
            |wanted: &dyn Fn(&Value) -> bool| lines.iter().find(|line| wanted(line)).unwrap();
        assert_eq!(counts(&lines[0]), [20, 0, 0]);
        assert_eq!([2, 3].map(|index| counts(&lines[index])), [[0, 1, 0]; 2]);
        let (upsert, lock, copy) = (&lines[5], &lines[6], &lines[7]);
        assert_eq!([upsert, lock, copy].map(counts), [[1, 1, 0], [0, 0, 0], [10, 0, 0]]);
        assert_eq!(counts(found(&|line| line["subtransactions"] == 66)), [66, 0, 0]);
        assert_eq!(found(&|line| line["gid"] == "kept")["outcome"], "committed");
        assert_eq!(found(&|line| line["gid"] == "undone")["outcome"], "aborted");
        let replicated = found(&|line| line["origin_lsn"] == "0/2000");
        assert_eq!((&replicated["origin"], counts(replicated)), (&json!(1), [1, 0, 0]));
    });
}

#[test]
fn savepoints_and_crashes_have_their_outcomes() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/cases");
        let (facts, lines) = (fixture.facts(), xacts(&fixture, "data", "").exits(0).json_lines());
        let of_case = |case: &str| -> Vec<_> {
            let range = lsn(&facts["cases"][case]["before"])..lsn(&facts["cases"][case]["after"]);
            let began = |line: &&Value| range.contains(&lsn(&line["first_lsn"]));
            lines.iter().filter(began).map(|line| json!([line["outcome"], rows(line)])).collect()
        };
        let kept = json!(["committed", [["public.t_savepoint_rolled_back", 2, 0, 0]]]);
        assert_eq!(of_case("savepoint_rolled_back").last(), Some(&kept));
        assert_eq!(of_case("rolled_back"), [json!(["aborted", []])]);
        assert!(of_case("crashed").contains(&json!(["crashed", []])));
        assert!(of_case("prepared_across_crash").iter().all(|line| line[0] == "committed"));

        let chosen = xacts(&fixture, "data", "--table t_untouched").exits(0).json_lines();
        assert_eq!(
            chosen.iter().map(rows).collect::<Value>(),
            json!([[["public.t_untouched", 1, 0, 0]]])
        );
        assert_eq!(chosen[0]["database"], "shop");
    });
}

#[test]
fn open_lists_what_has_not_ended() {
    for_each_major(|major| {
        let lines = xacts(&Fixture::open(major, "operations/running"), "data", "--open").exits(0);
        let mut outcomes: Vec<_> =
            lines.json_lines().iter().map(|l| l["outcome"].to_string()).collect();
        outcomes.sort();
        assert_eq!(outcomes, ["\"open\"", "\"prepared\""], "{lines}");
    });
}

#[test]
fn a_range_or_a_search_gives_whole_transactions() {
    let fixture = Fixture::open(17, "operations/busy");
    let all = xacts(&fixture, "data", "").exits(0).json_lines();
    let target = fixture.lsn("target");
    let later: Vec<_> =
        all.iter().filter(|line| lsn(&line["finish_lsn"]) >= target).cloned().collect();
    assert_eq!(xacts(&fixture, "data", &format!("--start {target}")).exits(0).json_lines(), later);

    let spanning = later.iter().find(|line| lsn(&line["first_lsn"]) < target).unwrap();
    let (xid, finish, first) = (&spanning["xid"], &spanning["finish_lsn"], &spanning["first_lsn"]);
    for flags in
        [format!("--xid {xid}"), format!("--lsn {}", lsn(finish)), format!("--lsn {}", lsn(first))]
    {
        assert_eq!(xacts(&fixture, "data", &flags).exits(0).json(), *spanning, "{flags}");
    }
    let open = xacts(&fixture, "data", &format!("--open --end {target}")).exits(0).json_lines();
    assert!(open.iter().any(|line| line["xid"] == *xid));
    xacts(&fixture, "data", "--xid 99999").refuses(&["transaction 99999 wrote nothing"]);
    xacts(&fixture, "data", "--lsn FF/0").refuses(&["no record at or after FF/0"]);
}

#[test]
fn a_subtransaction_leads_to_its_transaction() {
    let fixture = Fixture::open(13, "framing/records");
    let lines = xacts(&fixture, "wal", "").json_lines();
    let top = lines.iter().find(|line| line["subtransactions"] == 66).unwrap();
    let flags = format!("--xid {}", top["xid"].as_u64().unwrap() + 30);
    assert_eq!(xacts(&fixture, "wal", &flags).exits(0).json(), *top);
}

#[test]
fn sorting_keeps_the_largest() {
    let fixture = Fixture::open(17, "framing/records");
    let mut all = xacts(&fixture, "wal", "").json_lines();
    all.sort_by_key(|line| std::cmp::Reverse(line["bytes"].as_u64()));
    assert_eq!(xacts(&fixture, "wal", "--sort size -n 3").exits(0).json_lines(), all[..3]);
}

#[test]
fn an_end_lost_in_a_gap_is_not_called_a_crash() {
    let fixture = Fixture::open(17, "operations/busy").private_copy();
    let all = xacts(&fixture, "wal", "").json_lines();
    let segment = |line: &Value, key: &str| lsn(&line[key]).0 >> 20;
    let spanning =
        all.iter().find(|line| segment(line, "first_lsn") < segment(line, "finish_lsn")).unwrap();
    let lost = segment(spanning, "finish_lsn") - segment(&all[0], "first_lsn");
    fs::remove_file(&files_in(&fixture.path("wal"))[lost as usize]).unwrap();

    let lines = xacts(&fixture, "wal", "").exits(1).json_lines();
    let line = lines.iter().find(|line| line["xid"] == spanning["xid"]).unwrap();
    assert_eq!((&line["outcome"], &line["whole"]), (&json!("unknown"), &json!(false)));
}

#[test]
fn only_a_commit_has_a_recovery_target_and_it_is_the_record_before() {
    let fixture = Fixture::open(17, "framing/records");
    let records = waldump::records(&fixture);
    let lines = xacts(&fixture, "wal", "").exits(0).json_lines();
    assert!(lines.iter().any(|line| line["outcome"] == "aborted"));
    for line in lines {
        let is_commit = |pair: &&[waldump::Record]| {
            line["outcome"] == "committed" && pair[1].lsn == lsn(&line["finish_lsn"])
        };
        let before = records.windows(2).find(is_commit).map(|pair| pair[0].lsn);
        assert_eq!(line["recovery_target_lsn"], json!(before), "{line}");
    }
}
