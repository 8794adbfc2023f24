//! The shell blocks of `docs/runbook.md`, pasted as they stand.

use walscan::Lsn;

use super::Incident;
use super::terminal::Terminal;
use crate::support::{Consumer, Relay, majors, pasted};

const RUNBOOK: &str = include_str!("../../../docs/runbook.md");

struct Reader<'a> {
    terminal: Terminal<'a>,
    variables: String,
}

impl<'a> Reader<'a> {
    fn of(incident: &'a Incident) -> Self {
        let Incident { server, archive, target } = incident;
        let variables = format!(
            "PGDATA='{}' PGDATABASE=postgres ARCHIVE='{}' PUBLICATION=pub SLOT=orders_sub \
             UPSTREAM='host={}' TARGET={target}",
            server.data_dir().display(),
            archive.display(),
            server.dir().display(),
        );
        Self { terminal: Terminal::open(server), variables }
    }

    /// The section's blocks, but for those that only set variables.
    fn blocks(&self, heading: &str) -> Vec<String> {
        let section = RUNBOOK.split("\n## ").find(|it| it.starts_with(heading)).unwrap();
        let blocks = section.split("```sh\n").skip(1).map(|it| it.split_once("```").unwrap().0);
        let blocks = blocks
            .filter(|block| !["TARGET=", "SINCE=", "XID="].iter().any(|it| block.starts_with(it)));
        blocks.map(|block| format!("{}\n{block}", self.variables)).collect()
    }

    fn follow(&self, heading: &str) -> String {
        self.blocks(heading).iter().map(|block| self.terminal.paste("shell", block)).collect()
    }
}

/// Rows 1 to 3 are lost, and the first is only in the archive unless a slot holds it.
fn incident(has_spare_slot: bool) -> Incident {
    let mut incident = Incident::begin(*majors().last().unwrap());
    if has_spare_slot {
        incident.server.sql("SELECT pg_create_logical_replication_slot('spare', 'pgoutput')");
        incident.target = incident.server.lsn();
    }
    incident.insert([1]);
    if !has_spare_slot {
        incident.lose_wal();
    }
    incident.insert(2..=3);
    incident
}

#[test]
fn its_replay_delivers_the_rows() {
    let incident = incident(false);
    incident.server.each(&["TRUNCATE t", "VACUUM FREEZE"]);
    let reader = Reader::of(&incident);
    assert!(reader.follow("First steps").contains("SAFE  to replay"));
    let [create, replay] = <[String; 2]>::try_from(reader.blocks("Replay")).unwrap();
    reader.terminal.paste("shell", &create);
    // Other tests run at the same time, so it listens on a socket of its own.
    let socket = format!("{} --allow-passwordless", incident.server.make_dir("relay").display());
    let replay = replay.replace("127.0.0.1:5433", &socket).replace("walscan ", "exec walscan ");
    let relay = Relay::start(pasted(&replay));
    incident.insert([4]);

    let end: Lsn = incident.server.value("SELECT pg_current_wal_flush_lsn()").parse().unwrap();
    let socket = incident.server.dir().join("relay/.s.PGSQL.5433");
    let mut consumer = Consumer::connect(&socket, "postgres");
    consumer.start("orders_sub", Lsn(0), "proto_version '1', publication_names 'pub'").unwrap();
    let messages = consumer.read_until(end).unwrap();
    let kinds = messages.iter().map(|message| char::from(message.data[0]));
    assert_eq!(kinds.filter(|kind| "IT".contains(*kind)).collect::<String>(), "IIITI");
    drop((consumer, relay));
    reader.follow("Cleaning up");

    let recover = reader.blocks("When no route is safe").remove(0);
    let script = format!("cd /; EARLIEST={end} {}", recover.replace("missed.sql", "/dev/stdout"));
    assert_eq!(pasted(&script).run().exits(0).stdout.matches("INSERT INTO").count(), 4);
}

#[test]
fn its_copied_slot_delivers_the_rows() {
    let incident = incident(true);
    let reader = Reader::of(&incident);
    assert!(reader.follow("First steps").contains("SAFE  to copy"));
    reader.follow("Copy a slot");
    reader.follow("Cleaning up");
    assert_eq!(reader.terminal.delivered(), [1, 2, 3]);
}

#[test]
fn its_written_slot_delivers_the_rows() {
    let incident = incident(false);
    let reader = Reader::of(&incident);
    reader.follow("First steps");
    // The harness gives the server its socket folder on the command line.
    incident
        .server
        .configure(&format!("unix_socket_directories = '{}'", incident.server.dir().display()));
    assert!(reader.follow("Write a slot").contains("reserved"));
    reader.follow("Cleaning up");
    assert_eq!(reader.terminal.delivered(), [1, 2, 3]);
}

#[test]
fn its_checks_run_from_a_shell_and_from_cron() {
    let incident = incident(false);
    let reader = Reader::of(&incident);
    let check = reader.blocks("Pre-flight check").remove(0).replace("6h", "1s").replace("1h", "0s");
    incident.server.sql("SELECT pg_sleep(1.1)");
    assert!(
        reader.terminal.paste("shell", &check).starts_with("WALSCAN OK - postgres can go back")
    );

    let metrics = incident.server.make_dir("metrics");
    let crontab = RUNBOOK.split_once("```crontab\n").unwrap().1.split_once("```").unwrap().0;
    let jobs = crontab.lines().filter(|line| line.contains(" * * * "));
    for job in jobs.map(|line| line.splitn(6, ' ').last().unwrap()) {
        // The cluster is younger than an hour, so the check is CRITICAL. Neither job mails anything.
        let line =
            format!("{} METRICS={}\n{job} || test $? = 2", reader.variables, metrics.display());
        assert!(!job.contains('%') && reader.terminal.paste("shell", &line).is_empty(), "{job}");
    }
    let written = std::fs::read_to_string(metrics.join("walscan.prom")).unwrap();
    let rules = RUNBOOK.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("walscan_")) {
        assert!(written.contains(&format!("# TYPE {metric} gauge")), "{metric}");
    }
}

#[test]
fn its_post_mortem_brings_the_rows_back() {
    let incident = Incident::begin(*majors().last().unwrap());
    let server = &incident.server;
    server.sql("INSERT INTO t SELECT generate_series(1, 300); CREATE TABLE coupons AS TABLE t");
    let backup = server.base_backup(&["--wal-method=none"]);
    let since = server.value("SELECT clock_timestamp()");
    let [delete, drop] = ["DELETE FROM t WHERE id > 50", "DROP TABLE coupons"]
        .map(|mistake| server.value(&format!("{mistake}; SELECT pg_current_xact_id()")));
    incident.lose_wal();

    let mut reader = Reader::of(&incident);
    let (folder, backup) = (server.make_dir("notes"), backup.data_dir());
    reader.variables +=
        &format!(" SINCE='{since}' BACKUP={}; cd {}", backup.display(), folder.display());
    let printed: String = (reader.blocks("A post-mortem").iter())
        .map(|block| {
            let xid = if block.contains("walscan extract") { &drop } else { &delete };
            reader.terminal.paste("shell", &format!("XID={xid} {block}"))
        })
        .collect();
    assert!(printed.contains("WHOLE") && printed.contains("public.t -250"), "{printed}");
    assert_eq!(
        server.column("SELECT count(*) FROM t UNION ALL SELECT count(*) FROM coupons"),
        ["301"; 2]
    );
    let page = std::fs::read_to_string(folder.join("incident.html")).unwrap();
    assert!(page.contains(&format!("transaction {drop} dropped the table public.coupons")));
}
