//! Who gets in, what passes through, and the limits on those who do not.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::gap::newest_major;
use crate::support::{Consumer, Relay, Server, Walscan, for_each_major, walscan};

pub(super) const PASSWORD: &str = "correct-horse";

/// A server on loopback. It trusts `postgres`, and asks the others as their names say.
pub(super) fn guarded_server(major: u8, settings: &str) -> Server {
    let mut server = Server::new(major, &[]);
    server.listen_on_loopback();
    server.configure(settings);
    let rules = "local all postgres trust
        host all,replication postgres 127.0.0.1/32 trust
        host all scram 127.0.0.1/32 scram-sha-256
        host all md5 127.0.0.1/32 md5
        host all plain 127.0.0.1/32 password
        hostssl all only_ssl 127.0.0.1/32 scram-sha-256
        hostnossl all no_ssl 127.0.0.1/32 scram-sha-256";
    fs::write(server.data_dir().join("pg_hba.conf"), rules).unwrap();
    server.start();
    for role in ["scram", "md5", "plain", "only_ssl", "no_ssl"] {
        let method = if role == "md5" { "md5" } else { "scram-sha-256" };
        server.sql(&format!(
            "SET password_encryption = '{method}'; CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'"
        ));
    }
    server
}

/// A command line for a relay to `server`'s port, with more of the connection string in `upstream`.
pub(super) fn over_tcp(server: &Server, upstream: &str) -> Walscan {
    let upstream = format!("hostaddr=127.0.0.1 port={} {upstream}", server.port());
    let command = walscan("replay --slot orders --upstream").arg(upstream).arg(server.data_dir());
    command.env("HOME", &server.dir().display().to_string())
}

