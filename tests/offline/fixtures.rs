//! The fixtures hold what their README says, so that the tests on them test something.

use crate::support::{Fixture, for_each_major};

#[test]
fn the_framing_fixtures_have_their_rare_records() {
    for_each_major(|major| {
        let dump = |name| Fixture::open(major, name).text("waldump-blocks.txt");
        assert!(dump("framing/overwritten").contains("OVERWRITE_CONTRECORD"));
        assert!(dump("framing/wraparound").contains("tx: 4294967295"));
        let images = dump("framing/images");
        assert!(images.contains("compression saved"));
        assert_eq!(images.contains("method: lz4") && images.contains("method: zstd"), major >= 17);
    });
}

#[test]
fn the_files_of_the_running_server_lag_its_wal() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/running");
        let shop = &fixture.facts()["databases"]["shop"];
        let pg_class = std::fs::read(fixture.path(&format!("data/base/{shop}/1259"))).unwrap();
        let has = |name: &str| memchr::memmem::find(&pg_class, name.as_bytes()).is_some();
        assert!(has("t_rename\0") && !has("t_new\0"));
    });
}
