//! What every command shares: `--output`, closed pipes, signals, man pages and completions.

use std::fs;
use std::path::Path;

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

#[test]
fn errors_hold_no_control_characters() {
    for words in ["dump", "dump . --start", "dump . --table"] {
        let outcome = walscan(words).arg("/no\u{1b}[2J\u{9b}\r\"such").run().exits(2);
        assert!(!outcome.stderr.contains(|c: char| c.is_control() && c != '\n'), "{outcome:?}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let outcome = walscan("generate completions").arg(shell).run().exits(0);
        assert!(outcome.stdout.contains("bkp-details"), "{outcome}");
    }
}
