//! walscan on a production host: a server that writes, checkpoints and recycles while it is read,
//! and an account that may only read. `WALSCAN_SEEDS=0..100` gives a longer run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Fixture, Outcome, Server, Walscan, majors, seeds, stdout_of, walscan};

const RECYCLING: &str = "wal_keep_size = 0\nmin_wal_size = 8MB\nmax_wal_size = 16MB";

/// Ends its process however the test ends.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn pgbench(server: &Server) -> Running {
    let mut pgbench = server.command("pgbench");
    pgbench.args(["--no-vacuum", "--client=2", "--rate=300", "--time=3600"]);
    Running(pgbench.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

/// Whether a message puts the loss of WAL down to the server.
fn has_vanished(message: &str) -> bool {
    message.contains("was removed")
}

/// Each of these returns whether a segment vanished under the command.
fn verify(server: &Server) -> bool {
    let outcome = walscan("verify --format json").arg(server.data_dir()).capped().run();
    let is_incomplete = outcome.status == 3 && has_vanished(&outcome.stdout);
    assert!(outcome.status == 0 || is_incomplete, "{outcome}");
    is_incomplete
}

fn find_restart(server: &Server) -> bool {
    let words = format!("find-restart --format json --lsn {}", server.lsn());
    // Its segment is written once a later commit has been flushed.
    server.sql("INSERT INTO pgbench_history (tid) VALUES (0)");
    let outcome = walscan(&words).arg(server.data_dir()).capped().run();
    let report = outcome.json();
    let is_explained = |finding: &Value| match finding["code"].as_str().unwrap() {
        "wal-gap" => has_vanished(finding["message"].as_str().unwrap()),
        "wal-corrupt" => false,
        _ => true,
    };
    assert!(report["findings"].as_array().unwrap().iter().all(is_explained), "{outcome}");
    has_vanished(&outcome.stdout)
}

/// Follows the WAL until it is past where the server was half a second after the start.
fn follow(server: &Server) -> bool {
    let errors = server.dir().join("follow.errors");
    let mut dump = walscan("dump --follow --format json").arg(server.wal_dir()).0;
    dump.stdout(Stdio::piped()).stderr(File::create(&errors).unwrap());
    let mut dump = Running(dump.spawn().unwrap());
    thread::sleep(Duration::from_millis(500));
    let (goal, mut previous, mut jumps) = (server.lsn(), None, 0);
    let has_arrived = BufReader::new(dump.0.stdout.as_mut().unwrap()).lines().any(|line| {
        let Link { lsn, prev_lsn } = serde_json::from_str(&line.unwrap()).unwrap();
        assert!(previous < Some(lsn), "{lsn} is repeated");
        jumps += usize::from(previous.replace(lsn).is_some_and(|previous| previous != prev_lsn));
        lsn >= goal
    });
    drop(dump);
    let errors = fs::read_to_string(errors).unwrap();
    assert!(has_arrived && errors.lines().all(has_vanished), "{errors}");
    assert!(jumps <= errors.lines().count(), "{jumps} jumps, and only these warnings:\n{errors}");
    !errors.is_empty()
}

#[derive(serde::Deserialize)]
struct Link {
    lsn: walscan::Lsn,
    prev_lsn: walscan::Lsn,
}

#[test]
fn recycling_under_load_is_never_damage() {
    let server = Server::started_with(*majors().last().unwrap(), RECYCLING);
    server.run("pgbench", &["--initialize", "--quiet", "--init-steps=dtGp"]);
    server.sql("CHECKPOINT");
    let (_load, is_done) = (pgbench(&server), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut session = server.session();
            while !is_done.load(Ordering::Relaxed) {
                session.sql("CHECKPOINT");
                thread::sleep(Duration::from_millis(fastrand::u64(20..600)));
            }
        });
        // A thread for each command, so that one's failure does not hide the others'.
        let server = &server;
        let readers = [verify, find_restart, follow]
            .map(|read| scope.spawn(move || seeds(6).filter(|_| read(server)).count()));
        let vanished = readers.map(|reader| reader.join().ok());
        is_done.store(true, Ordering::Relaxed);
        assert!(vanished.iter().all(Option::is_some), "runs that lost a segment: {vanished:?}");
    });
}

/// The reader is held up by a full pipe, so that the server is sure to overtake it.
#[test]
fn a_segment_that_vanishes_is_reported_as_that() {
    let server = Server::started_with(*majors().last().unwrap(), RECYCLING);
    server.sql("SELECT pg_create_physical_replication_slot('holder', true)");
    server.sql("CREATE TABLE t (id int)");
    let write = |segments| {
        for _ in 0..segments {
            server.sql("INSERT INTO t SELECT generate_series(1, 1000); SELECT pg_switch_wal()");
        }
    };
    write(40);
    let mut dump = walscan("dump --no-names --jobs 1").arg(server.wal_dir()).0;
    let mut dump = dump.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(dump.stdout.as_mut().unwrap()).fill_buf().unwrap();
    server.each(&["SELECT pg_drop_replication_slot('holder')", "CHECKPOINT"]);
    write(3);
    let output = dump.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(!errors.is_empty() && errors.lines().all(has_vanished), "{errors}");
    assert!(!output.status.success());
}

/// Root, whom no permission stops, runs it as `nobody`.
fn run_unprivileged(mut command: Walscan) -> Outcome {
    const NOBODY: u32 = 65534;
    if rustix::process::geteuid().is_root() {
        command.0.uid(NOBODY).gid(NOBODY);
    }
    command.run()
}

#[test]
fn every_reader_works_with_nothing_but_the_right_to_read() {
    let fixture = Fixture::open(17, "operations/running").private_copy();
    let (root, data) = (fixture.path(""), fixture.path("data"));
    // The checkout may be closed to other accounts.
    let program = fixture.path("walscan");
    fs::copy(env!("CARGO_BIN_EXE_walscan"), &program).unwrap();
    let find_restart = format!("find-restart --lsn {}", fixture.lsn("last_record"));
    let commands =
        ["verify", "dump", "stats", "xacts", "ddl", "changes", "slot list", "catalog export"];
    let commands = commands.into_iter().chain([&*find_restart]);
    let command = |words| Walscan(Command::new(&program)).words(words).arg(&data);
    let expected: Vec<_> = commands.clone().map(|words| command(words).run()).collect();

    stdout_of(Command::new("chmod").args(["-R", "a=rX"]).arg(&root));
    let found: Vec<_> = commands.map(|words| run_unprivileged(command(words))).collect();
    stdout_of(Command::new("chmod").args(["-R", "u+w"]).arg(&root));
    for (found, expected) in found.iter().zip(&expected) {
        assert!(expected.status != 2, "{expected}");
        assert_eq!(found.to_string(), expected.to_string());
        assert!(found.stdout == expected.stdout);
    }
}
