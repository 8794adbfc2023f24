//! Running the walscan binary as a user would.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Once};

use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT};

/// Starts a command line from words separated by spaces. Add paths, and words that contain a
/// space, with [`Walscan::arg`]. `WALSCAN_BINARY` names another build to test.
pub fn walscan(words: &str) -> Walscan {
    restore_signals();
    let binary = std::env::var_os("WALSCAN_BINARY");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_walscan").into()));
    command.env("TZ", "UTC").env_remove("PGDATA").stdin(Stdio::null());
    Walscan(command).words(words)
}

/// A background job ignores these signals, and so would its children. A handled one is reset in them.
fn restore_signals() {
    static RESTORED: Once = Once::new();
    RESTORED.call_once(|| {
        for signal in [SIGHUP, SIGINT] {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
        }
    });
}

/// A line that walscan printed, pasted into a shell.
pub fn pasted(line: &str) -> Walscan {
    let folder = Path::new(env!("CARGO_BIN_EXE_walscan")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).env("PATH", folder).env("TZ", "UTC").stdin(Stdio::null());
    Walscan(shell)
}

/// A walscan command line.
pub struct Walscan(pub Command);

impl Walscan {
    /// Adds one argument.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.0.arg(arg);
        self
    }

    /// Adds arguments separated by spaces.
    pub fn words(mut self, words: &str) -> Self {
        self.0.args(words.split_whitespace());
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    /// Gives it 512 MiB of memory and two minutes, so that a bomb or a hang fails the test.
    pub fn capped(self) -> Self {
        self.capped_at(512)
    }

    /// The same, with another number of MiB.
    pub fn capped_at(self, memory: u32) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"ulimit -d {} && exec timeout 120 "$0" "$@""#, memory << 10)]);
        shell.arg(self.0.get_program()).args(self.0.get_args()).stdin(Stdio::null());
        for (name, value) in self.0.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        Self(shell)
    }

    /// Runs it to its end. A panic or a signal fails the test.
    #[track_caller]
    pub fn run(mut self) -> Outcome {
        let output = self.0.output().unwrap();
        let args: Vec<_> = self.0.get_args().map(OsStr::to_string_lossy).collect();
        let outcome = Outcome {
            command_line: format!("walscan {}", args.join(" ")),
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        };
        assert!((0..=3).contains(&outcome.status), "walscan crashed\n{outcome}");
        outcome
    }
}

/// What a run of walscan did. It prints as a transcript, for the message of a failed assertion.
#[derive(Clone, Debug)]
pub struct Outcome {
    command_line: String,
    /// The exit status.
    pub status: i32,
    /// The standard output.
    pub stdout: String,
    /// The standard error.
    pub stderr: String,
}

impl Outcome {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected exit status {status}\n{self}");
        self
    }

    /// Asserts that walscan could not run, and that its error has each of `phrases`.
    #[track_caller]
    pub fn refuses(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "expected {phrase:?} in the error\n{self}");
        }
        self.exits(2)
    }

    /// The output as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// Runs each `walscan changes` or `walscan xacts` command in the text, none of which may be refused.
    #[track_caller]
    pub fn run_printed_commands(&self) -> Vec<Self> {
        let start = |line: &str| line.find("walscan changes --").or(line.find("walscan xacts --"));
        let commands = self.stdout.lines().filter_map(|line| Some(&line[start(line)?..]));
        let outcomes: Vec<_> = commands.map(|line| pasted(line).run()).collect();
        for outcome in &outcomes {
            assert!(outcome.status != 2, "{self}\n{outcome}");
        }
        outcomes
    }

    /// The output as JSON Lines.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        self.stdout.lines().map(parse).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command_line, status, stdout, stderr } = self;
        write!(f, "$ {command_line}\n{stdout:.6000}{stderr:.2000}[exit status {status}]")
    }
}
