//! Getting rows back, against the server's own work on the same rows.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use walscan::Lsn;

use crate::corpus::{Corpus, MAJOR, TEN_GIB};
use crate::measure::{Comparison, Cost, Run};
use crate::support::{Server, stdout_of};
use crate::{comparison_heading, comparison_row, walscan};

const PAIRS: usize = 5;
/// PostgreSQL's defaults, where those of the tests differ. `fsync` stays off, which favours the server.
const DEFAULTS: &str = "wal_level = replica\nshared_buffers = 128MB";

pub fn recovery() {
    comparison_heading();
    undo();
    extract();
}

/// Every page of this table is redone, and spills.
pub fn large_table() {
    let corpus = Corpus::of(&TEN_GIB);
    let command = walscan(&format!("extract --table log --lsn {} --pgdata", corpus.end));
    let cost = command.arg(corpus.data()).arg(corpus.wal()).cost();
    println!("| walscan | Wall s | CPU s | Peak MiB |\n|---|---|---|---|\n| `extract` | {cost} |");
}

fn shop(rows: u32) -> Server {
    let mut server = Server::new(MAJOR, &["--wal-segsize=16"]);
    server.configure(&format!("{DEFAULTS}\nwal_keep_size = 0"));
    server.start();
    server.sql(&format!(
        "CREATE TABLE orders (id bigint, customer int, status text, total numeric(10, 2), placed timestamptz, note text);
         INSERT INTO orders SELECT n, n % 50000, (ARRAY['new', 'paid', 'sent'])[n % 3 + 1], n % 9973 / 7.0,
             '2026-01-01'::timestamptz + n * interval '1.001 s', md5(n::text) FROM generate_series(1, {rows}) n;
         ALTER TABLE orders ADD PRIMARY KEY (id)"
    ));
    server.each(&["VACUUM ANALYZE", "SELECT pg_switch_wal()", "CHECKPOINT"]);
    server.configure("wal_keep_size = 20GB");
    server.restart();
    server
}

fn timed(work: impl FnOnce()) -> Cost {
    let started = Instant::now();
    work();
    Cost { wall_seconds: started.elapsed().as_secs_f64(), cpu_seconds: 0.0, peak_mib: 0.0 }
}

fn undo() {
    let mut original = shop(1_000_000);
    original.stop();
    let pairs = [(); PAIRS].map(|()| {
        let mut server = original.copy();
        server.start();
        let (mut session, mut xid) = (server.session(), 0);
        let delete = timed(|| {
            session.sql("BEGIN; DELETE FROM orders");
            xid = session.xid();
            session.sql("COMMIT");
        });
        let undo = walscan(&format!("changes --format undo --xid {xid}")).arg(server.data_dir());
        (undo.cost(), delete)
    });
    let ours = "changes --format undo --xid N";
    comparison_row(ours, "the server's DELETE", "a million rows", &Comparison::of(&pairs));
}

fn extract() {
    let mut server = shop(8_000_000);
    let tars = server.make_dir("tars");
    server.run("pg_basebackup", &["-Ft", "-Xnone", "-cfast", "-ND", tars.to_str().unwrap()]);
    server.sql(
        "DO $$BEGIN FOR n IN 1..1000 LOOP
             UPDATE orders SET status = 'back' WHERE id = ANY (ARRAY(SELECT (n * 500 + i) * 7919::bigint % 8000000 FROM generate_series(1, 500) i));
             COMMIT;
         END LOOP; END$$",
    );
    let (lsn, tar) = (server.lsn(), tars.join("base.tar"));
    server.sql("TRUNCATE orders");
    server.stop();
    let ours: Run = walscan(&format!("extract --table orders --lsn {lsn} --pgdata"));
    let ours = ours.arg(&tar).arg(server.wal_dir());
    let pairs = [(); PAIRS].map(|()| (ours.cost(), restore_and_copy(&tar, &server, lsn)));
    let peer = "unpacking the backup, recovery and COPY";
    comparison_row("extract", peer, "8 million rows", &Comparison::of(&pairs));
}

fn restore_and_copy(tar: &Path, source: &Server, lsn: Lsn) -> Cost {
    let mut server = Server::new(MAJOR, &[]);
    let data = server.data_dir();
    stdout_of(Command::new("find").arg(&data).args(["-mindepth", "1", "-delete"]));
    timed(|| {
        stdout_of(Command::new("tar").arg("-xf").arg(tar).arg("-C").arg(&data));
        server.configure(&format!(
            "restore_command = 'cp {}/%f %p'\nrecovery_target_lsn = '{lsn}'\nrecovery_target_inclusive = off",
            source.wal_dir().display()
        ));
        fs::write(data.join("recovery.signal"), "").unwrap();
        server.start();
        server.wait_until("SELECT pg_is_wal_replay_paused()");
        let mut psql = server.command("psql");
        let copied = psql.args(["-Xc", "COPY orders TO STDOUT"]).stdout(Stdio::null()).status();
        assert!(copied.unwrap().success());
    })
}
