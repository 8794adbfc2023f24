//! The first and the latest minor release of 17 and of 18, since records can change within a major.

use walscan::Lsn;

use crate::support::{
    Install, Mix, Server, Verdict, Witness, Workload, assert_same_text, majors, waldump, walscan,
};

#[test]
fn the_first_and_the_latest_minor_are_read_alike() {
    for major in majors().into_iter().filter(|&major| major >= 17) {
        for (install, is_first) in
            [(Install::of_minor(major, 0), true), (Install::of(major), false)]
        {
            let mut server = Server::of(install, &[]);
            server.start();
            let version = server.value("SHOW server_version_num");
            assert_eq!(version.ends_with("00"), is_first, "{version}");
            let start = server.lsn();
            changes_equal_test_decodings(&server);
            a_verdict_has_names(&mut server);
            records_equal_pg_waldumps(&server, start, &version);
        }
    }
}

fn changes_equal_test_decodings(server: &Server) {
    let mut workload = Workload::new(server, 7);
    let witness = Witness::new(server);
    let start = witness.advance();
    workload.run(300, Mix::Everything, || {});
    let expected = witness.stream("");
    assert!(expected.matches("COMMIT").count() > 20, "the history is too thin");
    witness.dismiss();
    server.sql("VACUUM (FREEZE, ANALYZE)");

    let changes = walscan(&format!("changes --format test-decoding --start {start}"));
    assert_same_text(&changes.arg(server.data_dir()).run().exits(0).stdout, &expected);
}

/// Leaves the server stopped.
fn a_verdict_has_names(server: &mut Server) {
    server.each(&["CREATE TABLE orders (id int); CREATE TABLE notes (id int)", "CHECKPOINT"]);
    let target = server.lsn();
    server.each(&[
        "INSERT INTO orders VALUES (1); INSERT INTO notes VALUES (1)",
        "TRUNCATE orders",
        "GRANT SELECT ON notes TO PUBLIC",
        "INSERT INTO orders VALUES (2)",
        "VACUUM pg_class",
    ]);
    server.stop();

    let judge = |target| {
        let find_restart = format!("find-restart --format json --table orders --lsn {target}");
        walscan(&find_restart).arg(server.data_dir()).run().report()
    };
    let report = judge(target).is(Verdict::Unsafe);
    let removed = report.objections().filter(|finding| finding.code == "catalog-removed");
    let names: Vec<_> = removed.filter_map(|finding| finding.relation.as_deref()).collect();
    assert_eq!(names, ["public.orders", "public.notes"], "{report}");
    let truncate = report.finding("restricted-operation");
    assert_eq!(truncate.relation.as_deref(), Some("public.orders"));
    assert_eq!(truncate.operation.as_deref(), Some("TRUNCATE"));
    judge(report.earliest_safe_lsn.unwrap()).is(Verdict::Safe);
}

fn records_equal_pg_waldumps(server: &Server, start: Lsn, version: &str) {
    let start = &format!("--start={start}");
    let lines = walscan("dump --format json").arg(start).arg(server.data_dir()).run().exits(0);
    // It reports even a clean end of WAL as an error.
    let output = server.command("pg_waldump").args([start, "--bkp-details"]).output().unwrap();
    let expected = waldump::parse(&String::from_utf8_lossy(&output.stdout));
    waldump::assert_same_records(&lines.json_lines(), expected, version);
}
