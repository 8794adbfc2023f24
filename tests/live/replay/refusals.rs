//! A stream that would be wrong is a PostgreSQL error, before any row.

use std::fs;

use walscan::Lsn;

use super::gap::{Gap, PGOUTPUT, assert_same, create_slot, flushed, newest_major, wait_for_slots};
use crate::support::{Consumer, Received, Relay, Server, copy_tree, scratch_dir};

/// Starts the slot `orders`, which must fail with each of `phrases`, and with no row before.
#[track_caller]
fn assert_refused(server: &Server, relay: &Relay, options: &str, phrases: &[&str]) {
    let mut consumer = Consumer::connect(&relay.socket(), "postgres");
    let error = consumer.start("orders", Lsn(0), options).err().unwrap_or_else(|| {
        loop {
            match consumer.receive() {
                Ok(Received::Keepalive(_)) if !relay.log().contains("replayed") => {}
                Ok(received) => panic!("{received:?} in place of {phrases:?}"),
                Err(error) => break error,
            }
        }
    });
    assert!(phrases.iter().all(|phrase| error.0.contains(phrase)), "{error}");
    drop(consumer);
    wait_for_slots(server);
}

/// A relay in front of `server` that reads `files`' data directory.
fn relay_reading(server: &Server, files: &Server, target: Lsn) -> Relay {
    let words = format!("--slot orders --lsn {target} --wal-timeout 0");
    Relay::start(Relay::command(server).words(&words).arg(files.data_dir()))
}

#[test]
fn what_cannot_be_sent_is_refused_by_name() {
    let gap = Gap::begin(Server::started(newest_major().max(15)));
    let (server, relay) = (&gap.server, gap.relay());
    gap.insert(0..3, 10);
    assert_refused(server, &relay, PGOUTPUT, &["\"orders\" does not exist"]);

    server.sql("SELECT pg_create_logical_replication_slot('orders', 'pgoutput', false, true)");
    assert_refused(server, &relay, PGOUTPUT, &["two_phase"]);
    server.sql("SELECT pg_drop_replication_slot('orders')");
    let seam = gap.close();
    assert_refused(server, &relay, &format!("{PGOUTPUT}, binary 'true'"), &["binary"]);
    let two_phase = "proto_version '3', publication_names 'everything', two_phase 'on'";
    assert_refused(server, &relay, two_phase, &["two_phase"]);
    assert_eq!(server.value("SELECT bool_or(two_phase) FROM pg_replication_slots"), "f");
    assert_refused(server, &Relay::of(server, "--slot orders"), PGOUTPUT, &["--lsn"]);
    let far_ahead = Relay::of(server, "--slot orders --lsn 77/0");
    assert_refused(server, &far_ahead, PGOUTPUT, &["77/0", "past the end"]);
    assert_refused(server, &Relay::of(server, "--slot orders --lsn 0/8"), PGOUTPUT, &["older WAL"]);

    // The server has the last word on who may have the slot.
    let mut holder = Consumer::connect(&server.socket(), "postgres");
    holder.start("orders", Lsn(0), PGOUTPUT).unwrap();
    let mut consumer = Consumer::connect(&relay.socket(), "postgres");
    let error = consumer.start("orders", Lsn(0), PGOUTPUT).unwrap_err();
    assert!(error.0.contains("is active for PID"), "{error}");
    holder.stop().unwrap();
    consumer.start("orders", Lsn(0), PGOUTPUT).unwrap();
    assert_same(consumer.read_until(seam).unwrap(), gap.witness(seam));
    consumer.stop().unwrap();
    let mut elsewhere = Consumer::connect(&relay.socket(), "template1");
    let error = elsewhere.start("orders", Lsn(0), PGOUTPUT).unwrap_err();
    assert!(error.0.contains("was not created in this database"), "{error}");

    // With nothing to replay, and on other slots, the options are the server's affair.
    for (slot, from) in [("orders", seam), ("witness", Lsn(0))] {
        let mut consumer = Consumer::connect(&relay.socket(), "postgres");
        consumer.start(slot, from, &format!("{PGOUTPUT}, binary 'true'")).unwrap();
        assert_eq!(consumer.read_until(seam).unwrap().is_empty(), slot == "orders");
    }
}

