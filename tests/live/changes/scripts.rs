//! The expected scripts of the offline tests, applied by real servers; and how a strict one fails.

use std::fs;

use super::{apply_text, changes, contents, copy_database};
use crate::support::{Server, assert_same_text, fixtures_dir, for_each_major};

fn script(name: &str) -> String {
    fs::read_to_string(fixtures_dir().join(format!("scripts/{name}.sql"))).unwrap()
}

#[test]
fn the_expected_scripts_repeat_their_history_and_take_it_back() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql(&script("tables"));
        copy_database(&server, "behind");
        let before = contents(&server, "postgres");
        server.each(&script("history").lines().collect::<Vec<_>>());
        for undo in ["undo", "strict-undo"] {
            apply_text(&server, "behind", &script("sql"));
            assert_same_text(&contents(&server, "behind"), &contents(&server, "postgres"));
            apply_text(&server, "behind", &script(undo));
            assert_same_text(&contents(&server, "behind"), &before);
        }
    });
}

#[test]
fn a_strict_script_commits_only_whole_transactions_and_fails_in_psql() {
    let server = Server::started(17);
    server.sql("CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE trees AS SELECT ev_action FROM pg_rewrite");
    copy_database(&server, "behind");
    let start = server.lsn();
    server.each(&[
        "INSERT INTO keyed VALUES (1)",
        "BEGIN; INSERT INTO keyed SELECT generate_series(2, 9999);
         SAVEPOINT s; DELETE FROM trees; COMMIT",
        "INSERT INTO keyed VALUES (0)",
    ]);
    let file = server.dir().join("strict.sql");
    let script = changes(&server, start, "--strict --work-mem 64kB").run().exits(3);
    fs::write(&file, script.stdout).unwrap();
    let psql =
        server.command("psql").args(["-Xq", "-d", "behind", "-f"]).arg(file).output().unwrap();
    assert_eq!(psql.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&psql.stderr).contains("this script is incomplete"));
    assert_eq!(server.connect("behind").unwrap().column("TABLE keyed"), ["1"]);
}
