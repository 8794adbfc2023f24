//! A connection to a scratch server: the simple query protocol over a Unix socket.
//!
//! It is this small because the servers trust every local client. Unlike a driver it can leave a
//! statement running, which is how a test makes sessions wait for each other.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use walscan::Lsn;

const PROTOCOL_3_0: u32 = 3 << 16;
/// A test that waits this long for a statement has deadlocked.
const PATIENCE: Duration = Duration::from_secs(300);

/// Rows of values in text form; `None` is NULL.
pub type Rows = Vec<Vec<Option<String>>>;

/// The server refused a statement, or the connection was lost.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SqlError(pub String);

impl SqlError {
    const LOST: &str = "connection lost";

    /// Whether the backend went away without a word.
    pub fn is_lost_connection(&self) -> bool {
        self.0.starts_with(Self::LOST)
    }
}

impl From<io::Error> for SqlError {
    fn from(error: io::Error) -> Self {
        Self(format!("{}: {error}", Self::LOST))
    }
}

/// One backend. Dropping it rolls back its open transaction.
pub struct Session {
    stream: BufReader<UnixStream>,
}

impl Session {
    pub(super) fn connect(socket: &Path, database: &str) -> Result<Self, SqlError> {
        Self::connect_with(socket, &[("database", database)])
    }

    /// `parameters` go into the startup packet, and override the user and the encoding.
    pub(super) fn connect_with(
        socket: &Path,
        parameters: &[(&str, &str)],
    ) -> Result<Self, SqlError> {
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let mut session = Self { stream: BufReader::with_capacity(64 << 10, stream) };
        let parameters =
            [("user", "postgres"), ("client_encoding", "UTF8")].iter().chain(parameters);
        let parameters = parameters.map(|(name, value)| format!("{name}\0{value}\0"));
        let parameters = parameters.collect::<String>() + "\0";
        session.write(b"", &[&PROTOCOL_3_0.to_be_bytes(), parameters.as_bytes()].concat())?;
        session.finish()?;
        Ok(session)
    }

    /// Runs statements and returns the rows of the last that has any columns. Several statements
    /// in one call are one transaction, unless they say otherwise.
    pub fn try_sql(&mut self, sql: &str) -> Result<Rows, SqlError> {
        self.send(sql)?;
        self.finish()
    }

    /// As [`Self::try_sql`], for statements that must succeed.
    #[track_caller]
    pub fn sql(&mut self, sql: &str) -> Rows {
        match self.try_sql(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}\n{error}"),
        }
    }

    /// The first column of a query's rows, none of which may be NULL.
    #[track_caller]
    pub fn column(&mut self, sql: &str) -> Vec<String> {
        let values = self.sql(sql).into_iter().map(|mut row| row.swap_remove(0));
        values.collect::<Option<_>>().unwrap_or_else(|| panic!("{sql}\ngave a NULL"))
    }

    /// The one value of a query.
    #[track_caller]
    pub fn value(&mut self, sql: &str) -> String {
        let mut values = self.column(sql);
        assert_eq!(values.len(), 1, "rows from {sql}");
        values.remove(0)
    }

    /// Where the next record will start.
    pub fn lsn(&mut self) -> Lsn {
        self.value("SELECT pg_current_wal_insert_lsn()").parse().unwrap()
    }

    /// The top-level xid of the open transaction, which gets one if it has none.
    pub fn xid(&mut self) -> u32 {
        self.value("SELECT txid_current() % 4294967296").parse().unwrap()
    }

    /// Starts statements without waiting for them; [`Self::finish`] does that.
    pub fn send(&mut self, sql: &str) -> Result<(), SqlError> {
        Ok(self.write(b"Q", &[sql.as_bytes(), b"\0"].concat())?)
    }

    /// Waits for what [`Self::send`] started.
    pub fn finish(&mut self) -> Result<Rows, SqlError> {
        let mut rows = Rows::new();
        let mut failure = None;
        loop {
            match self.read() {
                Ok((b'T', _)) => rows.clear(),
                Ok((b'D', body)) => rows.push(data_row(&body)),
                Ok((b'E', body)) => failure = Some(error_response(&body)),
                Ok((b'Z', _)) => return failure.map_or(Ok(rows), Err),
                Ok(_) => {}
                Err(lost) => return Err(failure.unwrap_or_else(|| lost.into())),
            }
        }
    }

    pub(super) fn write(&mut self, tag: &[u8], body: &[u8]) -> io::Result<()> {
        let length = u32::try_from(body.len() + 4).unwrap().to_be_bytes();
        self.stream.get_mut().write_all(&[tag, &length, body].concat())
    }

    pub(super) fn read(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let mut header = [0; 5];
        self.stream.read_exact(&mut header)?;
        let [tag, length @ ..] = header;
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        self.stream.read_exact(&mut body)?;
        Ok((tag, body))
    }
}

/// A column count, then for each column a length (-1 for NULL) and that many bytes.
fn data_row(body: &[u8]) -> Vec<Option<String>> {
    let mut rest = &body[2..];
    let mut row = Vec::new();
    while let Some((length, tail)) = rest.split_first_chunk() {
        rest = tail;
        row.push(
            usize::try_from(i32::from_be_bytes(*length)).ok().map(|length| {
                String::from_utf8_lossy(rest.split_off(..length).unwrap()).into_owned()
            }),
        );
    }
    row
}

/// NUL-terminated fields, each led by a letter. This keeps the message and the detail.
pub(super) fn error_response(body: &[u8]) -> SqlError {
    let body = String::from_utf8_lossy(body);
    let fields: Vec<_> =
        body.split('\0').filter_map(|field| field.strip_prefix(['M', 'D'])).collect();
    SqlError(fields.join(": "))
}
