//! Choosing tables: inheritance, lists that psql wrote, odd names, and output that is cut off.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Server, copy_tree, files_in, for_each_major, scratch_dir, walscan};

#[test]
fn a_table_covers_the_children_that_sql_does() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql(
            "CREATE TABLE m (id int); CREATE TABLE other (id int); CREATE TABLE gone () INHERITS (m);
             CREATE TABLE child () INHERITS (other, m); CREATE TABLE grandchild () INHERITS (child);
             CREATE TABLE left_early () INHERITS (m); ALTER TABLE left_early NO INHERIT m;
             CREATE TABLE parted (id int) PARTITION BY LIST (id);
             CREATE TABLE part PARTITION OF parted DEFAULT;
             CREATE PUBLICATION alone FOR TABLE ONLY m, ONLY parted",
        );
        server.sql("CHECKPOINT");
        let start = server.lsn();
        for table in ["m", "other", "gone", "child", "grandchild", "left_early", "part"] {
            server.sql(&format!("INSERT INTO {table} VALUES (1)"));
        }
        let in_sql = |from: &str| {
            server.column(&format!("SELECT tableoid::regclass::text FROM {from} ORDER BY 1"))
        };
        let mut cases =
            Vec::from(["m", "ONLY m", "child", "other"].map(|it| ("--table", it, in_sql(it))));
        let published = "SELECT tablename FROM pg_publication_tables ORDER BY 1";
        cases.push(("--publication", "alone", server.column(published)));
        cases.push(("--table", "ONLY m, ONLY parted", server.column(published)));
        server.sql("DROP TABLE gone");

        let run = |words: &str, option: &str, name: &str| {
            walscan(&format!("{words} {start} {option}")).arg(name).arg(server.data_dir()).run()
        };
        for (option, name, expected) in cases {
            let changes = run("changes --format test-decoding --start", option, name).exits(0);
            let rows = changes.stdout.lines().filter_map(|line| line.strip_prefix("table public."));
            let mut tables: Vec<_> = rows.map(|row| row.split(':').next().unwrap()).collect();
            tables.sort_unstable();
            assert_eq!(tables, expected, "{name}");
            let dropped = run("ddl --start", option, name).exits(0).stdout.contains("public.gone");
            assert_eq!(dropped, name == "m", "{name}");
        }
        run("find-restart --rules pangolin --lsn", "--table", "m").exits(1);
        run("find-restart --rules pangolin --lsn", "--table", "ONLY m").exits(0);

        // The WAL alone may not show whose child a table is, but then it is not called safe.
        let wal = server.dir().join("wal");
        copy_tree(&server.wal_dir(), &wal);
        let alone = walscan(&format!("find-restart --rules pangolin --lsn {start} --table m"));
        assert!([1, 3].contains(&alone.arg(wal).run().status));
    });
}

