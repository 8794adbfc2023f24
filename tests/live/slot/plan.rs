//! The steps that `find-restart` prints, pasted into a shell and into psql.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Incident, inserted_ids, peek};
use crate::support::{Install, Server, for_each_major, walscan};

/// A terminal of the server's own account, with walscan and PostgreSQL's programs on its path.
struct Terminal<'a>(&'a Server);

impl<'a> Terminal<'a> {
    fn open(server: &'a Server) -> Self {
        // That account may be unable to reach the build folder.
        let mut copy = Command::new("cp");
        assert!(
            copy.arg(env!("CARGO_BIN_EXE_walscan")).arg(server.dir()).status().unwrap().success()
        );
        Self(server)
    }

    fn paste(&self, language: &str, lines: &str) -> String {
        let [input, output] = ["input", "output"].map(|name| self.0.dir().join(name));
        let _ = fs::remove_file(&output);
        // A file, because a server that the lines start would hold a pipe open.
        let transcript = File::options().create(true).append(true).open(&output).unwrap();
        fs::write(&input, lines).unwrap();
        Install::hand_over(&input);
        let mut command = match language {
            "sql" => self.0.command("psql"),
            _ => self.0.command("/bin/sh"),
        };
        command.args(if language == "sql" { &["-XAtq", "-vON_ERROR_STOP=1"][..] } else { &["-e"] });
        let psql = self.0.command("psql");
        let programs = Path::new(psql.get_program()).parent().unwrap().display();
        command.env("PATH", format!("{}:{programs}:/usr/bin:/bin", self.0.dir().display()));
        command.stdin(File::open(&input).unwrap()).stdout(transcript.try_clone().unwrap());
        let status = command.stderr(transcript).status().unwrap();
        let printed = fs::read_to_string(&output).unwrap();
        assert!(status.success(), "{lines}\n{printed}");
        printed
    }

    /// Pastes a step, if it has commands, and returns what they printed.
    fn follow(&self, step: &Value) -> String {
        let lines = step["commands"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
        let lines = lines.collect::<Vec<_>>().join("\n");
        step["language"].as_str().map(|language| self.paste(language, &lines)).unwrap_or_default()
    }

    fn follow_all(&self, plan: &Value) -> String {
        plan["steps"].as_array().unwrap().iter().map(|step| self.follow(step)).collect()
    }

    fn delivered(&self) -> Vec<u32> {
        let copy = "SELECT pg_copy_logical_replication_slot('rewound', 'c', true, 'test_decoding')";
        let stream = self.paste("sql", &format!("{copy}; {};", peek("c")));
        inserted_ids(&stream.lines().collect::<Vec<_>>())
    }
}

/// A server that `pg_ctl` started is not the harness's child.
impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.0.command("pg_ctl").args(["stop", "--mode=immediate"]).output();
    }
}

fn plan(incident: &Incident) -> Value {
    let command = walscan(&format!("find-restart --format json --lsn {}", incident.target));
    let command = command.arg("--table").arg(r#"t,"it's $odd""#).arg(&incident.archive);
    command.arg(incident.server.data_dir()).run().json()["plan"].take()
}

#[test]
fn the_steps_that_write_a_slot_keep_and_restore_the_wal() {
    for_each_major(|major| {
        let incident = Incident::begin(major);
        incident.insert(1..=2);
        incident.lose_wal();
        incident.insert(3..=4);
        let plan = plan(&incident);
        assert_eq!(plan["route"], "write-slot");
        let missing = plan["segments_to_restore"].as_array().unwrap();

        let terminal = Terminal::open(&incident.server);
        let printed = terminal.follow_all(&plan);
        assert!(printed.contains(&format!("{}|reserved", incident.target)), "{printed}");
        // Had the shutdown removed any more, they would have been restored as well.
        assert!(printed.contains(&format!("restored {} ", missing.len())), "{plan:#}\n{printed}");
        assert_eq!(terminal.paste("sql", "CHECKPOINT; SHOW wal_keep_size;"), "0\n");
        assert_eq!(terminal.delivered(), [1, 2, 3, 4]);

        let status = incident.server.wal_dir().join("archive_status");
        for name in missing {
            assert!(status.join(format!("{}.done", name.as_str().unwrap())).exists());
        }
    });
}

#[test]
fn the_steps_that_copy_a_slot_work_where_a_new_slot_would_not() {
    for_each_major(|major| {
        let mut incident = Incident::begin(major);
        incident.server.each(&[
            "CREATE DATABASE other",
            "SELECT pg_create_physical_replication_slot('a_standby', true)",
        ]);
        let create =
            |name| format!("SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')");
        incident.server.connect("other").unwrap().sql(&create("another_database"));
        incident.server.each(&[&create("behind"), "INSERT INTO t VALUES (100)"]);
        incident.target = incident.server.lsn();
        incident.insert([1]);
        incident.server.each(&[&create("ahead"), "TRUNCATE t", "VACUUM FREEZE"]);
        incident.insert([2]);

        let plan = plan(&incident);
        assert_eq!([&plan["route"], &plan["source_slot"]], ["copy-slot", "behind"]);
        assert!(plan["summary"].as_str().unwrap().contains("even where writing a new slot"));
        let terminal = Terminal::open(&incident.server);
        terminal.follow_all(&plan);
        assert_eq!(terminal.delivered(), [1, 2]);
    });
}

#[test]
fn a_slot_that_is_ahead_of_its_file_is_not_copied() {
    for_each_major(|major| {
        let incident = Incident::begin(major);
        let server = &incident.server;
        server.sql("SELECT pg_create_logical_replication_slot('consumer', 'test_decoding')");
        let incident = Incident { target: server.lsn(), ..incident };
        incident.insert([1]);
        let plan = plan(&incident);
        incident.server.sql("SELECT pg_replication_slot_advance('consumer', pg_current_wal_lsn())");

        let terminal = Terminal::open(&incident.server);
        assert_eq!(terminal.follow(&plan["steps"][0]), "");
        terminal.follow_all(&plan["fallback"]);
        assert_eq!(terminal.delivered(), [1]);
    });
}
