//! `walscan slot create` while a server starts, and while it is killed.

use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Instant;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::{Incident, inserted_ids, peek};
use crate::support::{Server, files_in, for_each_major};

fn stopped_incident(major: u8) -> Incident {
    let mut incident = Incident::begin(major);
    incident.insert(1..=6);
    incident.lose_wal();
    incident.slot_create(&incident.server, "pgoutput").run().refuses(&["is running"]);
    incident.server.crash();
    incident.slot_create(&incident.server, "pgoutput").run().refuses(&["not stopped cleanly"]);
    incident.server.configure("archive_mode = off");
    incident.server.start();
    incident.server.stop();
    incident
}

/// Starts walscan on a copy of the cluster, and suspends it once it holds the lock.
fn catch_writing(incident: &Incident) -> (Server, Child) {
    for _ in 0..20 {
        let server = incident.server.copy();
        let lock = server.data_dir().join("postmaster.pid");
        let mut command = incident.slot_create(&server, "test_decoding").0;
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !lock.exists() && child.try_wait().unwrap().is_none() {
            thread::sleep(std::time::Duration::from_micros(200));
        }
        if child.try_wait().unwrap().is_none() {
            signal(&child, Signal::STOP);
            let changed = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            waitid(WaitId::Pid(Pid::from_child(&child)), changed).unwrap();
            if lock.exists() && !has_slot(&server) {
                return (server, child);
            }
            signal(&child, Signal::CONT);
        }
        assert!(child.wait().unwrap().success());
    }
    panic!("walscan always finished before it could be suspended");
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn has_slot(server: &Server) -> bool {
    server.data_dir().join("pg_replslot/rewound").exists()
}

fn check_streams(server: &mut Server) {
    server.start();
    assert_eq!(inserted_ids(&server.column(&peek("rewound"))), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn nothing_else_can_start_while_it_writes() {
    for_each_major(|major| {
        let incident = stopped_incident(major);
        let (mut server, mut child) = catch_writing(&incident);
        let log = server.dir().join("refused.log");
        let mut start = server.command("pg_ctl");
        start.arg("start").arg("--log").arg(&log).arg(format!("-o-k {}", server.dir().display()));
        let has_started = start.output().unwrap().status.success();
        if has_started {
            server.run("pg_ctl", &["stop"]);
        }
        signal(&child, Signal::CONT);
        assert!(child.wait().unwrap().success() && !has_started);
        assert!(fs::read_to_string(log).unwrap().contains("\"postmaster.pid\" already exists"));
        check_streams(&mut server);
    });
}

#[test]
fn ctrl_c_leaves_no_trace() {
    let incident = stopped_incident(crate::support::majors()[0]);
    let (server, mut child) = catch_writing(&incident);
    signal(&child, Signal::INT);
    signal(&child, Signal::CONT);
    assert!(!child.wait().unwrap().success() || has_slot(&server));
    let names = |server: &Server, folder: &str| -> Vec<_> {
        let files = files_in(&server.data_dir().join(folder));
        files.iter().map(|file| Path::file_name(file).unwrap().to_owned()).collect()
    };
    assert_eq!(names(&server, "."), names(&incident.server, "."));
    // A signal that comes during the last step lets it finish.
    for folder in ["pg_wal", "pg_wal/archive_status"].iter().filter(|_| !has_slot(&server)) {
        assert_eq!(names(&server, folder), names(&incident.server, folder));
    }
}

/// `WALSCAN_KILLS` sets how many moments of the writing are tried on each major.
#[test]
fn a_kill_leaves_the_whole_slot_or_none_and_a_server_that_starts() {
    let kills: u32 = env::var("WALSCAN_KILLS").map_or(4, |count| count.parse().unwrap());
    for_each_major(|major| {
        let incident = stopped_incident(major);
        let (_server, mut child) = catch_writing(&incident);
        let resumed = Instant::now();
        signal(&child, Signal::CONT);
        assert!(child.wait().unwrap().success());
        let writing_time = resumed.elapsed();

        for kill in 0..kills {
            let (mut server, mut child) = catch_writing(&incident);
            signal(&child, Signal::CONT);
            thread::sleep(writing_time * kill / kills);
            child.kill().unwrap();
            child.wait().unwrap();
            incident.check_restored_segments(&server);
            if !has_slot(&server) {
                // The user either starts the server again, or runs the command again at once.
                if kill % 2 == 0 {
                    server.start();
                    assert!(server.sql("SELECT FROM pg_replication_slots").is_empty());
                    server.stop();
                }
                incident.slot_create(&server, "test_decoding").run().exits(0);
            }
            check_streams(&mut server);
        }
    });
}
