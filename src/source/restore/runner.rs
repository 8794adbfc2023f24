//! Running the command for one file. Models `RestoreArchivedFile`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

use super::command::RestoreCommand;
use crate::pg::quote;
use crate::source::cache::{Cache, CacheKey};
use crate::source::contents::FileExtent;
use crate::source::error::{FetchFailure, ReadError};
use crate::source::fetch::{Fetch, MAX_STORED_LEN};

/// Takes a folder, the file in it, and the command. The shell outlives walscan if that is killed, so
/// it is the one that removes the folder, and it hands the file over through a pipe.
const SUPERVISOR: &str = r#"
trap 'rm -rf -- "$1"' EXIT
trap 'exit 143' HUP INT PIPE QUIT TERM
/bin/sh -c "$3" >&2 || exit
[ ! -e "$2" ] || cat -- "$2" || exit 126
"#;
/// A shell reports a command that it cannot run, or that a signal ended, with a higher status.
const MAX_ORDINARY_STATUS: i32 = 125;
const MAX_MESSAGE_LEN: usize = 500;

#[derive(Debug)]
pub(super) struct Runner {
    command: RestoreCommand,
    cache: Arc<Cache>,
    /// By file name.
    refusals: Mutex<HashMap<String, RestoreFailure>>,
}

#[derive(Clone, Debug)]
enum RestoreFailure {
    Absent(String),
    Failed(FetchFailure),
}

impl Runner {
    pub(super) fn new(command: RestoreCommand) -> Arc<Self> {
        Arc::new(Self { command, cache: Cache::shared(), refusals: Mutex::default() })
    }

    fn refusals(&self) -> MutexGuard<'_, HashMap<String, RestoreFailure>> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How the command ended, if it was asked for this file and had none.
    pub(super) fn why_absent(&self, name: &str) -> Option<String> {
        match self.refusals().get(name)? {
            RestoreFailure::Absent(ending) => Some(ending.clone()),
            RestoreFailure::Failed(_) => None,
        }
    }

    pub(super) fn fetch(&self, name: &str) -> Result<FileExtent, ReadError> {
        let key = CacheKey { file: self.command.expand(name, "").into(), range: 0..0 };
        self.cache.get_or_fill(&key, || {
            let refusal = self.refusals().get(name).cloned();
            refusal.map_or_else(|| self.start(name), |refusal| Err(refusal.into()))
        })
    }

    fn start<'a>(&'a self, name: &'a str) -> Result<RestoreRun<'a>, ReadError> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("walscan-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir().map_err(ReadError::temporary)?;
        let path = folder.path().join(name);
        // The command may or may not quote %p, so the path has to be right both ways.
        let path = path.to_str().filter(|path| quote::shell(path) == *path).ok_or_else(|| {
            ReadError::temporary(io::Error::other("a shell would misread that name"))
        })?;
        // Not a pipe, which a process that the command leaves running would hold open.
        let messages = tempfile::tempfile().map_err(ReadError::temporary)?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SUPERVISOR, "walscan"]).arg(folder.path());
        shell.args([path, &self.command.expand(name, path)]);
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(messages.try_clone()?);
        let child = shell.spawn().map_err(|error| {
            let cause = format!("cannot start /bin/sh for the restore command: {error}");
            ReadError::Fetch(FetchFailure { cause, remedy: "raise the process's limits" })
        })?;
        Ok(RestoreRun { runner: self, name, child, messages, len: 0, _folder: folder })
    }
}

impl From<RestoreFailure> for ReadError {
    fn from(refusal: RestoreFailure) -> Self {
        match refusal {
            RestoreFailure::Absent(ending) => Self::NotRestored(ending),
            RestoreFailure::Failed(failure) => Self::Fetch(failure),
        }
    }
}

/// The file that one run restores. Reading fails at its end unless the command succeeded.
struct RestoreRun<'a> {
    runner: &'a Runner,
    name: &'a str,
    child: Child,
    messages: File,
    len: u64,
    _folder: TempDir,
}

impl RestoreRun<'_> {
    fn finish(&mut self) -> io::Result<Option<RestoreFailure>> {
        let status = self.child.wait()?;
        let ending = match (status.code(), status.signal()) {
            (Some(0), _) if self.len > 0 => return Ok(None),
            (Some(0), _) => "exited with status 0 but left no data".to_owned(),
            (Some(code @ 129..=192), _) => format!("was ended by signal {}", code - 128),
            (Some(code), _) => format!("exited with status {code}"),
            (None, signal) => format!("was ended by signal {}", signal.unwrap_or_default()),
        };
        let ending = match self.last_message()? {
            message if message.is_empty() => format!("{ending} and said nothing"),
            message => format!("{ending} and said: {message}"),
        };
        Ok(Some(if status.code().is_some_and(|code| code <= MAX_ORDINARY_STATUS) {
            RestoreFailure::Absent(ending)
        } else {
            let cause = format!("the command {ending}");
            RestoreFailure::Failed(FetchFailure {
                cause,
                remedy: "try the restore command in a shell",
            })
        }))
    }

    /// The last line that is not indented, with those after it: pgBackRest indents its hints.
    fn last_message(&self) -> io::Result<String> {
        let len = self.messages.metadata()?.len();
        let mut tail = vec![0; len.min(64 << 10) as usize];
        let start = len - tail.len() as u64;
        self.messages.read_exact_at(&mut tail, start)?;
        let text = self.runner.command.hide_secrets_in(&String::from_utf8_lossy(&tail));
        let lines: Vec<_> = text.trim_end().lines().collect();
        let first = lines.iter().rposition(|line| line.starts_with(|c: char| !c.is_whitespace()));
        let lines = lines[first.unwrap_or(0)..].iter().map(|line| line.trim());
        let message = lines.collect::<Vec<_>>().join(" ");
        Ok(quote::terminal(&message[..message.floor_char_boundary(MAX_MESSAGE_LEN)]).into_owned())
    }
}

impl Read for RestoreRun<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.child.stdout.as_mut().map_or(Ok(0), |pipe| pipe.read(buffer))?;
        self.len += len as u64;
        if self.len > MAX_STORED_LEN {
            return Err(ReadError::TooLong(MAX_STORED_LEN).into());
        }
        if len == 0
            && !buffer.is_empty()
            && let Some(refusal) = self.finish()?
        {
            self.runner.refusals().insert(self.name.to_owned(), refusal.clone());
            return Err(ReadError::from(refusal).into());
        }
        Ok(len)
    }
}

impl Drop for RestoreRun<'_> {
    fn drop(&mut self) {
        self.child.stdout = None;
        let _ = self.child.wait();
    }
}

/// A file that the command has, or is presumed to have.
#[derive(Debug)]
pub(super) struct Restored {
    pub(super) runner: Arc<Runner>,
    pub(super) name: String,
}

impl Fetch for Restored {
    fn location(&self) -> String {
        format!("{} from the restore command", self.name)
    }

    fn fetch(&self) -> Result<FileExtent, ReadError> {
        self.runner.fetch(&self.name)
    }

    fn has_proved_absent(&self) -> bool {
        self.runner.why_absent(&self.name).is_some()
    }
}
