//! The replayed stream against a witness slot's: every message and its LSN, with none left out.
//! `WALSCAN_CHANGES_SEEDS=5..50` runs more random histories.

use walscan::Lsn;

use super::gap::{create_slot, flushed, wait_for_slots};
use super::stream_history::{named_history, publications};
use crate::changes::histories::for_each_history;
use crate::support::{Consumer, Mix, Relay, Server, SqlError, XLogData, for_each_major};

const PLUGINS: [&str; 2] = ["pgoutput", "test_decoding"];

/// A consumer: its plugin, that plugin's options, and its startup parameters.
#[derive(Debug)]
struct Reader {
    plugin: &'static str,
    options: String,
    parameters: &'static [(&'static str, &'static str)],
}

fn pgoutput(publications: &str, more: &str) -> Reader {
    let version = if more.contains("proto_version") { "" } else { ", proto_version '1'" };
    let options = format!("publication_names '{publications}'{version}{more}");
    Reader { plugin: "pgoutput", options, parameters: &[] }
}

fn test_decoding(options: &str) -> Reader {
    Reader { plugin: "test_decoding", options: options.to_owned(), parameters: &[] }
}

impl Reader {
    fn with(self, parameters: &'static [(&'static str, &'static str)]) -> Self {
        Self { parameters, ..self }
    }

    /// Reads the slot that is named after the plugin.
    fn read(
        &self,
        socket: &std::path::Path,
        from: Lsn,
        end: Lsn,
    ) -> Result<Vec<XLogData>, SqlError> {
        let mut consumer = Consumer::connect_with(socket, self.parameters)?;
        consumer.start(self.plugin, from, &self.options)?;
        let messages = consumer.read_until(end)?;
        consumer.stop().map(|_| messages)
    }

    /// The error that it gets from the relay, before any message.
    fn refusal(&self, server: &Server, from: Lsn) -> String {
        wait_for_slots(server);
        let relay = Relay::of(server, &format!("--slot {}", self.plugin));
        let mut consumer = Consumer::connect_with(&relay.socket(), self.parameters).unwrap();
        let mut messages = Vec::new();
        let outcome = consumer
            .start(self.plugin, from, &self.options)
            .and_then(|()| consumer.for_each_until(flushed(server), |it| messages.push(it)));
        assert_eq!(messages, [], "{self:?}");
        outcome.unwrap_err().0
    }
}

fn create_slots(server: &Server) {
    for plugin in PLUGINS {
        create_slot(server, plugin, plugin);
    }
}

/// Makes the slots again at the present, once the catalog rows that they kept are gone.
fn lose_slots(server: &Server) {
    wait_for_slots(server);
    server.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    server
        .sql("VACUUM (FREEZE, TRUNCATE false) pg_class, pg_attribute, pg_type, pg_publication_rel");
    create_slots(server);
}

/// Reads the witnesses, loses them, and expects the same from relays that have these flags.
fn compare(server: &Server, from: Lsn, readers: &[Reader], flags: &str) {
    server.sql("CHECKPOINT");
    let end = flushed(server);
    let witnessed = |reader: &Reader| reader.read(&server.socket(), from, end).unwrap();
    let expected: Vec<_> = readers.iter().map(witnessed).collect();
    lose_slots(server);
    let end = flushed(server);
    for plugin in PLUGINS {
        let relay = Relay::of(server, &format!("--slot {plugin} {flags}"));
        for (reader, expected) in readers.iter().zip(&expected).filter(|it| it.0.plugin == plugin) {
            assert!(expected.len() > 2, "the witness has nothing for {reader:?}");
            let found = reader.read(&relay.socket(), from, end);
            let found = found.unwrap_or_else(|error| panic!("{reader:?}: {error}"));
            let same = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
            let around = |messages: &[XLogData]| {
                format!("{:#?}", &messages[same.saturating_sub(4)..messages.len().min(same + 3)])
            };
            assert!(
                found == *expected,
                "{reader:?}, message {same}:\n{}\n-- but expected:\n{}",
                around(&found),
                around(expected)
            );
        }
    }
}

const GERMAN: &[(&str, &str)] = &[
    ("DateStyle", "German"),
    ("TimeZone", "Asia/Kolkata"),
    ("IntervalStyle", "iso_8601"),
    ("extra_float_digits", "0"),
    ("bytea_output", "escape"),
    ("search_path", ""),
];

