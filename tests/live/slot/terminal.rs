//! Pasting a plan's steps into a shell and into psql.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{inserted_ids, peek};
use crate::support::{Install, Server};

/// A terminal of the server's own account, with walscan and PostgreSQL's programs on its path.
pub(super) struct Terminal<'a>(&'a Server);

impl<'a> Terminal<'a> {
    pub(super) fn open(server: &'a Server) -> Self {
        // That account may be unable to reach the build folder.
        let mut copy = Command::new("cp");
        assert!(
            copy.arg(env!("CARGO_BIN_EXE_walscan")).arg(server.dir()).status().unwrap().success()
        );
        Self(server)
    }

    pub(super) fn paste(&self, language: &str, lines: &str) -> String {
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
    pub(super) fn follow(&self, step: &Value) -> String {
        let lines = step["commands"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
        let lines = lines.collect::<Vec<_>>().join("\n");
        step["language"].as_str().map(|language| self.paste(language, &lines)).unwrap_or_default()
    }

    pub(super) fn follow_all(&self, plan: &Value) -> String {
        plan["steps"].as_array().unwrap().iter().map(|step| self.follow(step)).collect()
    }

    pub(super) fn delivered(&self) -> Vec<u32> {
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