#[test]
fn wal_with_a_gap_or_a_row_that_cannot_be_decoded_gives_no_row() {
    let gap = Gap::begin(Server::started(newest_major()));
    let server = &gap.server;
    gap.insert(0..3, 10);
    server.sql("SELECT pg_switch_wal()");
    gap.insert(3..6, 10);
    let missing = server.value("SELECT pg_walfile_name(pg_switch_wal())");
    gap.insert(6..9, 10);
    gap.close();
    let dir = scratch_dir();
    copy_tree(&server.wal_dir(), &dir.path().join("wal"));
    fs::remove_file(dir.path().join("wal").join(&missing)).unwrap();
    let command =
        Relay::command(server).words(&format!("--slot orders --lsn {} --pgdata", gap.target));
    let relay = Relay::start(command.arg(server.data_dir()).arg(dir.path().join("wal")));
    assert_refused(server, &relay, PGOUTPUT, &[&missing]);

    server.each(&[
        "CREATE EXTENSION pg_trgm",
        "CREATE TYPE secret",
        "CREATE FUNCTION secret_in(cstring) RETURNS secret LANGUAGE internal STRICT AS 'textin'",
        "CREATE FUNCTION secret_out(secret) RETURNS cstring LANGUAGE c STRICT AS 'pg_trgm', 'gtrgm_out'",
        "CREATE TYPE secret (INPUT = secret_in, OUTPUT = secret_out, LIKE = text)",
        "CREATE TABLE vault AS SELECT 'x'::secret AS value",
        "SELECT pg_drop_replication_slot('orders')",
    ]);
    gap.close();
    assert_refused(server, &gap.relay(), PGOUTPUT, &["secret"]);
}

#[test]
fn the_wal_must_be_this_servers() {
    let gap = Gap::begin(Server::started(newest_major()));
    let (old_primary, target) = (&gap.server, gap.target);
    gap.insert(0..3, 10);
    let promoted = old_primary.standby();
    promoted.catch_up_with(old_primary);
    promoted.promote();
    let mut twin = old_primary.copy();
    fs::remove_file(twin.data_dir().join("postmaster.pid")).unwrap();
    twin.start();
    let mut stranger = Server::new(newest_major(), &["--data-checksums"]);
    stranger.start();

    // The old primary's next record is long, and covers the place where the others make their slots.
    old_primary.sql("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 900000))");
    gap.insert(3..6, 10);
    gap.close();
    for server in [&promoted, &twin, &stranger] {
        server.sql("CREATE TABLE later AS SELECT generate_series(1, 50)");
        create_slot(server, "orders", "pgoutput");
    }
    for (server, files, phrases) in [
        (&stranger, old_primary, &["system identifier"][..]),
        (&promoted, old_primary, &["server is on timeline 2", "part at"]),
        (&twin, old_primary, &["another copy of the cluster"]),
    ] {
        assert_refused(server, &relay_reading(server, files, target), PGOUTPUT, phrases);
    }

    // This consumer read from the old primary after the fork.
    promoted.each(&[
        "SELECT pg_logical_emit_message(true, 'filler', repeat('y', 2000000))",
        "SELECT pg_replication_slot_advance('orders', pg_current_wal_flush_lsn())",
    ]);
    let ahead = gap
        .witness(flushed(old_primary))
        .iter()
        .map(|message| message.lsn)
        .rfind(|lsn| lsn.0 % 8192 != 0)
        .unwrap();
    let relay = relay_reading(&promoted, &promoted, target);
    let mut consumer = Consumer::connect(&relay.socket(), "postgres");
    consumer.start("orders", ahead, PGOUTPUT).unwrap();
    let error = consumer.read_until(flushed(&promoted)).unwrap_err();
    assert!(error.0.contains("read timeline 1 past the fork"), "{error}");

    let words = format!("--slot orders --lsn {target} --wal-timeout 0 --timeline 2");
    let relay = Relay::start(Relay::command(old_primary).words(&words).arg(promoted.data_dir()));
    assert_refused(old_primary, &relay, PGOUTPUT, &["server is on timeline 1", "part at"]);
}
