//! Nothing is lost or repeated where the replay meets the server's stream, whatever is killed.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use walscan::Lsn;

use super::gap::{Gap, PGOUTPUT, assert_same, create_slot, flushed, newest_major, wait_for_slots};
use crate::support::{
    Consumer, Received, Relay, Server, XLogData, for_each_major, scratch_dir, wait_for, walscan,
};

/// Reads `count` more transactions, and returns the end of the last.
fn read_commits(consumer: &mut Consumer, count: usize, kept: &mut Vec<XLogData>) -> Lsn {
    let mut left = count;
    while left > 0 {
        if let Received::Data(message) = consumer.receive().unwrap() {
            left -= usize::from(message.data[0] == b'C');
            kept.push(message);
        }
    }
    kept.last().unwrap().lsn
}

#[test]
fn the_stream_is_the_witnesss_across_the_seam_and_across_kills() {
    for_each_major(|major| {
        let mut gap = Gap::begin(Server::started(major));
        create_slot(&gap.server, "text_witness", "test_decoding");
        create_slot(&gap.server, "text", "test_decoding");
        gap.close();
        gap.insert(0..40, 10);
        gap.server.each(&[
            "ALTER TABLE orders ADD COLUMN paid bool",
            "UPDATE orders SET paid = true WHERE id < 3",
            "VACUUM FULL orders",
            "TRUNCATE orders",
        ]);
        let mut across_the_seam = gap.server.session();
        across_the_seam.sql("BEGIN; INSERT INTO orders VALUES (-1)");
        // More than the sockets hold, so that a kill finds the replay under way.
        gap.insert(100..400, 20_000);
        gap.server.sql("SELECT pg_replication_slot_advance(name, pg_current_wal_flush_lsn()) FROM unnest('{orders,text}'::name[]) name");
        let seam = gap.slot_position();
        gap.insert(400..405, 10);
        across_the_seam.sql("DELETE FROM orders WHERE id = 100; COMMIT");
        gap.server.sql("CHECKPOINT");
        let end = flushed(&gap.server);
        let expected = gap.witness(end);

        let mut relay = gap.relay();
        assert_same(gap.start(&relay, Lsn(0)).read_until(end).unwrap(), expected.clone());

        // Sending did not use the range up. This consumer keeps its own position.
        let mut kept = Vec::new();
        let position = read_commits(&mut gap.start(&relay, Lsn(0)), 10, &mut kept);
        let mut consumer = gap.start(&relay, position);
        let position = read_commits(&mut consumer, 35, &mut kept);
        relay.wait_for_log(&format!("later than the target {}", gap.target));
        relay.restart();
        let mut consumer = gap.start(&relay, position);
        let position = read_commits(&mut consumer, 10, &mut kept);
        gap.server.crash();
        let lost = consumer.read_until(Lsn(u64::MAX)).unwrap_err();
        assert!(lost.0.contains("the server closed the connection"), "{lost}");
        gap.server.start();
        let mut consumer = gap.start(&relay, position);
        let position = read_commits(&mut consumer, 290, &mut kept);
        assert!(position > seam);
        relay.restart();
        kept.extend(gap.start(&relay, position).read_until(end).unwrap());
        assert_same(kept, expected);

        let relay = Relay::of(&gap.server, "--slot text");
        let [found, expected] = [(relay.socket(), "text"), (gap.server.socket(), "text_witness")]
            .map(|(socket, slot)| {
                let mut consumer = Consumer::connect(&socket, "postgres");
                consumer.start(slot, gap.target, "\"skip-empty-xacts\"").unwrap();
                consumer.read_until(end).unwrap()
            });
        assert_same(found, expected);
    });
}

#[test]
fn only_feedback_moves_the_start_and_old_feedback_never_moves_the_slot() {
    // An early minor, which would itself let old feedback move the slot back.
    let mut server = Server::of(crate::support::Install::of_minor(17, 0), &[]);
    server.start();
    let gap = Gap::begin(server);
    gap.insert(0..300, 20_000);
    let seam = gap.close();
    gap.insert(300..305, 10);
    let end = flushed(&gap.server);
    let mut relay = gap.relay();

    // This consumer keeps no position. It stops in the middle of the replay.
    let mut kept = Vec::new();
    let mut consumer = gap.start(&relay, Lsn(0));
    let position = read_commits(&mut consumer, 20, &mut kept);
    consumer.confirm(position).unwrap();
    for body in consumer.stop().unwrap() {
        let lsn = Lsn(u64::from_be_bytes(body[1..9].try_into().unwrap()));
        assert!(if body[0] == b'k' { lsn <= position } else { lsn < seam }, "{lsn}");
    }
    assert_eq!(consumer.0.value("SELECT 1"), "1");
    assert_eq!(gap.slot_position(), seam);

    let mut consumer = gap.start(&relay, Lsn(0));
    let last_replayed = read_commits(&mut consumer, 280, &mut kept);
    kept.extend(consumer.read_until(end).unwrap());
    assert_same(kept, gap.witness(end));
    consumer.confirm(position + 1).unwrap();
    assert!(!relay.log().contains("pointed back"));
    consumer.confirm(last_replayed).unwrap();
    relay.wait_for_log("can be pointed back at the server");
    consumer.stop().unwrap();
    assert_eq!(gap.slot_position(), seam);

    let mut consumer = gap.start(&relay, Lsn(0));
    read_commits(&mut consumer, 5, &mut Vec::new());
    consumer.confirm(end).unwrap();
    consumer.confirm(seam).unwrap();
    consumer.stop().unwrap();
    assert_eq!(gap.slot_position(), end);
    assert_eq!(gap.start(&relay, Lsn(0)).read_until(end), Ok(Vec::new()));

    assert_eq!(relay.terminate(), Some(0));
    assert!(relay.log().contains(&format!("--lsn {end}")) && !relay.socket().exists());
}

