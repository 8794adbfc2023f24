//! The rarer types and extensions' types, against what a witness slot delivered.

use std::fs;

use crate::support::{Fixture, Walscan, assert_same_text, walscan};

const PG_PROC_FILE: &str = "1255";

fn changes(fixture: &Fixture, format: &str) -> Walscan {
    let start = fixture.lsn("start");
    walscan(&format!("changes --start {start} --format {format}")).arg(fixture.path("data"))
}

#[test]
fn every_type_prints_as_on_the_server() {
    for major in [13, 18] {
        let fixture = Fixture::open(major, "types/values");
        let found = changes(&fixture, "test-decoding").run().exits(0);
        assert_same_text(&found.stdout, &fixture.text("witness.txt"));
    }
}

/// Without `pg_proc`, nothing tells what an extension's type is, or what a `regproc` names.
#[test]
fn a_catalog_that_lacks_the_functions_gives_raw_bytes_and_the_verdict_says_so() {
    let fixture = Fixture::open(13, "types/values").private_copy();
    for database in fs::read_dir(fixture.path("data/base")).unwrap() {
        fs::remove_file(database.unwrap().path().join(PG_PROC_FILE)).unwrap();
    }
    let found = changes(&fixture, "test-decoding").run().exits(3);
    for raw in ["hstore", "citext", "regprocedure"] {
        assert!(found.stdout.contains(&format!(" one[{raw}]:raw-bytes'")), "{raw}");
        assert!(found.stderr.contains("so give --pgdata"), "{}", found.stderr);
    }
    for guess in [" one[hstore]:'", " one[regprocedure]:'4000000000'"] {
        assert!(!found.stdout.contains(guess), "{guess}");
    }
    assert!(found.stdout.contains(" one[regclass]:'public.pg_class'"));

    let command =
        format!("find-restart --route replay --format json --lsn {}", fixture.lsn("start"));
    let report = walscan(&command).arg(fixture.path("data")).run();
    for column in ["one (hstore): the catalog lacks", "one (regprocedure): the catalog may lack"] {
        assert!(report.status != 0 && report.stdout.contains(column), "{column}\n{report}");
    }
}
