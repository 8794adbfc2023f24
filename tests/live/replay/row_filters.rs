//! Row filters through the relay.

use std::path::Path;

use walscan::Lsn;

use super::gap::{Gap, assert_same, create_slot, newest_major, wait_for_slots};
use crate::support::row_filters::{CHOICES, run_cases};
use crate::support::{Consumer, Server, SqlError, XLogData};

fn read(
    server: &Server,
    socket: &Path,
    slot: &str,
    publications: &str,
    end: Lsn,
) -> Result<Vec<XLogData>, SqlError> {
    wait_for_slots(server);
    let mut consumer = Consumer::connect(socket, "postgres");
    consumer.start(
        slot,
        Lsn(0),
        &format!("proto_version '1', publication_names '{publications}'"),
    )?;
    consumer.read_until(end)
}

fn new_gap() -> Gap {
    let server = Server::started(newest_major().max(15));
    Gap { target: create_slot(&server, "witness", "pgoutput"), server }
}

#[test]
fn filtered_rows_are_the_witnesses() {
    let gap = new_gap();
    run_cases(&gap.server);
    let (end, relay, server) = (gap.close(), gap.relay(), &gap.server);
    for choice in CHOICES {
        let expected = read(server, &server.socket(), "witness", choice, end).unwrap();
        assert_same(read(server, &relay.socket(), "orders", choice, end).unwrap(), expected);
    }
}

#[test]
fn a_filter_with_no_answer_is_an_error_before_any_row() {
    let gap = new_gap();
    gap.server.each(&[
        "CREATE TABLE early (id int); CREATE TABLE t (id int, note text);
         CREATE PUBLICATION hashes FOR TABLE early, t WHERE (md5(note) <> '');
         CREATE PUBLICATION divides FOR TABLE early, t WHERE (1 / id = 1)",
        "INSERT INTO early VALUES (1)",
        "INSERT INTO t VALUES (0, 'a')",
    ]);
    gap.close();
    let relay = gap.relay();
    for (publication, cause) in [("hashes", "md5()"), ("divides", "division by zero")] {
        wait_for_slots(&gap.server);
        let mut consumer = Consumer::connect(&relay.socket(), "postgres");
        let options = format!("proto_version '1', publication_names '{publication}'");
        let outcome = consumer.start("orders", Lsn(0), &options).and_then(|()| {
            consumer.for_each_until(Lsn(u64::MAX), |message| panic!("{message:?} was sent"))
        });
        let error = outcome.unwrap_err().0;
        assert!(error.contains("public.t") && error.contains(cause), "{error}");
    }
}
