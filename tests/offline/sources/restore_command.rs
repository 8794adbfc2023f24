//! `--restore-command`, with commands that any system has.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::*;
use crate::support::{Walscan, fixtures_dir, pasted, wait_for};

fn restoring(words: &str, command: &str) -> Walscan {
    walscan(words).arg("--restore-command").arg(command)
}

fn copy_from(folder: &Path) -> String {
    format!("cp '{}'/%f \"%p\"", folder.display())
}

/// Printed commands repeat the source, and a restore command cannot list backup labels.
fn answer(outcome: &Outcome) -> Vec<&str> {
    let lines = outcome.stdout.lines().take_while(|line| !line.starts_with(r#"  "backups""#));
    lines.filter(|line| !line.contains("walscan extract")).collect()
}

fn is_empty(folder: &TempDir) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

#[test]
fn it_gives_the_folders_answer_on_every_timeline_and_runs_once_for_each_file() {
    for name in ["records", "boundaries", "timelines"] {
        let (mut sample, temporary) = (Sample::of(name), scratch_dir());
        sample.files.retain(|file| !file.name.ends_with(".partial"));
        let (folder, log) = (sample.store("the wal"), sample.path("log"));
        let command = format!("echo %f >> {}; {}", log.display(), copy_from(&folder));
        for words in ["verify --format json", "dump --names", "xacts", "stats", "ddl"] {
            let expected = walscan(words).arg(&folder).run();
            let restored =
                restoring(words, &command).env("TMPDIR", temporary.path().to_str().unwrap());
            let outcome = restored.run().exits(expected.status);
            assert!(answer(&outcome) == answer(&expected), "{expected}\n{outcome}");
            let ending =
                ["WAL ends where the restore command found no more", "status 1", "No such"];
            assert!(ending.iter().all(|words| outcome.stderr.contains(words)), "{outcome}");

            let asked = fs::read_to_string(&log).unwrap();
            let mut asked: Vec<_> = asked.lines().collect();
            asked.sort();
            assert!(asked.windows(2).all(|pair| pair[0] != pair[1]), "{words}: {asked:?}");
            fs::remove_file(&log).unwrap();
        }
        assert!(is_empty(&temporary));
    }
}

#[test]
fn several_run_at_once() {
    let sample = Sample::of("boundaries");
    let (copy, running) = (copy_from(&sample.store("wal")), scratch_dir());
    // The first segment is asked for alone. Each later run waits until there is a second.
    let command = format!(
        "cd {}; case %f in *.history | {}) ;; *) touch %f; until [ -e second ]; do \
         [ $(ls | wc -l) -gt 1 ] && touch second; done; esac; {copy}",
        running.path().display(),
        sample.files[0].name
    );
    restoring("verify", &command)
        .arg("--known-segment")
        .arg(&sample.files[0].name)
        .capped()
        .run()
        .exits(0);
}

#[test]
fn a_missing_segment_is_a_gap_with_the_commands_message_unless_a_path_has_it() {
    let mut sample = Sample::of("boundaries");
    let lost = sample.files.remove(3);
    let command = format!(
        "{} || {{ echo 'ERROR: no %f'; echo '  HINT: sorry'; exit 125; }}",
        copy_from(&sample.store("wal"))
    );
    let expected = verify(&[&sample.path("wal")]).exits(1).json();
    let mut report = restoring("verify --format json", &command).run().exits(1).json();
    let cause = report["problems"][0]["cause"].as_str().unwrap();
    assert!(
        cause.ends_with(&format!("status 125 and said: ERROR: no {} HINT: sorry", lost.name)),
        "{cause}"
    );
    for key in ["cause", "file"] {
        report["problems"][0][key] = expected["problems"][0][key].clone();
    }
    assert_eq!(report, expected);

    let other = sample.write(&format!("other/{}", lost.name), &lost.bytes);
    let whole = verify(&[&sample.path("wal"), &other]).exits(0).json();
    assert_eq!(restoring("verify --format json", &command).arg(other).run().json(), whole);
}

#[test]
fn a_signal_or_a_high_status_is_an_error_and_never_a_gap_or_an_end() {
    let sample = Sample::of("boundaries");
    let copy = copy_from(&sample.store("wal"));
    for file in &sample.files {
        for (failure, words) in
            [("kill -9 $$", "signal 9"), ("echo why >&2; exit 126", "status 126 and said: why")]
        {
            let command = format!("{copy} && if [ %f = {} ]; then {failure}; fi", file.name);
            restoring("verify", &command).run().refuses(&[&file.name, words]);
        }
    }
    restoring("verify", "no-such-program %f %p").run().refuses(&["status 127", "not found"]);
}

#[test]
fn a_command_that_cannot_work_is_refused_with_the_reason() {
    let sample = Sample::of("records");
    let refuses =
        |command: &str, phrases| restoring("verify", command).capped().run().refuses(phrases);
    refuses("cp wal/%f .", &["must have %f", "%p"]);
    refuses("date +%s %f %p", &["write %%"]);
    refuses(
        "echo bad stanza %f; false %p",
        &["found no WAL", "said: bad stanza", "--known-segment"],
    );
    refuses("true %f > %p", &["found no WAL", "left no data"]);
    let always = format!("cp {} %p # %f", sample.write("one", &sample.files[0].bytes).display());
    refuses(&always, &["00000002.history", "not a timeline history"]);
    let endless = format!("case %f in *.history) exit 1; esac; {always}");
    refuses(&endless, &["whatever it is asked for"]);
    let odd = sample.write("a b/file", b"").with_file_name("");
    let command = restoring("verify", &always).env("TMPDIR", odd.to_str().unwrap());
    command.run().refuses(&["a shell would misread", "TMPDIR"]);
    walscan("verify").run().refuses(&["PATH"]);
}

#[test]
fn an_encrypted_file_points_to_the_flag() {
    let sample = Sample::of("records");
    let path = sample.write(&sample.files[0].name, b"Salted__ and so on");
    verify(&[&path]).refuses(&["encrypted", "--restore-command"]);
}

#[test]
fn any_clue_leads_to_an_archive_that_starts_late() {
    let demo = fixtures_dir().join("demo");
    let (wal, target) = (demo.join("pg_wal"), "8/B0814AC0");
    let first = files_in(&wal)[0].file_name().unwrap().to_str().unwrap().to_owned();
    restoring("verify", &copy_from(&wal)).run().refuses(&["--known-segment"]);
    for (words, clue) in [
        ("verify --format json".to_owned(), format!("--known-segment {first}")),
        (format!("xacts --no-names --start {target}"), String::new()),
    ] {
        let expected = walscan(&words).arg(&wal).run().stdout;
        assert_eq!(
            restoring(&words, &copy_from(&wal)).words(&clue).run().exits(0).stdout,
            expected
        );
    }
    let ddl = |command: Walscan| command.arg("--pgdata").arg(&demo).run().exits(0);
    assert_eq!(
        answer(&ddl(restoring("ddl", &copy_from(&wal)))),
        answer(&ddl(walscan("ddl").arg(&wal)))
    );
    let by_time = restoring("find-restart --time 2000-01-01T00:00Z", &copy_from(&wal));
    let outcome = by_time.arg("--pgdata").arg(&demo).run();
    assert!(outcome.status != 2 && outcome.stdout.contains("found no more"), "{outcome}");
}

#[test]
fn printed_commands_carry_it_but_never_a_secret() {
    let demo = fixtures_dir().join("demo");
    let judge = |command: &str| {
        let words = "find-restart --lsn 8/B0814AC0 --table orders --pgdata";
        walscan(words).arg(&demo).arg("--restore-command").arg(command).run().exits(1)
    };
    let printed = |outcome: &Outcome| {
        let line = outcome.stdout.lines().find(|line| line.contains("walscan changes --"));
        let line = line.unwrap_or_else(|| panic!("{outcome}"));
        let mut shell = pasted(&line[line.find("walscan changes").unwrap()..]);
        shell.0.env(
            "PATH",
            format!(
                "{}:/usr/bin:/bin",
                Path::new(env!("CARGO_BIN_EXE_walscan")).parent().unwrap().display()
            ),
        );
        shell
    };
    let copy = copy_from(&demo.join("pg_wal"));
    let expected = printed(&judge(&copy)).run();
    assert!(expected.status != 2 && !expected.stdout.is_empty(), "{expected}");

    let confidential = format!("CIPHER_PASS=sesame; {copy} || ! echo \"wrong $CIPHER_PASS\"");
    let outcome = judge(&confidential);
    let all = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(!all.contains("sesame") && all.contains("said: wrong ***"), "{outcome}");
    let rerun = printed(&outcome).env("RESTORE_COMMAND", &confidential).run();
    assert_eq!(rerun.stdout, expected.stdout);

    let from_environment =
        restoring("verify", "echo $A_TOKEN; false %f %p").env("A_TOKEN", "sesame");
    from_environment.run().refuses(&["said: ***"]);
}

#[test]
fn the_private_folder_is_removed_however_walscan_ends() {
    let sample = Sample::of("records");
    let copy = copy_from(&sample.store("wal"));
    for (signal, send) in
        [(Signal::INT, kill_process_group as fn(_, _) -> _), (Signal::KILL, kill_process)]
    {
        let (temporary, flags) = (scratch_dir(), scratch_dir());
        let [started, go] = ["started", "go"].map(|name| flags.path().join(name));
        let command = format!(
            "{copy} || exit; ls -ld $(dirname %p) >> {0}; while [ ! -e {1} ]; do sleep 0.05; done",
            started.display(),
            go.display()
        );
        let mut run =
            restoring("verify", &command).env("TMPDIR", temporary.path().to_str().unwrap());
        let mut child =
            run.0.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for("the command to run", || {
            fs::read(&started).is_ok_and(|line| line.starts_with(b"drwx------"))
        });
        assert!(!is_empty(&temporary));
        send(Pid::from_child(&child), signal).unwrap();
        fs::write(go, "").unwrap();
        child.wait().unwrap();
        wait_for("the folder to be removed", || is_empty(&temporary));
    }
}
