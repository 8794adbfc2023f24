//! `walscan report`, against what the other commands say of the same WAL. A browser looks at it in
//! the live tests.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Fixture, files_in, fixtures_dir, for_each_major, walscan};

fn page(flags: &str, path: &Path, status: i32) -> String {
    walscan("report").words(flags).arg(path).run().exits(status).stdout
}

fn chart(page: &str) -> Value {
    let attribute = page.split_once("data-chart=\"").unwrap().1.split_once('"').unwrap().0;
    serde_json::from_str(&attribute.replace("&quot;", "\"")).unwrap()
}

fn marks(page: &str, kind: &str) -> usize {
    chart(page)["marks"].as_array().unwrap().iter().filter(|mark| mark["kind"] == kind).count()
}

fn bytes(cells: &Value) -> u64 {
    cells.as_array().unwrap().iter().map(|cell| cell[1].as_u64().unwrap()).sum()
}

#[test]
fn the_chart_has_every_byte_and_every_statement() {
    for_each_major(|major| {
        let data = Fixture::open(major, "operations/cases").path("data");
        let json =
            |words| walscan(words).words("--format json").arg(&data).run().exits(0).json_lines();
        let page = page("--jobs 3", &data, 0);
        let chart = chart(&page);
        let series =
            chart["series"].as_array().unwrap().iter().map(|series| bytes(&series["cells"]));
        let total = json("stats").iter().map(|line| line["bytes"].as_u64().unwrap()).sum::<u64>();
        assert_eq!(series.sum::<u64>() + bytes(&chart["rest"]), total);
        assert_eq!(marks(&page, "loss") + marks(&page, "ddl"), json("ddl --all").len());
        assert_eq!(
            marks(&page, "checkpoint"),
            json("dump --type CHECKPOINT_ONLINE,CHECKPOINT_SHUTDOWN").len()
        );
        assert!(page == self::page("--jobs 1", &data, 0));
    });
}

#[test]
fn it_opens_with_what_happened_and_gives_the_way_back() {
    let demo = fixtures_dir().join("demo");
    let page = page("", &demo, 0);
    assert!(page.contains("<li>At 06:46:12, transaction 1125 truncated public.orders.</li>"));
    assert!(page.contains("walscan extract --table public.orders --xid 1125"));
    assert!(!page.contains("--format undo") && !page.contains("paid"));
    assert!(self::page("--min-rows 1", &demo, 0).contains("deleted 1 row from public.orders"));
    for flags in ["--exclude-table orders", "--table payments", "--end 8/B0815000"] {
        assert!(
            self::page(flags, &demo, 0).contains("shows no table dropped or truncated"),
            "{flags}"
        );
    }
}

#[test]
fn promotions_and_gaps_are_marked() {
    let promoted = walscan("report").arg(Fixture::open(17, "framing/timelines").path("wal")).run();
    assert_eq!(marks(&promoted.stdout, "promotion"), 1);
    let fixture = Fixture::open(17, "operations/busy").private_copy();
    fs::remove_file(&files_in(&fixture.path("wal"))[1]).unwrap();
    let broken = page("", &fixture.path("wal"), 1);
    assert!(marks(&broken, "gap") == 1 && broken.contains("this account may be incomplete"));
}

#[test]
fn a_range_with_no_time_in_it_has_a_page_too() {
    let page = page("--start 8/B0814AC0 --end 8/B0814B58", &fixtures_dir().join("demo"), 0);
    assert!(page.contains("public.orders") && !page.contains("data-chart=\""));
}
