//! The commands that `report` and `ddl` print, pasted into a shell and given to psql.

use std::fs;

use super::report;
use crate::support::{Server, for_oldest_and_newest, pasted, walscan};

/// The text of each command on the page.
fn commands(page: &str) -> Vec<String> {
    let marked_up = page.split("<pre><code>").skip(1).map(|it| it.split_once("</code>").unwrap().0);
    marked_up.map(|it| it.replace("&quot;", "\"")).collect()
}

fn apply(server: &Server, command: &str, backup: &Server) {
    let printed = pasted(command).env("BACKUP", backup.data_dir().to_str().unwrap()).run().exits(0);
    let script = server.dir().join("script.sql");
    fs::write(&script, printed.stdout).unwrap();
    server.run("psql", &["-Xq", "-vON_ERROR_STOP=1", "-f", script.to_str().unwrap()]);
}

#[test]
fn each_command_takes_its_event_back() {
    for_oldest_and_newest(|major| {
        let server = Server::started_with(major, "wal_level = replica");
        server.sql(
            r#"CREATE TABLE orders (id int PRIMARY KEY, note text);
               INSERT INTO orders SELECT n, md5(n::text) FROM generate_series(1, 400) n;
               CREATE TABLE "it's $odd" AS TABLE orders; CREATE TABLE "Emptied" AS TABLE orders;
               CREATE TABLE parted (LIKE orders) PARTITION BY RANGE (id);
               CREATE TABLE part PARTITION OF parted DEFAULT; INSERT INTO parted TABLE orders"#,
        );
        let backup = server.base_backup(&["--wal-method=none"]);
        let start = server.lsn();
        server.sql("CREATE TABLE young AS TABLE orders");
        let contents = || {
            ["orders", r#""it's $odd""#, r#""Emptied""#, "young", "parted"]
                .map(|table| server.sql(&format!("TABLE {table} ORDER BY id")))
        };
        let before = contents();
        server.each(&[
            "UPDATE orders SET note = 'oops' WHERE id > 100",
            "DELETE FROM orders WHERE id < 300",
            r#"DROP TABLE "it's $odd""#,
            r#"TRUNCATE "Emptied""#,
            "DROP TABLE young",
        ]);
        let commands =
            commands(&fs::read_to_string(report(&server, &format!("--start {start}"))).unwrap());
        let needs_backup: Vec<_> = commands.iter().map(|line| line.contains("BACKUP")).collect();
        assert_eq!(needs_backup, [false, false, true, true, false], "{commands:#?}");
        commands.iter().rev().for_each(|command| apply(&server, command, &backup));

        server.sql("DROP TABLE parted");
        let ddl =
            walscan("ddl --table parted --pgdata").arg(backup.data_dir()).arg(server.wal_dir());
        let text = ddl.run().exits(0).stdout;
        let command =
            text.lines().find(|line| line.contains("extract --table public.parted ")).unwrap();
        assert!(!command.contains("BACKUP"), "{command}");
        apply(&server, command, &backup);
        assert_eq!(contents(), before);
    });
}
