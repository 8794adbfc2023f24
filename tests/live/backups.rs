//! What `verify` says of base backups, and `xacts` of a recovery target, against real recoveries.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::archiving::{archive_segment, archiving_server, recover, restore};
use crate::support::{Outcome, Server, for_oldest_and_newest, majors, walscan};

const NO_WAL: &[&str] = &["--wal-method=none"];

fn verify(flags: &str, backup: Option<&Server>, archive: &Path) -> Outcome {
    let command = walscan("verify --format json").words(flags);
    backup.into_iter().fold(command, |it, backup| it.arg(backup.data_dir())).arg(archive).run()
}

fn given(outcome: &Outcome) -> Value {
    let backups = outcome.json()["backups"].take();
    backups.as_array().unwrap().iter().find(|backup| backup["given"] == true).unwrap().clone()
}

/// Each row has the time of its commit.
fn last_commit(server: &Server) -> Value {
    let time = "to_char(pg_xact_commit_timestamp(xmin), 'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"')";
    server.value(&format!("SELECT {time} FROM t ORDER BY id DESC LIMIT 1")).into()
}

fn insert(server: &Server, id: u32) -> String {
    server.sql(&format!("INSERT INTO t VALUES ({id})"));
    archive_segment(server)
}

fn fails_to_recover(backup: &Server, archive: &Path, target: &str) -> String {
    let restored = restore(backup, archive, target);
    let output = restored.command("postgres").arg("-k").arg(restored.dir()).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn a_backup_recovers_exactly_as_far_as_verify_says() {
    for_oldest_and_newest(|major| {
        let (server, archive) = archiving_server(major, "track_commit_timestamp = on");
        server.sql("CREATE TABLE t (id int)");
        let backup = server.base_backup(NO_WAL);
        let segments = [1, 2, 3, 4].map(|id| insert(&server, id));
        server.sql("SELECT pg_sleep(1.1); CHECKPOINT");
        archive_segment(&server);
        let rows = |target: &str| recover(&backup, &archive, target).column("TABLE t ORDER BY 1");

        let whole = verify("", Some(&backup), &archive).exits(0);
        let (report, found) = (whole.json(), given(&whole));
        assert_eq!(report["backups"].as_array().unwrap().len(), 1, "{report:#}");
        assert_eq!(
            (&found["status"], &found["last_commit_time"]),
            (&json!("covered"), &last_commit(&server))
        );
        assert_eq!(report["timelines"][0]["last_commit_time"], found["last_commit_time"]);
        let [lsn, time] =
            ["lsn", "time"].map(|key| found[format!("last_commit_{key}")].as_str().unwrap());
        assert_eq!(rows(&format!("recovery_target_lsn = '{lsn}'")), ["1", "2", "3", "4"]);
        let by_time =
            format!("recovery_target_time = '{}'", time.replace('T', " ").replace('Z', "+00"));
        assert_eq!(rows(&format!("{by_time}\nrecovery_target_inclusive = off")), ["1", "2", "3"]);
        assert!(
            fails_to_recover(&backup, &archive, &by_time)
                .contains("before configured recovery target")
        );

        let xid = server.value("SELECT xmin FROM t WHERE id = 2");
        let line = walscan(&format!("xacts --format json --xid {xid}")).arg(&archive).run().json();
        let target = line["recovery_target_lsn"].as_str().unwrap();
        assert_eq!(rows(&format!("recovery_target_lsn = '{target}'")), ["1"]);

        let start = found["start_lsn"].as_str().unwrap();
        let cut = verify(
            &format!("--end {}", start.parse::<walscan::Lsn>().unwrap() + 1),
            Some(&backup),
            &archive,
        );
        assert_eq!(given(&cut.exits(3))["status"], "unchecked");
        assert_eq!(
            given(&verify(&format!("--start {lsn}"), Some(&backup), &archive).exits(0)),
            found
        );
        assert_eq!(
            verify(&format!("--start {lsn}"), None, &archive).exits(0).json()["backups"],
            json!([])
        );

        fs::remove_file(archive.join(&segments[2])).unwrap();
        let stopped = given(&verify("", Some(&backup), &archive).exits(1));
        assert_eq!(stopped["last_commit_time"], last_commit(&recover(&backup, &archive, "")));
        assert!(stopped["cause"].as_str().unwrap().contains(&segments[2]), "{stopped:#}");
    });
}

#[test]
fn a_backup_whose_first_segment_is_missing_is_not_covered() {
    let (server, archive) = archiving_server(*majors().last().unwrap(), "");
    server.sql("CREATE TABLE t (id int)");
    let old = server.base_backup(NO_WAL);
    insert(&server, 1);
    let new = server.base_backup(&["--wal-method=none", "--format=tar", "--gzip"]);
    let last = insert(&server, 2);
    let start = given(&verify("", Some(&old), &archive))["start_lsn"].take();
    let first = server.value(&format!("SELECT pg_walfile_name('{}')", start.as_str().unwrap()));
    for file in crate::support::files_in(&archive) {
        if file.extension().is_none() && file <= archive.join(&first) {
            fs::remove_file(file).unwrap();
        }
    }

    let by_labels = verify("", None, &archive).exits(0).json();
    let states: Vec<_> =
        by_labels["backups"].as_array().unwrap().iter().map(|it| &it["status"]).collect();
    assert_eq!(states, ["not-covered", "covered"], "{by_labels:#}");
    assert_eq!(given(&verify("", Some(&new), &archive).exits(0))["status"], "covered");
    let renamed = server.dir().join("monday.tar.gz");
    fs::copy(new.data_dir().join("base.tar.gz"), &renamed).unwrap();
    let alone = walscan("verify --format json").arg(renamed).arg(archive.join(last)).run();
    assert_eq!(given(&alone.exits(1))["status"], "not-covered");
    let text = walscan("verify").arg(old.data_dir()).arg(&archive).run().exits(1).stdout;
    assert!(text.starts_with("BROKEN  1 backup not covered, "), "{text}");
    assert!(fails_to_recover(&old, &archive, "").contains("could not locate required checkpoint"));
}

#[test]
fn a_backup_follows_the_timeline_that_descends_from_it() {
    let (primary, archive) =
        archiving_server(*majors().last().unwrap(), "track_commit_timestamp = on");
    primary.sql("CREATE TABLE t (id int)");
    let standby = primary.standby();
    insert(&primary, 1);
    standby.catch_up_with(&primary);
    let of_standby = standby.base_backup(NO_WAL);
    fs::remove_file(of_standby.data_dir().join("standby.signal")).unwrap();
    insert(&primary, 2);
    standby.catch_up_with(&primary);
    standby.promote();
    insert(&standby, 3);
    let abandoned = primary.base_backup(NO_WAL);
    insert(&primary, 4);

    for (backup, timeline, target) in
        [(&of_standby, 2, ""), (&abandoned, 1, "recovery_target_timeline = 1")]
    {
        let found = given(&verify("", Some(backup), &archive).exits(0));
        let expected = json!([timeline, last_commit(&recover(backup, &archive, target))]);
        assert_eq!(
            json!([found["end_timeline"], found["last_commit_time"]]),
            expected,
            "{found:#}"
        );
    }
    let elsewhere = verify("--timeline 2", Some(&abandoned), &archive).exits(1);
    assert_eq!(given(&elsewhere)["status"], "not-covered");
}
