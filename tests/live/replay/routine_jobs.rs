//! A shop whose routine jobs rule out a written slot at almost any target, and whose columns have
//! extensions' types. `WALSCAN_TARGETS=200` judges that many targets, and replays one in ten.

use std::collections::HashMap;
use std::io::Write;

use walscan::Lsn;

use super::gap::{PGOUTPUT, create_slot, flushed, newest_major, wait_for_slots};
use crate::support::{Consumer, Install, Relay, Server, Verdict, XLogData, walscan};

const DAYS: u32 = 12;
const USUAL_TARGETS: usize = 20;

const SCHEMA: &str = "
CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION vector; CREATE EXTENSION postgis;
CREATE TABLE customers (id serial PRIMARY KEY, email citext UNIQUE, home geometry(Point, 4326), notes text);
CREATE TABLE products (id serial PRIMARY KEY, traits hstore, embedding vector(3), price numeric(9, 2));
CREATE TABLE orders (id serial PRIMARY KEY, customer int, status text, placed timestamptz DEFAULT now());
CREATE TABLE events (day int, id serial, payload jsonb, PRIMARY KEY (day, id)) PARTITION BY LIST (day);
CREATE TABLE staging (traits hstore, price numeric);
CREATE MATERIALIZED VIEW by_status AS SELECT status, count(*) FROM orders GROUP BY status;
CREATE MATERIALIZED VIEW by_customer AS SELECT customer, count(*) FROM orders GROUP BY customer;
CREATE UNIQUE INDEX ON by_customer (customer);
CREATE PUBLICATION everything FOR ALL TABLES";

/// One day's statements, each a transaction. `$day` is its number, and `$old` that of three days ago.
const DAY: &[&str] = &[
    "CREATE TABLE events_$day PARTITION OF events FOR VALUES IN ($day)",
    "INSERT INTO customers (email, home, notes)
     SELECT format('User%s.$day@Example.com', n), ST_Point(n, $day, 4326),
            (SELECT string_agg(md5(random()::text), '') FROM generate_series(1, n * n))
     FROM generate_series(1, 12) n",
    "INSERT INTO orders (customer, status) SELECT id, 'new' FROM customers WHERE id % 5 = $day % 5",
    "INSERT INTO events (day, payload) SELECT $day, jsonb_build_object('n', n) FROM generate_series(1, 30) n",
    "TRUNCATE staging",
    "INSERT INTO staging SELECT hstore('size', n::text), n * 1.5 FROM generate_series(1, 20) n",
    "INSERT INTO products (traits, embedding, price)
     SELECT traits, ARRAY[random(), random(), $day]::vector, price FROM staging",
    "UPDATE orders SET status = 'paid' WHERE status = 'new' AND id % 2 = $day % 2",
    "REFRESH MATERIALIZED VIEW by_status",
    "UPDATE customers SET home = ST_Translate(home, 0.1, 0) WHERE id % 12 = 0",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY by_customer",
    "BEGIN; CREATE TEMPORARY TABLE dear ON COMMIT DROP AS SELECT id FROM products WHERE price > 28;
     UPDATE products SET price = price / 2, traits = traits || 'sale=>yes' WHERE id IN (TABLE dear); COMMIT",
    "DROP TABLE IF EXISTS events_$old",
    "DELETE FROM orders WHERE status = 'paid' AND id % 7 = $day % 7",
    "CHECKPOINT",
    "INSERT INTO events (day, payload) VALUES ($day, '{}')",
    "VACUUM (ANALYZE) pg_class, pg_attribute, pg_type, pg_index, pg_depend, pg_inherits, orders, products",
];

