//! What the postmaster leaves in a data directory: its lock file and its command line.

use std::path::Path;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::error::Error;
use super::files;

pub(super) const LOCK_FILE: &str = "postmaster.pid";

pub(super) fn is_running(directory: &Path) -> Result<bool, Error> {
    let lock = files::read_text(&directory.join(LOCK_FILE))?;
    Ok(lock.is_some_and(|lock| holder_is_alive(&lock)))
}

/// The first line is the holder's process id, negated unless it is a postmaster.
fn holder_is_alive(lock: &str) -> bool {
    let id = lock.lines().next().and_then(|line| line.trim().parse::<i32>().ok());
    match id.and_then(i32::checked_abs).and_then(Pid::from_raw) {
        Some(pid) => test_kill_process(pid) != Err(Errno::SRCH),
        // A starting server creates the file before it writes its id.
        None => true,
    }
}

/// The options that the server was last started with.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct CommandLine {
    /// `-D`, which names the folder of the configuration files.
    pub(super) directory: Option<String>,
    pub(super) settings: Vec<(String, String)>,
    /// Every argument but `-D` and its value.
    pub(super) options: Vec<String>,
}

impl CommandLine {
    pub(super) fn read(directory: &Path) -> Result<Self, Error> {
        let text = files::read_text(&directory.join("postmaster.opts"))?;
        Ok(text.as_deref().map(Self::parse).unwrap_or_default())
    }

    /// The file has the program, then each argument in double quotes with nothing escaped.
    fn parse(text: &str) -> Self {
        let mut parsed = Self::default();
        let Some((_, quoted)) = text.trim_end().split_once(" \"") else { return parsed };
        let mut arguments = quoted.strip_suffix('"').unwrap_or(quoted).split("\" \"");
        while let Some(argument) = arguments.next() {
            let (flag, attached) = argument.split_at_checked(2).unwrap_or_default();
            let separate = matches!(argument, "-D" | "-c" | "-h" | "-k" | "-p")
                .then(|| arguments.next())
                .flatten();
            let value = separate.unwrap_or(attached);
            if flag == "-D" {
                parsed.directory = Some(value.to_owned());
                continue;
            }
            parsed.options.extend([argument].into_iter().chain(separate).map(str::to_owned));
            let (name, value) = match (flag, value.split_once('=')) {
                ("-c" | "--", Some(setting)) => setting,
                ("-h", _) => ("listen_addresses", value),
                ("-k", _) => ("unix_socket_directories", value),
                ("-p", _) => ("port", value),
                _ => continue,
            };
            parsed.settings.push((name.to_ascii_lowercase().replace('-', "_"), value.to_owned()));
        }
        parsed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling_of_a_setting() {
        let line = r#"/usr/bin/postgres "-D" "/my data" "-p" "5433" "-c" "A=1" "-cb=x=y" "--c-d=""#;
        let parsed = CommandLine::parse(&format!("{line}\n"));
        assert_eq!(parsed.directory.as_deref(), Some("/my data"));
        assert_eq!(parsed.options, ["-p", "5433", "-c", "A=1", "-cb=x=y", "--c-d="]);
        let expected = [("port", "5433"), ("a", "1"), ("b", "x=y"), ("c_d", "")];
        assert_eq!(parsed.settings, expected.map(|(name, value)| (name.into(), value.into())));
        assert_eq!(CommandLine::parse("/usr/bin/postgres\n"), CommandLine::default());
    }

    #[test]
    fn a_lock_is_stale_only_if_its_holder_is_known_to_be_gone() {
        assert!(holder_is_alive(&format!("{}\n/data\n", std::process::id())));
        assert!(holder_is_alive(&format!("-{}\n", std::process::id())));
        assert!(holder_is_alive(""));
        assert!(!holder_is_alive(&format!("{}\n", i32::MAX)));
    }
}