/// What psql prints for `sql` through `relay`, or its error.
pub(super) fn psql(
    server: &Server,
    relay: &Relay,
    conninfo: &str,
    sql: &str,
) -> Result<String, String> {
    let mut psql = server.command("psql");
    psql.env("PGPASSWORD", PASSWORD).env("HOME", server.dir());
    let conninfo = format!("{} {conninfo}", relay.conninfo());
    let output = psql.args(["-XAtw", "-c", sql, &conninfo]).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[track_caller]
pub(super) fn assert_fails(outcome: Result<String, String>, phrase: &str) {
    assert!(outcome.as_ref().is_err_and(|error| error.contains(phrase)), "{outcome:?}");
}

fn connect(relay: &Relay) -> UnixStream {
    let stream = UnixStream::connect(relay.socket()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

fn packet(code: u32, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes(), &code.to_be_bytes(), body].concat()
}

/// Sends `bytes`, and returns all that walscan says before it closes the connection.
fn answer_to(relay: &Relay, bytes: &[u8]) -> String {
    let (mut stream, mut answer) = (connect(relay), Vec::new());
    stream.write_all(bytes).unwrap();
    stream.read_to_end(&mut answer).unwrap();
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn the_server_authenticates_every_connection() {
    for_each_major(|major| {
        let server = guarded_server(major, "");
        let relay = Relay::start(over_tcp(&server, "").words("--listen 127.0.0.1:0"));
        let psql = |conninfo: &str| psql(&server, &relay, conninfo, "SELECT current_user");
        for role in ["scram", "md5", "plain"] {
            assert_eq!(psql(&format!("user={role}")), Ok(role.to_owned()));
            assert_fails(psql(&format!("user={role} password=wrong")), "authentication failed");
        }
        assert_fails(psql("user=scram replication=database"), "to start");
        assert_fails(psql("user=nobody"), "no pg_hba.conf entry");
        for kind in ["", "replication=database", "replication=true"] {
            assert_fails(psql(&format!("user=postgres {kind}")), "--allow-passwordless");
        }
        if major >= 18 {
            assert_eq!(psql("user=scram min_protocol_version=3.2"), Ok("scram".to_owned()));
        }
        assert!(!relay.log().contains(PASSWORD));
        let holder =
            over_tcp(&server, &format!("password={PASSWORD}")).words("--listen 127.0.0.1:0");
        assert!(!holder.capped().run().refuses(&["password"]).stderr.contains(PASSWORD));
    });
}

#[test]
fn a_query_sent_before_a_refusal_does_not_run() {
    let server = guarded_server(newest_major(), "");
    let relay = Relay::start(over_tcp(&server, ""));
    let query = b"Q\0\0\0\x1BCREATE TABLE early ();\0";
    let answer =
        answer_to(&relay, &[&packet(0x3_0000, b"user\0postgres\0\0"), &query[..]].concat());
    assert!(answer.starts_with('E') && answer.contains("--allow-passwordless"), "{answer:?}");
    server.wait_until("SELECT count(*) = 0 FROM pg_stat_activity WHERE client_addr IS NOT NULL");
    assert_eq!(server.value("SELECT to_regclass('early') IS NULL"), "t");
}

#[test]
fn long_messages_base_backups_and_cancel_requests_pass_through() {
    let server = Server::started(newest_major());
    let relay = Relay::of(&server, "--slot orders");
    let long = "x".repeat(3 << 20);
    let parameters = [("database", "postgres"), ("replication", "database")];
    let mut logical = Consumer::connect_with(&relay.socket(), &parameters).unwrap();
    assert!(logical.0.value("SELECT repeat('x', 3 << 20)") == long);
    let error = logical.0.try_sql(&format!("SELECT '{long}'")).unwrap_err();
    assert!(error.0.contains("longer than the 1048576 allowed"), "{error}");

    let script = server.dir().join("long.sql");
    fs::write(&script, format!("SELECT length('{long}')")).unwrap();
    let run = format!("\\i {}", script.display());
    assert_eq!(psql(&server, &relay, "", &run), Ok(long.len().to_string()));
    server.base_backup(&["--dbname", &relay.conninfo()]).start();

    let version = if server.major() >= 18 { "min_protocol_version=3.2" } else { "" };
    let mut sleeper = server.command("psql");
    sleeper.args(["-X", "-c", "SELECT pg_sleep(100)", &format!("{} {version}", relay.conninfo())]);
    let sleeper = sleeper.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    server.wait_until("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    kill_process(Pid::from_child(&sleeper), Signal::INT).unwrap();
    let stderr = String::from_utf8(sleeper.wait_with_output().unwrap().stderr).unwrap();
    assert!(stderr.contains("canceling statement due to user request"), "{stderr}");
}

#[test]
fn connections_packets_and_logins_are_bounded() {
    let mut server = guarded_server(newest_major(), "");
    let limits = "--allow-passwordless --max-connections 2 --login-timeout 2";
    let relay = Relay::start(over_tcp(&server, "").words(limits));
    let (ssl, gss) = (packet(80_877_103, b""), packet(80_877_104, b""));
    let login = packet(0x3_0000, b"user\0scram\0database\0postgres\0\0");
    for (bytes, start, phrase) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], "E", "invalid length"),
        (&packet(0x2_0000, b"\0"), "E", "version 3"),
        (&[&gss[..], &ssl, &ssl].concat(), "NNE", "asked for twice"),
        (&[&login[..], b"p\x7F\0\0\0"].concat(), "R", "longer than"),
        (&login[..9], "E", "--login-timeout"),
        (&login, "R", "--login-timeout"),
    ] {
        let answer = answer_to(&relay, bytes);
        assert!(answer.starts_with(start) && answer.contains(phrase), "{answer:?}");
    }

    let open = || Consumer::connect_with(&relay.socket(), &[("database", "postgres")]);
    let mut sessions = vec![open().unwrap(), open().unwrap()];
    assert!(open().is_err_and(|error| error.0.contains("--max-connections")));
    let silent: Vec<_> = (0..2).map(|_| connect(&relay)).collect();
    assert!(answer_to(&relay, b"").contains("--max-connections"));
    assert_eq!(sessions[0].0.value("SELECT 1"), "1");
    drop((silent, sessions));
    crate::support::wait_for("a free connection", || open().is_ok());

    let relay = Relay::of(&server, "--slot orders");
    server.stop();
    assert_fails(psql(&server, &relay, "", "SELECT 1"), "cannot connect to the server at");
}
