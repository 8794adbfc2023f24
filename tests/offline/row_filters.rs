//! Row filters in a committed history, against what a pgoutput slot sent.

use crate::support::row_filters::rows_of;
use crate::support::{Fixture, Walscan, assert_same_text, walscan};

fn changes(fixture: &Fixture, publications: &str) -> Walscan {
    let start = fixture.lsn("start");
    walscan(&format!(
        "changes --format json --start {start} -d postgres --publication {publications}"
    ))
}

#[test]
fn the_rows_are_those_that_pgoutput_sent() {
    for major in [15, 18] {
        let fixture = Fixture::open(major, "row-filters/history");
        for (publications, expected) in fixture.facts()["published"].as_object().unwrap() {
            let found = changes(&fixture, publications).arg(fixture.path("data")).run().exits(0);
            assert_same_text(&rows_of(&found), expected.as_str().unwrap());
        }
    }
}

#[test]
fn no_row_is_guessed_where_the_server_raises_an_error() {
    let fixture = Fixture::open(18, "row-filters/history");
    let outcome = changes(&fixture, "raising").arg(fixture.path("data")).run().exits(3);
    assert!(outcome.stderr.contains("raises an error on the server"), "{outcome}");
    assert_eq!(rows_of(&outcome), "");
}
