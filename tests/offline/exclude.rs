//! `--exclude-table`, in every command that reads.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Fixture, fixtures_dir, walscan};

fn lines(words: &str, path: &std::path::Path) -> Vec<Value> {
    walscan(words).words("--format json").arg(path).run().exits(0).json_lines()
}

fn tables_in_ddl(flags: &str) -> BTreeSet<String> {
    let lines = lines(&format!("ddl {flags}"), &Fixture::open(17, "operations/cases").path("data"));
    lines.iter().filter_map(|line| line["relation"].as_str().map(str::to_owned)).collect()
}

#[test]
fn a_pattern_takes_out_the_tables_that_match_and_their_partitions() {
    let all = tables_in_ddl("--all");
    let hidden = |flags: &str| -> Vec<String> {
        all.difference(&tables_in_ddl(&format!("--all --exclude-table {flags}"))).cloned().collect()
    };
    assert_eq!(hidden("T_DRO?"), ["public.t_drop"]);
    assert_eq!(
        hidden("t_refresh*,t_reindex"),
        ["public.t_refresh", "public.t_refresh_concurrently", "public.t_reindex"]
    );
    assert_eq!(hidden("t_truncate_leaf"), ["public.t_truncate_leaf__low"]);
    assert_eq!(hidden("t_drop_partition"), ["public.t_drop_partition__low"]);
    assert_eq!(hidden("*.t_quoted*"), [r#""Sales"."t_quoted Order, ""Lines""""#]);
    assert!(hidden("t_quoted*").is_empty() && hidden("\"t_dro?\"").is_empty());
    let chosen = tables_in_ddl("--table t_truncate_parent --exclude-table *__low,*__rest");
    assert_eq!(
        Vec::from_iter(chosen),
        ["public.t_truncate_parent", "public.t_truncate_parent__high"]
    );
}

#[test]
fn an_old_name_does_not_hide_what_happens_under_a_new_one() {
    let lives = tables_in_ddl("--table t_many_lives --exclude-table t_many_lives");
    assert_eq!(
        Vec::from_iter(lives),
        ["public.t_many_lives__second", "public.t_many_lives__third"]
    );
}

#[test]
fn every_reading_command_leaves_out_the_table_and_keeps_the_others() {
    let demo = fixtures_dir().join("demo");
    for words in ["dump", "stats --by relation", "changes", "changes --publication shop_events"] {
        let text = |flags| Value::from(lines(&format!("{words} {flags}"), &demo)).to_string();
        let (all, rest) = (text(""), text("--exclude-table pay*"));
        assert!(all.contains("payments") && !rest.contains("payments"), "{words}");
        assert!(rest.contains("orders"), "{words}");
    }
    walscan("dump --no-names --exclude-table a").arg(&demo).run().refuses(&["--no-names"]);
    walscan("ddl --exclude-table a.b.c").arg(&demo).run().refuses(&["--exclude-table a.b.c"]);
    walscan("find-restart --lsn 1 --exclude-table a").arg(&demo).run().refuses(&["unexpected"]);
}

#[test]
fn xacts_leaves_out_the_transactions_that_touch_nothing_else() {
    let demo = fixtures_dir().join("demo");
    let truncate = &lines("ddl", &demo)[0]["xid"];
    let (all, rest) = (lines("xacts", &demo), lines("xacts --exclude-table orders", &demo));
    let is_about = |line: &Value, table: &str| line["tables"].to_string().contains(table);
    let expected = all.iter().filter(|line| {
        is_about(line, "public.payments")
            || !(is_about(line, "public.orders") || line["xid"] == *truncate)
    });
    assert!(rest.iter().eq(expected) && !rest.is_empty() && rest.len() < all.len());
}
