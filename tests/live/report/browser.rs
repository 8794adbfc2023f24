//! Headless Chromium, driven through chromedriver's WebDriver protocol on the loopback address.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::scratch_dir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --window-size=1280,900";

pub(super) struct Browser {
    driver: Child,
    port: u16,
    session: String,
    _output: BufReader<ChildStdout>,
    _profile: TempDir,
}

impl Browser {
    pub(super) fn open(page: &Path) -> Self {
        let mut command = Command::new("chromedriver");
        let driver = command.arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver and chromium must be on PATH");
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let port = (&mut output).lines().find_map(|line| {
            line.unwrap().split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok()
        });
        let profile = scratch_dir();
        let mut args: Vec<_> = FLAGS.split_whitespace().map(str::to_owned).collect();
        args.push(format!("--user-data-dir={}", profile.path().display()));
        args.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let (port, session) = (port.unwrap(), "/session".to_owned());
        let mut browser = Self { driver, port, session, _output: output, _profile: profile };
        let wanted =
            json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let started = browser.post("", &json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/session/{}", started["sessionId"].as_str().unwrap());
        browser.post("/url", &json!({"url": format!("file://{}", page.display())}));
        browser
    }

    fn request(&self, method: &str, path: &str, body: &Value) -> std::io::Result<Value> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        let (session, body) = (&self.session, body.to_string());
        let head = format!(
            "{method} {session}{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        let mut reader = BufReader::new(stream);
        let headers =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let lengths = headers.filter_map(|line| {
            line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok()
        });
        let mut answer = vec![0; lengths.last().unwrap_or(0)];
        reader.read_exact(&mut answer)?;
        Ok(serde_json::from_slice::<Value>(&answer)?["value"].take())
    }

    #[track_caller]
    pub(super) fn post(&self, path: &str, body: &Value) -> Value {
        let answer = self.request("POST", path, body).unwrap();
        assert!(answer["error"].is_null(), "{path} {body}: {answer}");
        answer
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub(super) fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", &json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each element that matches and can be seen.
    pub(super) fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.evaluate(&format!(
            "{all}.filter(it => it.checkVisibility()).map(it => it.textContent)"
        ));
        serde_json::from_value(texts).unwrap()
    }

    /// Scrolls an element into view, and gives its middle.
    pub(super) fn place(&self, selector: &str) -> [i64; 2] {
        let place = self.evaluate(&format!(
            "(it => {{ it.scrollIntoView({{block: 'nearest'}}); const box = it.getBoundingClientRect();
              return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round) }})(document.querySelector({}))",
            json!(selector)
        ));
        serde_json::from_value(place).unwrap()
    }

    pub(super) fn hover(&self, [x, y]: [i64; 2]) {
        self.mouse(&json!([{"type": "pointerMove", "x": x, "y": y}]));
    }

    pub(super) fn drag(&self, from: [i64; 2], [x, y]: [i64; 2]) {
        self.hover(from);
        let [down, up] =
            ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0}));
        self.mouse(&json!([down, {"type": "pointerMove", "x": x, "y": y}, up]));
    }

    fn mouse(&self, actions: &Value) {
        self.post(
            "/actions",
            &json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}),
        );
    }

    pub(super) fn click(&self, xpath: &str) {
        let element = self.post("/element", &json!({"using": "xpath", "value": xpath}));
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/click"), &json!({}));
    }

    /// A command of the DevTools protocol.
    pub(super) fn devtools(&self, command: &str, parameters: &Value) {
        self.post("/goog/cdp/execute", &json!({"cmd": command, "params": parameters}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.request("DELETE", "", &json!({}));
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