#[test]
fn a_list_is_read_as_psql_meant_it_or_refused() {
    let server = Server::started(17);
    server.sql(
        r#"CREATE TABLE orders (id int); CREATE TABLE "Orders" (id int); CREATE TABLE items (id int);
           CREATE TABLE users (id int); CREATE SCHEMA sales; CREATE TABLE sales.users (id int);
           CREATE PUBLICATION cased FOR TABLE "Orders"; CREATE PUBLICATION twin FOR TABLE sales.users"#,
    );
    server.sql("CHECKPOINT");
    let start = server.lsn();
    server.sql(r#"TRUNCATE items, "Orders", sales.users"#);
    let list = server.dir().join("list");
    let judge = |text: &str| {
        fs::write(&list, text).unwrap();
        let command =
            walscan(&format!("find-restart --rules pangolin --lsn {start} --tables-file"));
        command.arg(&list).arg(server.data_dir()).run()
    };
    let psql = |format: &str, columns: &str, publication: &str| {
        let query =
            format!("SELECT {columns} FROM pg_publication_tables WHERE pubname = '{publication}'");
        server.run("psql", &["-X", format, "-c", &query])
    };
    for format in ["-q", "-A", "--csv"] {
        judge(&psql(format, "tablename", "cased")).exits(1);
        judge(&psql(format, "tablename", "twin")).refuses(&["two ways", "sales.users"]);
        judge(&psql(format, "schemaname, tablename", "twin")).exits(1);
    }
    judge(&psql("-At", "tablename", "cased")).refuses(&["line 1", "public.orders", "\"Orders\""]);
    judge(" items\n orders\n users\n(2 rows)\n").refuses(&["line 1", "a heading", "public.items"]);
    judge(" orders\n users\n(2 rows)\n").exits(0);
    judge("USERS\n\"orders\"\n").exits(0);
}

#[test]
fn printed_commands_run_for_every_name() {
    let mut server = Server::started(17);
    let database = "-d'b\u{1b}[2J\n";
    server.sql(&format!("CREATE DATABASE \"{database}\""));
    server.use_database(database);
    let table = "\"a\u{1b}[2J\n$(b) \\ ' \"\"\u{202E}\"";
    server.sql(&format!("CREATE TABLE {table} (id int PRIMARY KEY)"));
    server.sql(&format!("CREATE PUBLICATION {table} FOR TABLE {table}"));
    server.sql("CHECKPOINT");
    let before = server.lsn();
    server.each(&[&format!("INSERT INTO {table} VALUES (1)"), &format!("TRUNCATE {table}")]);
    server.sql("CHECKPOINT");
    let after = server.lsn();
    server.sql(&format!("INSERT INTO {table} VALUES (2)"));
    server.stop();
    let data = server.dir().join("da ta\u{1b}'");
    std::os::unix::fs::symlink(server.data_dir(), &data).unwrap();

    for (option, name) in [("--table", format!("ONLY {table}")), ("--publication", table.into())] {
        for (target, command, extra) in [(before, "changes", ""), (after, "slot create", "-n")] {
            let judge = walscan(&format!("find-restart --lsn {target} {option}")).arg(&name);
            let report = judge.arg(format!("--database={database}")).arg(&data).run();
            assert!(!report.stdout.contains(['\u{1b}', '\u{202E}']), "{report:?}");
            let mut lines = report.stdout.lines();
            let words = lines.find_map(|line| {
                line.trim().strip_prefix("walscan ").filter(|words| words.starts_with(command))
            });
            let words = words.unwrap_or_else(|| panic!("no {command}\n{report}"));
            assert_eq!(words.contains("ONLY"), option == "--table", "{words}");
            let script = format!("\"$0\" {words} {extra}");
            let ran =
                Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_walscan")]).output();
            let ran = ran.unwrap();
            assert!(ran.status.success(), "{words}\n{}", String::from_utf8_lossy(&ran.stderr));
            assert!(
                command != "changes" || String::from_utf8_lossy(&ran.stdout).contains("INSERT")
            );
        }
    }
}

#[test]
fn no_signal_leaves_rows_behind() {
    let server = Server::started(17);
    server.each(&["CREATE TABLE t (id int, v text)", "CHECKPOINT"]);
    let start = server.lsn();
    server.sql("INSERT INTO t SELECT n, repeat('x', 700) FROM generate_series(1, 60000) n");
    for signal in [Signal::HUP, Signal::ABORT, Signal::KILL] {
        let folder = scratch_dir();
        let command = walscan(&format!("changes --start {start} --work-mem 64kB --temp-dir"));
        let mut command = command.arg(folder.path()).arg("-o").arg(folder.path().join("rows.sql"));
        let mut child = command
            .0
            .arg(server.data_dir())
            .current_dir(server.dir())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // It is stopped at each look, so that it cannot finish in between.
        let pid = Pid::from_child(&child);
        let has_written = || {
            let open_files = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())).unwrap();
            open_files.flatten().map(|entry| entry.path()).any(|file| {
                fs::read_link(&file).is_ok_and(|target| target.starts_with(folder.path()))
                    && fs::metadata(&file).is_ok_and(|metadata| metadata.len() > 0)
            })
        };
        while kill_process(pid, Signal::STOP).is_ok() && !has_written() {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it wrote anything");
            kill_process(pid, Signal::CONT).unwrap();
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(files_in(folder.path()).is_empty());
        for signal in [signal, Signal::CONT] {
            kill_process(pid, signal).unwrap();
        }
        // Under nohup, SIGHUP is ignored and the output is finished.
        let left = usize::from(child.wait().unwrap().success());
        assert_eq!(files_in(folder.path()).len(), left);
    }
}
