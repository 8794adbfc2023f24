//! The replay plan, followed step by step with a real subscription.

use std::collections::BTreeSet;
use std::thread;

use serde_json::Value;

use super::terminal::Terminal;
use crate::support::{Relay, Server, for_each_major, pasted, wait_for, walscan};

const SCHEMA: &str = "
    CREATE TYPE mood AS ENUM ('sad');
    CREATE TABLE t (id int PRIMARY KEY, old text, gone int, mood mood);
    CREATE TABLE staging (id int PRIMARY KEY)";

const WORK: [&str; 13] = [
    "INSERT INTO t VALUES (1, 'a', 1, 'sad'); INSERT INTO staging VALUES (1)",
    "ALTER TYPE mood ADD VALUE 'glad'",
    "INSERT INTO t VALUES (2, 'b', 2, 'glad')",
    "ALTER TABLE t DROP gone, ADD tags varchar(9)[]",
    "INSERT INTO t VALUES (3, 'c', 'sad', '{x}')",
    "DROP TABLE staging",
    "CREATE TABLE fresh (id int PRIMARY KEY, n numeric); INSERT INTO fresh VALUES (1, 1.5)",
    "ALTER TABLE t RENAME TO orders",
    "INSERT INTO orders VALUES (4)",
    "ALTER TABLE orders RENAME old TO \"New\"",
    "UPDATE orders SET \"New\" = 'd' WHERE id = 1",
    "ALTER TABLE orders ADD last int",
    "VACUUM FULL orders, pg_class",
];

fn contents(server: &Server) -> Vec<String> {
    server.column("SELECT o::text FROM orders o UNION ALL SELECT f::text FROM fresh f ORDER BY 1")
}

fn lines(step: &Value) -> String {
    let lines = step["commands"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    lines.collect::<Vec<_>>().join("\n")
}

/// How often the subscription has stopped for want of another table, column or enum value.
fn count_stops(subscriber: &Server) -> usize {
    let log = subscriber.log();
    let errors = log.lines().filter_map(|line| Some(line.split_once("ERROR:")?.1));
    let wants = errors.filter(|it| it.contains("target relation") || it.contains("for enum"));
    wants.collect::<BTreeSet<_>>().len()
}

#[test]
fn a_subscription_that_follows_the_plan_through_ddl_ends_with_equal_tables() {
    for_each_major(|major| {
        let publisher = Server::started(major);
        let subscriber = Server::started_with(major, "wal_writer_delay = 10ms");
        let direct = format!("host={} user=postgres", publisher.dir().display());
        publisher.sql(&format!("{SCHEMA}; CREATE PUBLICATION pub FOR ALL TABLES"));
        subscriber.sql(SCHEMA);
        subscriber.sql(&format!(
            "CREATE SUBSCRIPTION orders CONNECTION '{direct}' PUBLICATION pub
             WITH (copy_data = false, enabled = false)"
        ));
        publisher.sql("SELECT pg_drop_replication_slot('orders')");
        let target = publisher.lsn();
        publisher.each(&WORK);
        // It fails for want of its slot, and has a position past the target.
        subscriber.each(&[
            &format!(
                "SELECT pg_replication_origin_advance(roname, '{}') FROM pg_replication_origin",
                publisher.lsn()
            ),
            "ALTER SUBSCRIPTION orders ENABLE",
        ]);

        let words =
            format!("find-restart --route any --format json --lsn {target} --publication pub");
        let plan = walscan(&words).arg(publisher.data_dir()).run().exits(0).json()["plan"].take();
        assert_eq!(plan["route"], "replay");
        let (steps, own_steps) = (&plan["steps"], &plan["consumers"]["subscription"]);
        let (on_publisher, on_subscriber) =
            (Terminal::open(&publisher), Terminal::open(&subscriber));
        on_publisher.follow(&steps[0]);
        on_publisher.follow(&steps[1]);
        // Other tests run at the same time, so the system picks the port.
        let command = lines(&steps[2]).replace("127.0.0.1:5433", "127.0.0.1:0");
        let relay = Relay::start(pasted(&format!("exec {command} --allow-passwordless")));
        let follow = |step: usize| {
            let relay = format!("{} user=postgres", relay.conninfo());
            let variables =
                format!("\\set sub orders\n\\set relay '{relay}'\n\\set server '{direct}'");
            on_subscriber.paste("sql", &format!("{variables}\n{}", lines(&own_steps[step])));
        };
        follow(0);
        follow(1);

        let mut ddl =
            plan["subscriber_ddl"].as_array().unwrap().iter().map(|it| it["sql"].as_str().unwrap());
        for (earlier_stops, wanted) in ["glad", "tags", "fresh", "orders", "New"].iter().enumerate()
        {
            wait_for(wanted, || count_stops(&subscriber) > earlier_stops);
            let run = |sql: &&str| drop(subscriber.sql(sql));
            assert!(ddl.by_ref().inspect(run).any(|sql| sql.contains(wanted)), "{wanted}");
        }
        relay.wait_for_log("pointed back at the server");
        ddl.for_each(|sql| drop(subscriber.sql(sql)));
        follow(3);
        drop(relay);
        subscriber.sql("ALTER SUBSCRIPTION orders REFRESH PUBLICATION");
        on_publisher.follow(steps.as_array().unwrap().last().unwrap());
        publisher.sql("INSERT INTO orders (id, last) VALUES (5, 5)");
        wait_for("the tables to be equal", || contents(&subscriber) == contents(&publisher));
        assert!(subscriber.try_sql("TABLE staging").is_err());
    });
}

#[test]
fn a_subscription_is_set_back_once_its_origin_is_free() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql(&format!("{SCHEMA}; CREATE PUBLICATION pub FOR ALL TABLES"));
        server
            .sql("CREATE SUBSCRIPTION orders CONNECTION '' PUBLICATION pub WITH (connect = false)");
        let target = server.lsn();
        server.sql(WORK[0]);
        let words =
            format!("find-restart --route any --format json --lsn {target} --publication pub");
        let plan = walscan(&words).arg(server.data_dir()).run().exits(0).json()["plan"].take();
        let step = format!("\\set sub orders\n{}", lines(&plan["consumers"]["subscription"][0]));

        let terminal = Terminal::open(&server);
        thread::scope(|scope| {
            // Like a worker that is leaving, it holds the origin and is not in pg_stat_subscription.
            let mut holder = server.session();
            holder.sql(
                "SELECT pg_replication_origin_session_setup(roname) FROM pg_replication_origin",
            );
            scope.spawn(|| terminal.paste("sql", &step));
            server.wait_until(
                "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
            );
            holder.sql("SELECT pg_replication_origin_session_reset()");
        });
        let position = server.value("SELECT remote_lsn FROM pg_replication_origin_status");
        assert_eq!(position, target.to_string());
    });
}