/// Returns the position before each statement, and what a slot that was always there delivered.
///
/// That slot is read as the days pass, so it keeps no old catalog row from VACUUM, and then dropped.
fn run_shop(server: &Server) -> (Vec<Lsn>, Vec<XLogData>) {
    server.each(&[SCHEMA, "CHECKPOINT"]);
    create_slot(server, "witness", "pgoutput");
    let mut witness = Consumer::connect(&server.socket(), "postgres");
    witness.start("witness", Lsn(0), PGOUTPUT).unwrap();
    let (mut positions, mut delivered) = (Vec::new(), Vec::new());
    let mut slow = server.session();
    let mut second_day = None;
    for day in 3..3 + DAYS {
        slow.sql("BEGIN; INSERT INTO orders (customer, status) VALUES (0, 'slow')");
        second_day = second_day.or((day == 4).then(|| slow.xid()));
        for (index, statement) in DAY.iter().enumerate() {
            positions.push(server.lsn());
            let [today, old] = [day, day - 3].map(|day| day.to_string());
            server.sql(&statement.replace("$day", &today).replace("$old", &old));
            if index == day as usize {
                slow.sql("COMMIT");
            }
        }
        server.sql("INSERT INTO orders (customer, status) VALUES (0, 'closing')");
        let end = flushed(server);
        delivered.extend(witness.read_until(end).unwrap());
        witness.confirm(end).unwrap();
    }
    witness.stop().unwrap();
    let horizon: u32 =
        server.value("SELECT catalog_xmin FROM pg_replication_slots").parse().unwrap();
    assert!(Some(horizon) > second_day, "the witness held back VACUUM");
    server.each(&["SELECT pg_drop_replication_slot('witness')", "VACUUM"]);
    (positions, delivered)
}

/// The messages of the transactions that commit from `target` on. A sender describes a table only
/// once, so each row comes with the Type and Relation messages that were in force for it.
fn from_target(messages: &[XLogData], target: Lsn) -> Vec<(&XLogData, Vec<&XLogData>)> {
    let (mut schemas, mut pending) = (HashMap::new(), Vec::new());
    let (mut chosen, mut is_chosen) = (Vec::new(), false);
    for message in messages {
        let (kind, table) = (message.data[0], &message.data[1..5]);
        match kind {
            b'B' => is_chosen = message.data[1..9] >= target.0.to_be_bytes()[..],
            b'Y' | b'R' => pending.push(message),
            _ => {}
        }
        match kind {
            b'R' => drop(schemas.insert(table, std::mem::take(&mut pending))),
            b'I' | b'U' | b'D' if is_chosen => chosen.push((message, schemas[table].clone())),
            b'B' | b'C' | b'T' if is_chosen => chosen.push((message, Vec::new())),
            _ => {}
        }
    }
    chosen
}

#[test]
fn routine_jobs_leave_nearly_every_target_safe_by_replay() {
    let count = std::env::var("WALSCAN_TARGETS").map_or(USUAL_TARGETS, |n| n.parse().unwrap());
    let major = newest_major().max(Install::FIRST_WITH_EXTENSIONS);
    let mut server = Server::of(Install::with_extensions(major), &[]);
    server.start();
    let (mut targets, delivered) = run_shop(&server);
    let end = create_slot(&server, "orders", "pgoutput");
    fastrand::Rng::with_seed(1).shuffle(&mut targets);
    assert!(count <= targets.len(), "the history has only {} targets", targets.len());

    let (mut safe, mut safe_to_write, mut objections) = (Vec::new(), 0, String::new());
    for &target in &targets[..count] {
        let words = "find-restart --route replay --publication everything --format json --lsn";
        let outcome = walscan(&format!("{words} {target}")).arg(server.data_dir()).run();
        match outcome.report() {
            report if report.verdict == Verdict::Safe => safe.push(target),
            report => objections += &report.to_string(),
        }
        let routes = outcome.json()["routes"].take();
        let written = routes.as_array().unwrap().iter().find(|it| it["route"] == "write-slot");
        safe_to_write += usize::from(written.unwrap()["verdict"] == "safe");
    }
    assert!(safe.len() * 100 >= count * 99, "{} of {count} are safe\n{objections}", safe.len());

    let relay = Relay::of(&server, "--slot orders");
    let (mut tried, mut messages) = (0, 0);
    for &target in safe.iter().step_by(10) {
        wait_for_slots(&server);
        let mut consumer = Consumer::connect(&relay.socket(), "postgres");
        consumer.start("orders", target, PGOUTPUT).unwrap();
        let replayed = consumer.read_until(end).unwrap();
        let (found, expected) = (from_target(&replayed, Lsn(0)), from_target(&delivered, target));
        let same =
            found.iter().zip(&expected).take_while(|(found, expected)| found == expected).count();
        assert_eq!(found.get(same), expected.get(same), "message {same} from {target}");
        assert!(same > 0);
        (tried, messages) = (tried + 1, messages + same);
    }
    let _ = writeln!(
        std::io::stderr(),
        "PostgreSQL {major}: of {count} targets, {} are safe by replay and {safe_to_write} by a written \
         slot; {tried} replays gave the witness's {messages} messages",
        safe.len()
    );
}
