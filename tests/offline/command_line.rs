//! What every command shares: `--output`, closed pipes, signals, man pages and completions.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Fixture, files_in, fixtures_dir, scratch_dir, walscan};

#[test]
fn output_replaces_a_file_only_on_success() {
    let (wal, folder) = (Fixture::open(17, "framing/records").path("wal"), scratch_dir());
    let file = folder.path().join("records.txt");
    fs::write(&file, "old").unwrap();
    walscan("dump --start FF/0 --output").arg(&file).arg(&wal).run().exits(2);
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");

    let to_file = walscan("dump --output").arg(&file).arg(&wal).run().exits(0);
    assert_eq!(to_file.stdout, "");
    assert!(fs::read_to_string(&file).unwrap() == walscan("dump").arg(&wal).run().stdout);
    assert_eq!(files_in(folder.path()), [file]);
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let wal = Fixture::open(17, "framing/records").path("wal");
    let stats = |output: &Path| walscan("stats --output").arg(output).arg(&wal).run();
    stats(&scratch_dir().path().join("no/such")).refuses(&["cannot write", "no/such"]);
    stats(scratch_dir().path()).refuses(&["cannot write"]);
    stats(&fixtures_dir().join("demo/report")).refuses(&["inside the data directory"]);
    if cfg!(target_os = "linux") {
        stats(Path::new("/dev/full")).refuses(&["cannot write /dev/full", "No space"]);
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_keeps_the_status() {
    let wal = Fixture::open(17, "framing/records").path("wal");
    for (words, status) in [("dump", 0), ("dump --follow", 0), ("stats --start 0/28", 3)] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = walscan(words).arg(&wal);
        command.0.stdout(writer);
        let outcome = command.run().exits(status);
        assert!(!outcome.stderr.contains("error"), "{outcome}");
    }
}

/// The command blocks on a named pipe, its `--tables-file`, once its output file is open.
#[test]
fn a_signal_leaves_no_file_behind() {
    let (wal, inputs) = (Fixture::open(17, "framing/records").path("wal"), scratch_dir());
    let pipe = inputs.path().join("tables");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for signal in [Signal::INT, Signal::TERM, Signal::USR1, Signal::KILL] {
        let folder = scratch_dir();
        let command = walscan("dump --tables-file").arg(&pipe).arg(&wal).words("--output");
        let mut child =
            command.arg(folder.path().join("out")).0.stderr(Stdio::null()).spawn().unwrap();
        let _writer = fs::File::options().write(true).open(&pipe).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(files_in(folder.path()).is_empty());
    }
}

#[test]
fn errors_hold_no_control_characters() {
    for words in ["dump", "dump . --start", "dump . --table"] {
        let outcome = walscan(words).arg("/no\u{1b}[2J\u{9b}\r\"such").run().exits(2);
        assert!(!outcome.stderr.contains(|c: char| c.is_control() && c != '\n'), "{outcome:?}");
    }
}

#[test]
fn the_man_pages_are_current() {
    let folder = scratch_dir();
    walscan("generate man").arg(folder.path()).run().exits(0);
    let pages = |folder: &Path| -> Vec<_> {
        let page = |path: &Path| (path.file_name().unwrap().to_owned(), fs::read(path).unwrap());
        files_in(folder).iter().map(|path| page(path)).collect()
    };
    let committed = pages(&Path::new(env!("CARGO_MANIFEST_DIR")).join("man"));
    assert!(pages(folder.path()) == committed, "run `cargo run -- generate man man`");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let outcome = walscan("generate completions").arg(shell).run().exits(0);
        assert!(outcome.stdout.contains("bkp-details"), "{outcome}");
    }
}

#[test]
fn the_readmes_example_is_what_it_prints() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let readme = fs::read_to_string(root.join("README.md")).unwrap();
    let words = readme.lines().find_map(|line| line.strip_prefix("cargo run -- "));
    let mut example = walscan(words.unwrap());
    example.0.current_dir(root);
    let printed = example.run().exits(1).stdout;
    assert!(readme.contains(&format!("```text\n{printed}```")), "{printed}");
}
