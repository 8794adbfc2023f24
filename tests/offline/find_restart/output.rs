//! The report as text, as JSON and in a file.

use super::{ANY_MAJOR, Facts, find_restart};
use crate::support::{
    Fixture, Verdict, Walscan, fixtures_dir, for_each_major, scratch_dir, walscan,
};

fn demo(args: &str) -> Walscan {
    walscan("find-restart --lsn 8/B0814AC0 --table public.orders")
        .words(args)
        .arg(fixtures_dir().join("demo/pg_wal"))
}

#[test]
fn the_demo_leads_with_its_verdict_and_fits_a_screen() {
    let text = demo("").run().exits(1).stdout;
    assert!(text.starts_with("UNSAFE"), "{text}");
    assert!(text.lines().count() <= 40 && !text.contains('\x1b'), "{text}");
    for phrase in
        ["public.orders", "truncated", "shop", "PostgreSQL 17", "restart point", "earliest safe"]
    {
        assert!(text.contains(phrase), "no {phrase:?} in\n{text}");
    }
}

#[test]
fn the_demos_earliest_safe_target_is_safe() {
    let report = demo("--format json").run().report().is(Verdict::Unsafe);
    assert!(report.restart_lsn.is_some() && report.restart_lsn < report.nearest_running_xacts_lsn);
    let earliest = report.earliest_safe_lsn.unwrap();
    let command = walscan(&format!("find-restart --lsn {earliest} --table public.orders"));
    assert!(command.arg(fixtures_dir().join("demo")).run().exits(0).stdout.starts_with("SAFE"));
}

#[test]
fn json_has_every_promised_key() {
    let json = demo("--format json").run().json();
    assert_eq!(json["format_version"], 1);
    let report_keys = "verdict target_lsn nearest_running_xacts_lsn restart_lsn consistent_lsn catalog_xmin end_lsn \
        earliest_safe_lsn replayed_transactions required_segments tables plan findings";
    let finding_keys = "code severity lsn xid time relation operation message hint";
    for (object, keys) in [(&json, report_keys), (&json["findings"][0], finding_keys)] {
        for key in keys.split(' ') {
            assert!(object.get(key).is_some(), "no {key} in {object:#}");
        }
    }
}

#[test]
fn output_replaces_a_file_and_keeps_the_exit_status() {
    let dir = scratch_dir();
    let file = dir.path().join("report.json");
    std::fs::write(&file, "an older report").unwrap();
    let outcome = demo("--format json").arg("--output").arg(&file).run().exits(1);
    assert_eq!(outcome.stdout, "");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), demo("--format json").run().stdout);
    assert_eq!(crate::support::files_in(dir.path()), [file]);
}

#[test]
fn a_failed_run_leaves_the_output_file_alone() {
    let dir = scratch_dir();
    let file = dir.path().join("report");
    std::fs::write(&file, "an older report").unwrap();
    demo("--table no_such_table").arg("--output").arg(&file).run().exits(2);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "an older report");
}

#[test]
fn the_report_is_the_same_at_any_number_of_jobs() {
    let check = |major, name| {
        let fixture = Fixture::open(major, name);
        let target = Facts::of(&fixture).commits[2].lsn;
        let report =
            |args| find_restart(&fixture, "data", &format!("--lsn {target} {args}")).run().json();
        assert!(report("--jobs 1") == report("--jobs 7 --no-mmap"), "{name}");
    };
    for_each_major(|major| check(major, "operations/busy"));
    check(ANY_MAJOR, "operations/cases");
}