#[test]
fn every_kind_of_message_is_the_witnesses() {
    for_each_major(|major| {
        let server = Server::started(major);
        let chosen = publications(&server);
        create_slots(&server);
        let from = named_history(&server);

        let mut readers: Vec<_> = chosen.iter().map(|names| pgoutput(names, "")).collect();
        readers.push(pgoutput("everything", "").with(GERMAN));
        readers.push(pgoutput("everything", "").with(&[("client_encoding", "LATIN1")]));
        let newest = match major {
            13 => "",
            14 => ", proto_version '2', streaming 'on', messages 'true'",
            15 => ", proto_version '3', streaming 'on', messages 'true'",
            _ => ", proto_version '4', streaming 'parallel', messages 'true', origin 'none'",
        };
        readers.push(pgoutput("everything", newest));
        readers.extend([
            test_decoding("").with(&[("client_encoding", "LATIN1")]),
            test_decoding(r#""include-timestamp", "include-xids" '0'"#).with(GERMAN),
            test_decoding(r#""skip-empty-xacts" 'on', "include-rewrites" 'on'"#),
            test_decoding(r#""only-local" 'yes'"#),
        ]);
        compare(&server, from, &readers, "");
    });
}

#[test]
fn random_histories_are_the_witnesses() {
    for_each_history(|server, mut workload| {
        // A table with no replica identity cannot be updated while that is published.
        server.sql(
            "CREATE PUBLICATION inserts FOR ALL TABLES WITH (publish = 'insert, truncate');
             CREATE PUBLICATION most FOR TABLE keyed, duplicates, \"json\", numbered, parted
             WITH (publish_via_partition_root)",
        );
        create_slots(server);
        let mut from = Lsn(0);
        workload.run(100, Mix::Everything, || from = server.lsn());
        workload.run(400, Mix::Everything, || {});
        let messages = if server.major() >= 14 { ", messages 'on'" } else { "" };
        let readers = [pgoutput("inserts, most", messages), test_decoding("")];
        compare(server, from, &readers, "--jobs 8 --work-mem 64kB");
    });
}

#[test]
fn text_is_converted_from_the_databases_encoding() {
    let mut server = Server::new(17, &["--encoding=LATIN1", "--locale=C"]);
    server.start();
    server.sql(
        r#"CREATE TYPE U&"h\00E9" AS ENUM (U&'\00FC'); CREATE PUBLICATION p FOR ALL TABLES;
           CREATE TABLE U&"caf\00E9" (U&"cr\00E8me" text, mood U&"h\00E9")"#,
    );
    create_slots(&server);
    let from = server.lsn();
    server.sql(
        r#"INSERT INTO U&"caf\00E9" VALUES (U&'br\00FBl\00E9e', U&'\00FC'); TRUNCATE U&"caf\00E9";
           SELECT pg_logical_emit_message(true, U&'\00E9', U&'\00E8')"#,
    );
    let readers = [
        pgoutput("p", ", messages 'on'").with(&[("client_encoding", "UTF8")]),
        pgoutput("p", ", messages 'on'").with(&[("client_encoding", "LATIN1")]),
        test_decoding("").with(&[("client_encoding", "UTF8")]),
    ];
    compare(&server, from, &readers, "");
}

#[test]
fn a_publication_that_came_later_is_an_error_or_is_skipped_as_on_the_server() {
    for major in [17, 18] {
        let server = Server::started(major);
        server.sql("CREATE TABLE t (id int PRIMARY KEY)");
        create_slots(&server);
        let from = server.lsn();
        server.each(&[
            "INSERT INTO t VALUES (1)",
            "CREATE PUBLICATION late FOR TABLE t",
            "INSERT INTO t VALUES (2)",
        ]);
        let reader = pgoutput("late", "");
        if major == 18 {
            compare(&server, from, &[reader], "");
        } else {
            let witnessed = reader.read(&server.socket(), from, flushed(&server));
            assert!(witnessed.unwrap_err().0.contains("does not exist"));
            lose_slots(&server);
            assert!(reader.refusal(&server, from).contains("publication late did not exist"));
        }
    }
}

#[test]
fn a_late_row_that_cannot_be_given_stops_the_stream_before_its_first() {
    let server = Server::started(17);
    server.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a text, b text); CREATE PUBLICATION whole FOR TABLE t;
         CREATE PUBLICATION narrow FOR TABLE t (id, a)",
    );
    let from = server.lsn();
    server.each(&["INSERT INTO t VALUES (1, 'plain')", "INSERT INTO t VALUES (2, '€')"]);
    create_slots(&server);
    let in_latin1 = pgoutput("whole", "").with(&[("client_encoding", "LATIN1")]);
    let refusal = in_latin1.refusal(&server, from);
    assert!(refusal.contains("public.t, column a (text)"), "{refusal}");
    let refusal = pgoutput("whole, narrow", "").refusal(&server, from);
    assert!(refusal.contains("the publications differ in its columns"), "{refusal}");
}
