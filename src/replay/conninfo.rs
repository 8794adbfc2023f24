//! Where the real server is: a connection string in either of libpq's two forms.
//!
//! No message here repeats any part of the string but a keyword, since the string may hold a
//! password in a place where none was expected.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::error::Error;

const DEFAULT_PORT: u16 = 5432;

/// The keywords that are used, and the variables that give their defaults.
const USED: [(&str, &str); 6] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
];
/// The consumer sends its own, or they make no difference here.
const IGNORED: [&str; 12] = [
    "user",
    "dbname",
    "replication",
    "options",
    "client_encoding",
    "application_name",
    "fallback_application_name",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "sslcompression",
];
/// With one of these, the server would be authenticating walscan and not the consumer.
const CREDENTIALS: [&str; 5] = ["password", "passfile", "sslcert", "sslkey", "sslpassword"];

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum RootCertificates {
    System,
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl Address {
    /// The socket that libpq looks for in `directory`.
    pub(super) fn socket_in(directory: &Path, port: u16) -> PathBuf {
        directory.join(format!(".s.PGSQL.{port}"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Conninfo {
    pub(super) address: Address,
    /// The name that the server's certificate must bear.
    pub(super) host: String,
    pub(super) sslmode: SslMode,
    pub(super) roots: Option<RootCertificates>,
    pub(super) connect_timeout: Option<Duration>,
}

type Keywords = BTreeMap<String, String>;

impl Conninfo {
    /// Reads `text`, with the defaults that libpq would take from the environment.
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        Self::parse_with(text, |name| std::env::var(name).ok()).map_err(Error::Conninfo)
    }

    fn parse_with(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let text = text.trim_start();
        let uri = ["postgresql://", "postgres://"].iter().find_map(|uri| text.strip_prefix(uri));
        let mut pairs = uri.map_or_else(|| keyword_pairs(text), uri_pairs)?;
        pairs.retain(|_, value| !value.is_empty());
        check_keywords(&pairs)?;
        let [host, hostaddr, port, sslmode, sslrootcert, connect_timeout] = USED
            .map(|(key, name)| pairs.remove(key).or_else(|| variable(name)))
            .map(|value| value.filter(|value| !value.is_empty()));

        let host = host.or(hostaddr.clone()).ok_or("it names no host; write it like 'host=db'")?;
        if [Some(&host), hostaddr.as_ref()].into_iter().flatten().any(|host| host.contains(',')) {
            return Err("it names several hosts; give the one that has the slot".to_owned());
        }
        let port = port.map_or(Ok(DEFAULT_PORT), |port| port.trim().parse());
        let port = port.ok().filter(|&port| port > 0).ok_or("port must be from 1 to 65535")?;
        let address = match hostaddr {
            None if host.starts_with('/') => Address::Unix(Address::socket_in(host.as_ref(), port)),
            hostaddr => Address::Tcp { host: hostaddr.unwrap_or(host.clone()), port },
        };
        let roots = match sslrootcert.as_deref() {
            Some("system") => Some(RootCertificates::System),
            Some(path) => Some(RootCertificates::File(path.into())),
            None => variable("HOME")
                .map(|home| Path::new(&home).join(".postgresql/root.crt"))
                .filter(|path| path.exists())
                .map(RootCertificates::File),
        };
        let seconds = connect_timeout.map_or(Ok(0), |seconds| seconds.trim().parse::<i32>());
        let seconds = seconds.map_err(|_| "connect_timeout must be a number of seconds")?;
        Ok(Self {
            sslmode: ssl_mode(sslmode.as_deref(), roots.as_ref(), &address)?,
            connect_timeout: (seconds > 0).then(|| Duration::from_secs(seconds as u64)),
            address,
            host,
            roots,
        })
    }
}

fn check_keywords(pairs: &Keywords) -> Result<(), String> {
    if let Some(key) = CREDENTIALS.iter().find(|&&key| pairs.contains_key(key)) {
        return Err(format!(
            "leave out the {key}; walscan holds no credentials, and the server asks each consumer \
             for its own"
        ));
    }
    let is_known = |key: &str| IGNORED.contains(&key) || USED.iter().any(|(used, _)| key == *used);
    let Some(key) = pairs.keys().find(|key| !is_known(key)) else { return Ok(()) };
    let is_a_word = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let key = if is_a_word { key } else { "one of its keywords" };
    let used = USED.map(|(key, _)| key).join(", ");
    Err(format!("walscan does not support {key}; it supports {used}"))
}

fn ssl_mode(
    name: Option<&str>,
    roots: Option<&RootCertificates>,
    address: &Address,
) -> Result<SslMode, &'static str> {
    let trusts_system = roots == Some(&RootCertificates::System);
    let mode = match name.unwrap_or(if trusts_system { "verify-full" } else { "prefer" }) {
        "disable" => SslMode::Disable,
        "allow" => SslMode::Allow,
        "prefer" => SslMode::Prefer,
        "require" => SslMode::Require,
        "verify-ca" => SslMode::VerifyCa,
        "verify-full" => SslMode::VerifyFull,
        _ => {
            return Err(
                "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
            );
        }
    };
    match address {
        _ if trusts_system && mode != SslMode::VerifyFull => {
            Err("sslrootcert=system needs sslmode=verify-full")
        }
        Address::Unix(_) => Ok(SslMode::Disable),
        Address::Tcp { .. } if mode >= SslMode::VerifyCa && roots.is_none() => Err(
            "there is no ~/.postgresql/root.crt to verify the server with; give sslrootcert=FILE \
             or sslrootcert=system",
        ),
        Address::Tcp { .. } => Ok(mode),
    }
}

/// `key=value key = 'a value'`, where a backslash takes the next character as it is.
fn keyword_pairs(text: &str) -> Result<Keywords, &'static str> {
    let mut pairs = Keywords::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (key, after) = rest
            .split_once('=')
            .filter(|(key, _)| !key.trim_end().contains(char::is_whitespace))
            .ok_or("a word has no \"=\" after it; write it like 'host=db port=5432'")?;
        let mut characters = after.trim_start().chars();
        let is_quoted = characters.as_str().starts_with('\'') && characters.next().is_some();
        let mut value = String::new();
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('\'') if is_quoted => break,
                Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
                None if is_quoted => return Err("a quote is not closed"),
                _ => break,
            }
        }
        pairs.insert(key.trim_end().to_owned(), value);
        rest = characters.as_str().trim_start();
    }
    Ok(pairs)
}

