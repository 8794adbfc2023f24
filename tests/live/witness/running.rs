//! Rewinds that a script cannot tell: a streaming standby, and the server's own background work.

use super::history::WITNESS;
use super::stream::read_streams;
use crate::support::{Server, Verdict, for_each_major, walscan};

const SCHEMA: &str = "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR TABLE t";
const CHOICE: &str = "--database postgres --publication pub";

/// Judges the running server, then stops it, writes the slot `rewound` and starts it.
fn rewind(server: &mut Server, target: walscan::Lsn) {
    let find_restart = walscan(&format!("find-restart --format json --lsn {target} {CHOICE}"));
    find_restart.arg(server.data_dir()).run().report().is(Verdict::Safe);
    server.stop();
    let create = walscan(&format!("slot create rewound --plugin pgoutput --lsn {target} {CHOICE}"));
    create.arg(server.data_dir()).run().exits(0);
    server.start();
}

#[test]
fn a_slot_lost_in_a_failover_is_written_on_the_promoted_standby() {
    for_each_major(|major| {
        let mut primary = Server::started(major);
        primary.sql(SCHEMA);
        let mut standby = primary.standby();
        primary.sql(&format!(
            "SELECT pg_create_logical_replication_slot('{WITNESS}', 'test_decoding')"
        ));
        primary.sql("INSERT INTO t VALUES (1)");
        let target = primary.lsn();
        primary.sql(&format!("SELECT pg_replication_slot_advance('{WITNESS}', '{target}')"));
        primary.sql("INSERT INTO t VALUES (2)");
        standby.catch_up_with(&primary);
        standby.promote();
        // The old primary, which has the witness, goes on exactly as the new one does.
        for server in [&primary, &standby] {
            server.each(&["UPDATE t SET id = 3 WHERE id = 1", "VACUUM FREEZE"]);
        }

        rewind(&mut standby, target);
        let streams = read_streams(&mut standby, "rewound");
        assert_eq!(streams, read_streams(&mut primary, WITNESS));
        assert_eq!(streams.map(|stream| stream.unwrap().len()), [6, 4]);
    });
}

#[test]
fn autovacuum_leaves_a_rewind_safe() {
    const ROWS: usize = 2000;
    for_each_major(|major| {
        let mut server = Server::started_with(major, "autovacuum = on\nautovacuum_naptime = 1");
        server.each(&[SCHEMA, "CHECKPOINT"]);
        let target = server.lsn();
        server.session().sql(&format!(
            "INSERT INTO t SELECT generate_series(1, {ROWS}); COMMIT; DELETE FROM t"
        ));
        server.wait_until(
            "SELECT autovacuum_count > 0 AND autoanalyze_count > 0 FROM pg_stat_user_tables",
        );

        rewind(&mut server, target);
        let lengths = read_streams(&mut server, "rewound").map(|stream| stream.unwrap().len());
        assert_eq!(lengths, [2 * (ROWS + 2), 2 * (ROWS + 1)]);
    });
}