#[test]
fn a_consumer_cannot_confirm_what_it_was_not_sent_nor_outlive_its_walsender() {
    let gap = Gap::begin(Server::started(newest_major()));
    gap.insert(0..300, 20_000);
    let seam = gap.close();
    gap.insert(300..305, 10);
    let (end, relay) = (flushed(&gap.server), gap.relay());
    let mut consumer = gap.start(&relay, Lsn(0));
    consumer.confirm(end).unwrap();
    // The consumer hears of the start before the server's first keepalive, which begins the replay.
    relay.wait_for_log("and then replaying");
    gap.server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_replication");
    relay.wait_for_log("the server closed the connection during the replay");
    let mut kept = Vec::new();
    let error = consumer.for_each_until(seam, |message| kept.push(message)).unwrap_err();
    assert!(error.0.contains("the server closed the connection"), "{error}");
    assert_eq!(gap.slot_position(), seam);

    let sent = kept.iter().map(|message| message.lsn).max().unwrap_or(gap.target);
    let rest = gap.start(&relay, Lsn(0)).read_until(end).unwrap();
    let mut commits = gap.witness(end).into_iter().filter(|message| message.data[0] == b'C');
    assert!(commits.all(|commit| commit.lsn <= sent || rest.contains(&commit)));
}

#[test]
fn a_consumer_may_be_silent_for_longer_than_the_servers_timeout() {
    let gap = Gap::begin(Server::started(newest_major()));
    gap.insert(0..300, 20_000);
    gap.close();
    gap.insert(300..600, 20_000);
    let end = flushed(&gap.server);
    let relay = gap.relay();
    let parameters = [("database", "postgres"), ("wal_sender_timeout", "2s")];
    let mut consumer = Consumer::connect_with(&relay.socket(), &parameters).unwrap();
    consumer.start("orders", Lsn(0), PGOUTPUT).unwrap();
    let mut kept = Vec::new();
    // In the middle of the replay, and when all that is left of it is in the socket.
    for count in [10, 288] {
        read_commits(&mut consumer, count, &mut kept);
        thread::sleep(Duration::from_secs(3));
    }
    kept.extend(consumer.read_until(end).unwrap());
    assert_same(kept, gap.witness(end));
}

#[test]
fn an_archive_that_lags_is_waited_for_with_keepalives() {
    let mut server = Server::new(newest_major(), &[]);
    let archive = server.make_dir("archive");
    let copy = format!("cp %p {0}/.new && mv {0}/.new {0}/%f", archive.display());
    server.configure(&format!("archive_mode = on\narchive_command = '{copy}'"));
    server.start();
    let gap = Gap::begin(server);
    gap.insert(0..5, 10);
    gap.server.each(&["CHECKPOINT", "SELECT pg_switch_wal()"]);
    gap.server.wait_until("SELECT archived_count > 0 FROM pg_stat_archiver");
    let command = || {
        let command =
            Relay::command(&gap.server).words(&format!("--slot orders --lsn {}", gap.target));
        command.arg("--pgdata").arg(gap.server.data_dir()).arg(&archive)
    };
    let impatient = Relay::start(command().words("--wal-timeout 0"));
    let relay = Relay::start(command().words("--wal-timeout 100"));
    gap.insert(5..10, 10);
    let seam = gap.close();

    let refusal = gap.start(&impatient, Lsn(0)).read_until(seam).unwrap_err().0;
    assert!(refusal.contains(&seam.to_string()) && refusal.contains("pg_switch_wal"), "{refusal}");
    let mut consumer = gap.start(&relay, Lsn(0));
    relay.wait_for_log("waiting for the WAL");
    for _ in 0..3 {
        assert_eq!(consumer.receive(), Ok(Received::Keepalive(gap.target)));
    }
    gap.server.sql("SELECT pg_switch_wal()");
    assert_same(consumer.read_until(seam).unwrap(), gap.witness(seam));
}

