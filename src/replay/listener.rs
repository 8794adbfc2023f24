//! The address that consumers connect to.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use super::conninfo::Address;
use super::error::Error;
use super::link::Link;

const DEFAULT_PORT: u16 = 5433;

/// What the user said about TLS towards consumers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Encryption {
    Unstated,
    Declined,
    Tls { certificate: PathBuf, key: PathBuf },
}

#[derive(Debug, PartialEq, Eq)]
enum Endpoint {
    Tcp(Vec<SocketAddr>),
    Unix(PathBuf),
}

impl Endpoint {
    /// `HOST:PORT`, `PORT`, a socket's path, or its directory with or without `:PORT`.
    fn resolve(text: &str) -> io::Result<Self> {
        if text.contains('/') {
            let with_port = text
                .rsplit_once(':')
                .and_then(|(directory, port)| Some((Path::new(directory), port.parse().ok()?)));
            let (path, port) = with_port.unwrap_or((Path::new(text), DEFAULT_PORT));
            let is_directory = with_port.is_some() || path.is_dir();
            let socket = if is_directory { Address::socket_in(path, port) } else { path.into() };
            return Ok(Self::Unix(std::path::absolute(socket)?));
        }
        Ok(Self::Tcp(match text.parse::<u16>() {
            Ok(port) => vec![(Ipv4Addr::LOCALHOST, port).into()],
            Err(_) => text.to_socket_addrs()?.collect(),
        }))
    }

    fn check(&self, encryption: &Encryption) -> Result<(), Error> {
        match (self, encryption) {
            (Self::Unix(_), Encryption::Tls { .. }) => Err(Error::TlsOnUnixSocket),
            (Self::Tcp(addresses), Encryption::Unstated) => addresses
                .iter()
                .find(|address| !address.ip().to_canonical().is_loopback())
                .map_or(Ok(()), |address| Err(Error::NeedsTls(address.to_string()))),
            _ => Ok(()),
        }
    }
}

pub(super) enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl Listener {
    /// Also gives the address that was bound, which differs from `text` if that has port 0.
    pub(super) fn bind(text: &str, encryption: &Encryption) -> Result<(Self, Address), Error> {
        let failure = |cause| Error::Listen { address: text.to_owned(), cause };
        let endpoint = Endpoint::resolve(text).map_err(failure)?;
        endpoint.check(encryption)?;
        match endpoint {
            Endpoint::Tcp(addresses) => {
                let listener = TcpListener::bind(&*addresses).map_err(failure)?;
                let bound = listener.local_addr().map_err(failure)?;
                let address = Address::Tcp { host: bound.ip().to_string(), port: bound.port() };
                Ok((Self::Tcp(listener), address))
            }
            Endpoint::Unix(path) => {
                Ok((Self::Unix(bind_socket(&path).map_err(failure)?), Address::Unix(path)))
            }
        }
    }

    /// The next consumer, and its address.
    pub(super) fn accept(&self) -> io::Result<(Link, String)> {
        match self {
            Self::Tcp(listener) => {
                let (stream, peer) = listener.accept()?;
                Ok((Link::tcp(stream)?, peer.to_string()))
            }
            Self::Unix(listener) => Ok((Link::unix(listener.accept()?.0)?, "[local]".to_owned())),
        }
    }
}

fn bind_socket(path: &Path) -> io::Result<UnixListener> {
    // A walscan that was killed leaves its socket behind.
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let is_refused = |error: io::Error| error.kind() == ErrorKind::ConnectionRefused;
    if is_socket && UnixStream::connect(path).is_err_and(is_refused) {
        fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    // As with the server's own socket, the directory decides who may connect.
    fs::set_permissions(path, Permissions::from_mode(0o777))?;
    Ok(listener)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_go_without_a_word_on_tls() {
        let allows = |text, encryption| Endpoint::resolve(text).unwrap().check(encryption).is_ok();
        let tls = Encryption::Tls { certificate: "crt".into(), key: "key".into() };
        for text in ["5433", "127.0.0.2:1", "[::1]:1", "[::ffff:127.0.0.1]:1", "/run/x:1"] {
            assert!(allows(text, &Encryption::Unstated), "{text}");
        }
        for text in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!allows(text, &Encryption::Unstated), "{text}");
            assert!(allows(text, &Encryption::Declined) && allows(text, &tls), "{text}");
        }
        assert!(!allows("/run/x:1", &tls));
    }

    #[test]
    fn a_directory_gets_the_name_that_libpq_looks_for() {
        for (text, socket) in [
            ("/", "/.s.PGSQL.5433"),
            ("/run/x:7", "/run/x/.s.PGSQL.7"),
            ("/run/x/.s.PGSQL.7", "/run/x/.s.PGSQL.7"),
        ] {
            assert_eq!(Endpoint::resolve(text).unwrap(), Endpoint::Unix(socket.into()));
        }
    }
}
