//! TLS on either side, and SCRAM through it.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::access::{assert_fails, guarded_server, over_tcp, psql};
use super::gap::newest_major;
use crate::support::{Install, Relay, Server, stdout_of};

const IS_ENCRYPTED: &str = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// Certificates for `db.test`, each made in one of the ways that people make them.
const MAKE_CERTIFICATES: &str = "set -e
    ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $ec -subj /CN=root -keyout root.key -out root.crt
    openssl req -x509 $ec -subj /CN=root -keyout impostor.key -out impostor.crt
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db.test -keyout self.key -out self.crt
    sign='openssl x509 -req -CA root.crt -CAkey root.key -CAcreateserial'
    echo subjectAltName=DNS:db.test,IP:127.0.0.1 > names
    openssl req $ec -subj /CN=other.test -keyout modern.key | $sign -extfile names -out modern.crt
    openssl req $ec -subj /CN=db.test -keyout bare.key | $sign -out bare.crt
    openssl req $ec -subj /CN=db.test -keyout expired.key | $sign -days -1 -out expired.crt
    chmod 600 *.key";

fn server_with_certificates() -> Server {
    let server = guarded_server(newest_major(), "");
    stdout_of(Command::new("sh").args(["-c", MAKE_CERTIFICATES]).current_dir(server.dir()));
    crate::support::files_in(server.dir()).iter().for_each(|file| Install::hand_over(file));
    server
}

fn use_certificate(server: &mut Server, name: &str, settings: &str) {
    let files = format!("ssl_cert_file = '../{name}.crt'\nssl_key_file = '../{name}.key'");
    server.configure(&format!("ssl = on\n{files}\n{settings}"));
    server.restart();
}

fn relay(server: &Server, upstream: &str, words: &str) -> Relay {
    let mut command = over_tcp(server, upstream).words("--listen 127.0.0.1:0").words(words);
    command.0.current_dir(server.dir());
    Relay::start(command)
}

#[test]
fn upstream_tls_follows_sslmode_and_sslrootcert() {
    let mut server = server_with_certificates();
    let login = |server: &Server, upstream: &str, role: &str| {
        psql(server, &relay(server, upstream, ""), &format!("user={role}"), IS_ENCRYPTED)
    };
    let (encrypted, plain) = (Ok("t".to_owned()), Ok("f".to_owned()));
    assert_eq!(login(&server, "", "scram"), plain);
    assert_fails(login(&server, "sslmode=require", "scram"), "does not support SSL");

    use_certificate(&mut server, "modern", "");
    for (upstream, role, expected) in [
        ("sslmode=disable", "scram", &plain),
        ("sslmode=allow", "scram", &plain),
        ("sslmode=allow", "only_ssl", &encrypted),
        ("sslmode=prefer", "scram", &encrypted),
        ("sslmode=prefer", "no_ssl", &plain),
        ("sslmode=require", "scram", &encrypted),
        ("sslmode=verify-full sslrootcert=root.crt", "scram", &encrypted),
    ] {
        assert_eq!(&login(&server, upstream, role), expected, "{upstream} {role}");
    }
    assert_fails(login(&server, "sslmode=require", "no_ssl"), "no pg_hba.conf entry");
    assert_fails(login(&server, "sslrootcert=system", "scram"), "invalid peer certificate");

    let tls12 = "ssl_max_protocol_version = 'TLSv1.2'";
    for (name, root, settings) in
        [("modern", "root", ""), ("bare", "root", ""), ("self", "self", tls12)]
    {
        use_certificate(&mut server, name, settings);
        let login = |upstream: String| login(&server, &upstream, "scram");
        let trusted = format!("sslrootcert={root}.crt sslmode");
        assert_eq!(login(format!("host=db.test {trusted}=verify-full")), encrypted, "{name}");
        assert_eq!(login(format!("host=other.test {trusted}=verify-ca")), encrypted, "{name}");
        assert_fails(login(format!("host=other.test {trusted}=verify-full")), "certificate");
        assert_fails(login("sslmode=require sslrootcert=impostor.crt".to_owned()), "certificate");
    }
    use_certificate(&mut server, "expired", "");
    assert_fails(login(&server, "sslmode=verify-ca sslrootcert=root.crt", "scram"), "xpired");
    fs::create_dir(server.dir().join(".postgresql")).unwrap();
    fs::copy(server.dir().join("root.crt"), server.dir().join(".postgresql/root.crt")).unwrap();
    assert_fails(login(&server, "sslmode=require", "scram"), "xpired");
}

#[test]
fn scram_crosses_every_mix_of_tls_or_the_error_gives_the_remedy() {
    let mut server = server_with_certificates();
    use_certificate(&mut server, "modern", "");
    let root = Path::new(server.dir()).join("root.crt");
    let verified = format!("sslmode=verify-ca sslrootcert={}", root.display());
    let login = |relay: &Relay, conninfo: &str| {
        psql(
            &server,
            relay,
            &format!("user=scram {conninfo}"),
            "SELECT length(repeat('x', 9)), repeat('y', 300000)",
        )
        .map(|row| row.len().to_string())
    };
    let succeeds = Ok("300002".to_owned());

    let plain = relay(&server, "sslmode=require", "");
    assert_eq!(login(&plain, ""), succeeds);
    assert_fails(login(&plain, "sslmode=require"), "does not support SSL");

    let own_certificate = "--tls-cert bare.crt --tls-key bare.key";
    let outer_only = relay(&server, "sslmode=disable", own_certificate);
    assert_eq!(login(&outer_only, &verified), succeeds);
    assert_fails(login(&outer_only, "sslmode=disable"), "sslmode=require");
    if server.major() >= 17 {
        assert_eq!(login(&outer_only, "sslmode=require sslnegotiation=direct"), succeeds);
    }

    let both = relay(&server, "sslmode=require", own_certificate);
    assert_fails(login(&both, &verified), "channel_binding=disable");
    assert_eq!(login(&both, &format!("{verified} channel_binding=disable")), succeeds);

    let shared = relay(&server, "sslmode=require", "--tls-cert modern.crt --tls-key modern.key");
    assert_eq!(login(&shared, &format!("{verified} channel_binding=require")), succeeds);

    let mut mismatched = over_tcp(&server, "").words("--listen 127.0.0.1:0");
    mismatched.0.current_dir(server.dir());
    let mismatched = mismatched.words("--tls-cert bare.crt --tls-key modern.key").capped();
    mismatched.run().refuses(&["bare.crt"]);
}
