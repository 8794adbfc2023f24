//! A proxy in front of an [`ObjectStore`], which notes each request, and can delay or spoil replies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::{ObjectStore, Walscan};

/// What becomes of a request in place of a prompt and whole reply.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The reply starts this much later.
    Delay(Duration),
    /// This status and S3 error code. Like a careless store, the reply quotes the secret key.
    Status(u16, &'static str),
    /// The connection is closed with no reply.
    Hangup,
    /// The connection is closed halfway through the reply's body.
    Cut,
    /// Nothing more comes after half of the body.
    Stall,
}

/// A request that has reached the proxy.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path and query.
    pub target: String,
    /// Whether it asks for only a part of an object.
    pub has_range: bool,
    /// Whether it asks for an object's contents, and not for a listing or a header.
    pub is_download: bool,
    /// How many requests with this target came before it.
    pub attempt: usize,
}

type Rule = dyn Fn(&Request) -> Option<Fault> + Send + Sync;

struct Shared {
    upstream: u16,
    rule: Box<Rule>,
    requests: Mutex<Vec<Request>>,
    is_stopped: AtomicBool,
}

/// Dropping it closes its port.
pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Passes everything on.
    pub fn faithful(store: &ObjectStore) -> Self {
        Self::start(store, |_| None)
    }

    /// `rule` says what to do to each request.
    pub fn start(
        store: &ObjectStore,
        rule: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (upstream, rule) = (store.port(), Box::new(rule));
        let shared =
            Arc::new(Shared { upstream, rule, requests: <_>::default(), is_stopped: false.into() });
        let own = Arc::clone(&shared);
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !own.is_stopped.load(Ordering::SeqCst))
            {
                let own = Arc::clone(&own);
                // A client may hang up at any point.
                thread::spawn(move || own.serve(client?));
            }
        });
        Self { port, shared }
    }

    /// Its URL.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The variables that point all three kinds of URL here. Each has an endpoint and a static key,
    /// so that no credentials are looked for anywhere else.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let google = serde_json::json!({
            "gcs_base_url": self.endpoint(), "disable_oauth": true,
            "client_email": "", "private_key": "", "private_key_id": "",
        });
        vec![
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_ENDPOINT_URL_S3", self.endpoint()),
            ("AWS_ACCESS_KEY_ID", ObjectStore::KEY_ID.into()),
            ("AWS_SECRET_ACCESS_KEY", ObjectStore::SECRET.into()),
            ("GOOGLE_BASE_URL", self.endpoint()),
            ("GOOGLE_SERVICE_ACCOUNT_KEY", google.to_string()),
            ("AZURE_STORAGE_ENDPOINT", self.endpoint()),
            ("AZURE_STORAGE_ACCOUNT_NAME", "walscan".into()),
            ("AZURE_STORAGE_ACCOUNT_KEY", "b3Blbi1zZXNhbWUtNDcxMQ==".into()),
            ("HOME", "/nonexistent".into()),
            ("NO_PROXY", "127.0.0.1".into()),
        ]
    }

    /// Points `command` here, and at no store that the user has set up.
    pub fn lead(&self, mut command: Walscan) -> Walscan {
        for (name, _) in std::env::vars_os() {
            let prefixes = ["AWS_", "AZURE_", "GOOGLE_", "SERVICE_ACCOUNT"];
            if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.0.env_remove(name);
            }
        }
        command.0.envs(self.variables());
        command
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// Up to the empty line, without it.
fn read_head(input: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while input.read_line(&mut head)? > "\r\n".len() {}
    head.strip_suffix("\r\n").map(str::to_owned).ok_or(io::ErrorKind::UnexpectedEof.into())
}

impl Shared {
    fn note(&self, head: &str) -> Request {
        let target = head.split(' ').nth(1).unwrap().to_owned();
        let mut requests = self.requests.lock().unwrap();
        let request = Request {
            has_range: head.to_lowercase().contains("\nrange:"),
            is_download: head.starts_with("GET") && !target.contains("prefix="),
            attempt: requests.iter().filter(|earlier| earlier.target == target).count(),
            target,
        };
        requests.push(request.clone());
        request
    }

    /// One request on each connection.
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let head = read_head(&mut BufReader::new(&client))?;
        let fault = (self.rule)(&self.note(&head));
        match fault {
            Some(Fault::Delay(delay)) => thread::sleep(delay),
            Some(Fault::Hangup) => return Ok(()),
            Some(Fault::Status(status, code)) => {
                let body = format!("<Error><Code>{code}</Code>{}</Error>", ObjectStore::SECRET);
                let fields = format!("Connection: close\r\nContent-Length: {}", body.len());
                return write!(client, "HTTP/1.1 {status} No\r\n{fields}\r\n\r\n{body}");
            }
            _ => {}
        }
        let mut upstream = TcpStream::connect(("127.0.0.1", self.upstream))?;
        upstream.write_all(format!("{head}Connection: close\r\n\r\n").as_bytes())?;
        let mut reply = BufReader::with_capacity(256 << 10, upstream);
        client.set_nodelay(true)?;
        client.write_all((read_head(&mut reply)? + "\r\n").as_bytes())?;
        if !matches!(fault, Some(Fault::Cut | Fault::Stall)) {
            return io::copy(&mut reply, &mut client).map(drop);
        }
        let mut body = Vec::new();
        reply.read_to_end(&mut body)?;
        client.write_all(&body[..body.len() / 2])?;
        if matches!(fault, Some(Fault::Stall)) {
            io::copy(&mut client, &mut io::sink())?;
        }
        Ok(())
    }
}