/// `[user[:password]@][host][:port][/dbname][?key=value&...]`
fn uri_pairs(uri: &str) -> Result<Keywords, &'static str> {
    let (location, query) = uri.trim_end().split_once('?').unwrap_or((uri.trim_end(), ""));
    let (user, location) = location.rsplit_once('@').unwrap_or(("", location));
    let authority = location.split_once('/').map_or(location, |(authority, _)| authority);
    let (host, port) = match authority.strip_prefix('[') {
        Some(rest) => rest.split_once(']').ok_or("a bracket is not closed")?,
        None if authority.contains(',') => (authority, ""),
        None => authority.split_at(authority.find(':').unwrap_or(authority.len())),
    };
    let password = user.split_once(':').map_or("", |(_, password)| password);
    let mut pairs = vec![("host", host), ("port", port.trim_start_matches(':'))];
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        pairs.push(match parameter.split_once('=').ok_or("a parameter has no \"=\"")? {
            ("ssl", "true") => ("sslmode", "require"),
            pair => pair,
        });
    }
    pairs.extend((!password.is_empty()).then_some(("password", password)));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(pairs.into_iter().map(|(key, value)| (decode(key), decode(value))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Conninfo, String> {
        Conninfo::parse_with(text, |_| None)
    }

    #[test]
    fn reads_both_forms() {
        for (text, address) in [
            (" host = db  port='6432' user=app dbname='my shop'\n", "db:6432"),
            ("host=db hostaddr=::1", "[::1]:5432"),
            (r"host='/run/it\'s here' port=1", "/run/it's here/.s.PGSQL.1"),
            ("postgresql://app@db:6432/shop?application_name=x", "db:6432"),
            ("postgres://[::1]:6432", "[::1]:6432"),
            ("postgresql://%2Frun%2Fpg/shop", "/run/pg/.s.PGSQL.5432"),
            ("postgresql:///shop?host=/run/pg&port=7", "/run/pg/.s.PGSQL.7"),
        ] {
            assert_eq!(parse(text).map(|info| info.address.to_string()), Ok(address.to_owned()));
        }
    }

    #[test]
    fn sslmode_has_libpqs_defaults() {
        let mode = |text| parse(text).map(|info| info.sslmode).ok();
        assert_eq!(mode("host=db"), Some(SslMode::Prefer));
        assert_eq!(mode("host=db sslrootcert=system"), Some(SslMode::VerifyFull));
        assert_eq!(mode("host=/run sslmode=verify-full"), Some(SslMode::Disable));
        assert_eq!(mode("postgresql://db?ssl=true"), Some(SslMode::Require));
        assert_eq!(mode("host=db sslrootcert=system sslmode=require"), None);
        assert_eq!(mode("host=db sslmode=verify-ca"), None);
        let variable = |name: &str| (name == "PGSSLMODE").then(|| "require".to_owned());
        assert_eq!(Conninfo::parse_with("host=db", variable).unwrap().sslmode, SslMode::Require);
    }

    #[test]
    fn never_accepts_or_repeats_a_password() {
        for text in [
            "host=db password=s3cret",
            "host=db password='s3cret",
            "host=db password=my s3cret",
            "host=db pasword=a s3cret=b",
            "postgresql://app:s3cret@db/shop",
            "postgresql://app:s3cret/@@db/shop",
            "postgresql://app:s3cret?@db/shop",
            "postgresql://db/shop?password=s3cret",
            "jdbc:postgresql://db/shop?password=s3cret",
            "mysql://app:s3cret@db",
        ] {
            assert!(!parse(text).unwrap_err().contains("s3cret"), "{text}");
        }
    }

    #[test]
    fn refuses_what_it_cannot_honour() {
        for text in
            ["", "db", "host=a,b", "postgresql://a:1,b:2", "host=db sslcrl=x", "host=a port=0"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