#[test]
fn a_slot_that_moves_just_before_it_is_started_moves_the_seam() {
    for_each_major(|major| {
        let gap = Gap::begin(Server::started(major));
        gap.insert(0..3, 10);
        gap.close();
        gap.insert(3..6, 10);
        let end = flushed(&gap.server);
        let dir = scratch_dir();
        let listener = UnixListener::bind(dir.path().join(".s.PGSQL.5432")).unwrap();
        let command = walscan("replay --allow-passwordless --slot orders --upstream");
        let command = command.arg(format!("host={} port=5432", dir.path().display()));
        let relay = Relay::start(command.arg(gap.server.data_dir()));

        // Stands between walscan and the server, and advances the slot at the last moment.
        let meddle = || {
            let (mut relay, _) = listener.accept()?;
            let mut server = UnixStream::connect(gap.server.socket())?;
            let (mut from, mut to) = (server.try_clone()?, relay.try_clone()?);
            thread::spawn(move || io::copy(&mut from, &mut to));
            let mut buffer = vec![0; 1 << 16];
            while let len @ 1.. = relay.read(&mut buffer)? {
                if String::from_utf8_lossy(&buffer[..len]).contains("START_REPLICATION") {
                    gap.server
                        .sql(&format!("SELECT pg_replication_slot_advance('orders', '{end}')"));
                }
                server.write_all(&buffer[..len])?;
            }
            server.shutdown(Shutdown::Both)
        };
        let found = thread::scope(|scope| {
            scope.spawn(meddle);
            gap.start(&relay, gap.target).read_until(end).unwrap()
        });
        wait_for_slots(&gap.server);
        assert_eq!(gap.slot_position(), end);
        assert_same(found, gap.witness(end));
    });
}

#[test]
fn the_target_may_be_a_time_or_lie_past_the_slot() {
    let gap = Gap::begin(Server::started(newest_major()));
    gap.insert(0..2, 10);
    let (time, second) = (gap.server.value("SELECT clock_timestamp()"), flushed(&gap.server));
    gap.insert(2..4, 10);
    gap.close();
    gap.insert(4..6, 10);
    let third = flushed(&gap.server);
    gap.insert(6..8, 10);
    let end = flushed(&gap.server);
    for (flag, value, from) in [("--time", time, second), ("--lsn", third.to_string(), third)] {
        let command = Relay::command(&gap.server).words("--slot orders").arg(flag).arg(value);
        let relay = Relay::start(command.arg(gap.server.data_dir()));
        let mut witness = Consumer::connect(&gap.server.socket(), "postgres");
        let found = gap.start(&relay, Lsn(0)).read_until(end).unwrap();
        witness.start("witness", from, PGOUTPUT).unwrap();
        assert_same(found, witness.read_until(end).unwrap());
    }
}

#[test]
fn the_server_may_be_a_standby() {
    let primary = Server::started(newest_major().max(16));
    let standby = primary.standby();
    let gap = Gap::begin(primary);
    gap.insert(0..5, 10);
    standby.catch_up_with(&gap.server);
    let mut session = standby.session();
    session.send("SELECT pg_create_logical_replication_slot('orders', 'pgoutput')").unwrap();
    wait_for("the standby's slot", || {
        gap.server.sql("SELECT pg_log_standby_snapshot(), txid_current()");
        standby.value("SELECT count(confirmed_flush_lsn) FROM pg_replication_slots") == "1"
    });
    session.finish().unwrap();
    gap.insert(5..10, 10);
    let end = flushed(&gap.server);
    let relay = Relay::of(&standby, &format!("--slot orders --lsn {}", gap.target));
    assert_same(gap.start(&relay, Lsn(0)).read_until(end).unwrap(), gap.witness(end));
}

#[test]
fn an_ordinary_roles_own_encoding_and_settings_apply() {
    for_each_major(|major| {
        let gap = Gap::begin(Server::started(major));
        // The consumer's "é" is in UTF-8, which the server reads as two LATIN1 characters.
        gap.server.each(&[
            r#"CREATE ROLE app LOGIN REPLICATION; CREATE PUBLICATION "Ã©" FOR ALL TABLES"#,
            "CREATE TABLE visits AS
             SELECT 'café' AS name, now() AS at, interval '1 day' AS took, 1 / 3.0::float8 AS part",
        ]);
        let seam = gap.close();
        let relay = gap.relay();
        let parameters = [
            ("user", "app"),
            ("database", "postgres"),
            ("client_encoding", "LATIN1"),
            ("TimeZone", "Asia/Kolkata"),
            ("options", "-c datestyle=German -c extra_float_digits=-3"),
        ];
        let [found, expected] =
            [(relay.socket(), "orders"), (gap.server.socket(), "witness")].map(|(socket, slot)| {
                let mut consumer = Consumer::connect_with(&socket, &parameters).unwrap();
                consumer.0.sql("SET intervalstyle = iso_8601; SET search_path = ''");
                let options = r#"proto_version '1', publication_names '"é"'"#;
                consumer.start(slot, Lsn(0), options).unwrap();
                consumer.read_until(seam).unwrap()
            });
        assert!(expected.iter().any(|message| message.data.windows(4).any(|w| w == b"caf\xE9")));
        assert_same(found, expected);
    });
}
