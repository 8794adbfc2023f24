//! The scratch servers do what the other tests rely on.

use crate::support::{Server, for_each_major};

#[test]
fn a_server_survives_a_crash_and_a_failover_and_leaves_nothing_behind() {
    for_each_major(|major| {
        let mut primary = Server::started(major);
        assert!(primary.value("SHOW server_version_num").starts_with(&major.to_string()));
        primary.sql("CREATE TABLE t AS SELECT 1 AS id");
        let mut unfinished = primary.session();
        unfinished.sql("BEGIN; INSERT INTO t VALUES (2)");
        primary.crash();
        assert!(unfinished.try_sql("COMMIT").is_err());
        primary.start();

        let standby = primary.standby();
        primary.sql("INSERT INTO t VALUES (3)");
        standby.catch_up_with(&primary);
        standby.promote();
        standby.sql("INSERT INTO t VALUES (4)");
        assert_eq!(standby.column("SELECT id FROM t ORDER BY id"), ["1", "3", "4"]);

        let dir = primary.dir().to_owned();
        drop(primary);
        assert!(!dir.exists());
    });
}
