//! PostgreSQL's own consumers: a subscription, and `pg_recvlogical`.

use walscan::Lsn;

use super::gap::{Gap, create_slot, flushed, wait_for_slots};
use crate::support::{Relay, Server, for_each_major};

const TABLES: &str = "
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE events (id int PRIMARY KEY, at timestamptz, took interval, mood mood, body text);
    CREATE TABLE staging (id int PRIMARY KEY, amount float8)";

/// Ordinary work from id `first` on, with the routine jobs that break a written slot.
fn work(publisher: &Server, first: u32) {
    publisher.each(&[
        &format!(
            "INSERT INTO events SELECT id, now(), id * interval '1 day 1.5 s', 'glad',
                 (SELECT string_agg(md5(id::text || n), 'é') FROM generate_series(1, id % 10 * 40) n)
             FROM generate_series({first}, {first} + 30) id"
        ),
        "UPDATE events SET mood = 'sad' WHERE id % 3 = 0",
        "TRUNCATE staging",
        "INSERT INTO staging SELECT id, 1.0 / id FROM events",
        "VACUUM FULL events",
        "DELETE FROM events WHERE id % 7 = 0",
        "VACUUM",
    ]);
}

fn contents(server: &Server) -> Vec<String> {
    server.column("SELECT e::text FROM events e UNION ALL SELECT s::text FROM staging s ORDER BY 1")
}

#[track_caller]
fn assert_converges(publisher: &Server, subscriber: &Server) {
    publisher.wait_until(&format!(
        "SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots WHERE slot_name = 'shop'",
        flushed(publisher)
    ));
    assert!(contents(subscriber) == contents(publisher));
}

fn direct(publisher: &Server) -> String {
    format!("host={} port={}", publisher.dir().display(), publisher.port())
}

fn point_at(subscriber: &Server, address: &str) {
    subscriber.each(&[
        &format!("ALTER SUBSCRIPTION shop CONNECTION '{address} user=postgres dbname=postgres'"),
        "ALTER SUBSCRIPTION shop ENABLE",
    ]);
}

fn disable(subscriber: &Server, publisher: &Server) {
    subscriber.sql("ALTER SUBSCRIPTION shop DISABLE");
    subscriber.wait_until("SELECT count(pid) = 0 FROM pg_stat_subscription");
    wait_for_slots(publisher);
}

#[test]
fn a_subscription_ends_with_equal_tables_also_after_a_failover() {
    for_each_major(|major| {
        let mut primary = Server::started(major);
        let subscriber = Server::started_with(major, "wal_writer_delay = 10ms");
        primary.sql(&format!("{TABLES}; CREATE PUBLICATION shop FOR TABLE events, staging"));
        subscriber.sql(TABLES);
        subscriber.sql(&format!(
            "CREATE SUBSCRIPTION shop CONNECTION '{} user=postgres dbname=postgres' PUBLICATION shop
             WITH (copy_data = false {})",
            direct(&primary),
            if major >= 14 { ", streaming = on" } else { "" }
        ));
        work(&primary, 100);
        assert_converges(&primary, &subscriber);

        // The slot is lost, and the subscription says itself where it stopped.
        disable(&subscriber, &primary);
        primary.sql("SELECT pg_drop_replication_slot('shop')");
        work(&primary, 200);
        create_slot(&primary, "shop", "pgoutput");
        work(&primary, 300);
        let relay = Relay::of(&primary, "--slot shop");
        point_at(&subscriber, &relay.conninfo());
        assert_converges(&primary, &subscriber);
        relay.wait_for_log("can be pointed back at the server");
        point_at(&subscriber, &direct(&primary));
        drop(relay);
        let standby = primary.standby();
        work(&primary, 400);
        assert_converges(&primary, &subscriber);

        disable(&subscriber, &primary);
        work(&primary, 500);
        standby.catch_up_with(&primary);
        primary.crash();
        standby.promote();
        work(&standby, 600);
        create_slot(&standby, "shop", "pgoutput");
        work(&standby, 700);
        let relay = Relay::of(&standby, "--slot shop");
        point_at(&subscriber, &relay.conninfo());
        assert_converges(&standby, &subscriber);
    });
}

#[test]
fn pg_recvlogical_gets_each_line_once_over_two_runs() {
    for_each_major(|major| {
        let gap = Gap::begin(Server::started(major));
        let server = &gap.server;
        create_slot(server, "text_witness", "test_decoding");
        gap.insert(0..5, 10);
        let middle = flushed(server);
        gap.insert(5..10, 10);
        create_slot(server, "orders", "test_decoding");
        gap.insert(10..15, 10);
        let end = flushed(server);
        let receive = |address: &str, slot: &str, end: Lsn| {
            wait_for_slots(server);
            let (address, end) = (format!("{address} dbname=postgres"), end.to_string());
            let args = ["--start", "--no-loop", "-f", "-", "-d", &address, "-S", slot, "-E", &end];
            server.run("pg_recvlogical", &args)
        };
        let relay = gap.relay();
        let found = [middle, end].map(|end| receive(&relay.conninfo(), "orders", end));
        assert_eq!(found[0].lines().count(), 15);
        assert_eq!(found.concat(), receive(&direct(server), "text_witness", end));
    });
}
