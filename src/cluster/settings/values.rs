//! The value that the server gives each setting.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::syntax;
use crate::cluster::error::Error;
use crate::pg::WalLevel;

pub(crate) const DEFAULT_PORT: u16 = 5432;

pub(super) const AUTO_FILE: &str = "postgresql.auto.conf";

/// Each setting's value, with the file that set it last.
pub(super) type FileValues = HashMap<String, (String, PathBuf)>;

/// `postgresql.conf` with its includes, then `postgresql.auto.conf`, then the command line.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(super) main_file: PathBuf,
    pub(super) files: FileValues,
    pub(super) command_line: HashMap<String, String>,
    pub(super) start_options: Vec<String>,
}

impl Settings {
    /// What the server would get from a plain `pg_ctl start`, which forgets earlier options.
    pub(crate) fn without_command_line(&self) -> Self {
        Self { command_line: HashMap::new(), start_options: Vec::new(), ..self.clone() }
    }

    /// The folder that the server's `-D` must name, unless `config_file` leads it to its files.
    pub(crate) fn start_folder(&self) -> Option<&Path> {
        self.main_file.parent().filter(|_| !self.is_on_command_line("config_file"))
    }

    /// The arguments that the server was last started with, apart from `-D`.
    pub(crate) fn start_options(&self) -> &[String] {
        &self.start_options
    }

    /// The value that `ALTER SYSTEM` last gave a setting.
    pub(crate) fn altered(&self, name: &str) -> Option<&str> {
        let (value, file) = self.files.get(name)?;
        file.ends_with(AUTO_FILE).then_some(value)
    }

    /// Whether the command line fixes a setting, so that `ALTER SYSTEM` cannot change it.
    pub(crate) fn is_on_command_line(&self, name: &str) -> bool {
        self.command_line.contains_key(name)
    }

    /// The value as it is written; `None` where the server's default applies.
    fn text(&self, name: &str) -> Option<&str> {
        let in_files = || self.files.get(name).map(|(value, _)| value);
        self.command_line.get(name).or_else(in_files).map(String::as_str)
    }

    /// Where a setting's value comes from, for a message.
    pub(crate) fn origin(&self, name: &str) -> String {
        match self.files.get(name) {
            _ if self.is_on_command_line(name) => "the server's command line".to_owned(),
            Some((_, file)) => file.display().to_string(),
            None => "the defaults".to_owned(),
        }
    }

    pub(crate) fn wal_level(&self) -> Result<WalLevel, Error> {
        let level = self.parsed("wal_level", |value| match value.to_ascii_lowercase().as_str() {
            "minimal" => Some(WalLevel::Minimal),
            "replica" | "archive" | "hot_standby" => Some(WalLevel::Replica),
            "logical" => Some(WalLevel::Logical),
            _ => None,
        });
        Ok(level?.unwrap_or(WalLevel::Replica))
    }

    pub(crate) fn max_replication_slots(&self) -> Result<usize, Error> {
        let count = |value: &str| syntax::integer(value, &[])?.try_into().ok();
        Ok(self.parsed("max_replication_slots", count)?.unwrap_or(10))
    }

    /// The host, or else the socket folder, and the port at which the server's own machine reaches it.
    pub(crate) fn address(&self) -> Result<(String, u16), Error> {
        let port = |value: &str| syntax::integer(value, &[])?.try_into().ok();
        let list = |name, default| syntax::list(self.text(name).unwrap_or(default));
        let hosts = list("listen_addresses", "localhost").into_iter();
        let host = hosts.filter(|host| !host.is_empty()).map(|host| match host.as_str() {
            "*" | "0.0.0.0" | "::" => "localhost".to_owned(),
            _ => host,
        });
        let host = host.chain(list("unix_socket_directories", "/tmp")).next().unwrap_or_default();
        Ok((host, self.parsed("port", port)?.unwrap_or(DEFAULT_PORT)))
    }

    /// In bytes; `None` if slots may keep any amount.
    pub(crate) fn max_slot_wal_keep_size(&self) -> Result<Option<u64>, Error> {
        let megabytes = |value: &str| syntax::integer(value, syntax::MEGABYTES);
        let limit = self.parsed("max_slot_wal_keep_size", megabytes)?;
        Ok(limit.and_then(|limit| u64::try_from(limit).ok()).map(|limit| limit << 20))
    }

    /// In seconds; `None` if idle slots are kept.
    pub(crate) fn idle_replication_slot_timeout(&self) -> Result<Option<u32>, Error> {
        let seconds = |value: &str| syntax::integer(value, syntax::SECONDS)?.try_into().ok();
        Ok(self.parsed("idle_replication_slot_timeout", seconds)?.filter(|&seconds| seconds > 0))
    }

    /// `None` if it is not set. Recent minors then allow only their own two plugins.
    pub(crate) fn output_plugin_libraries(&self) -> Option<Vec<String>> {
        self.text("output_plugin_libraries").map(syntax::list)
    }

    fn parsed<T>(
        &self,
        name: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let invalid = |value: &str| Error::InvalidSetting {
            name,
            value: value.to_owned(),
            origin: self.origin(name),
        };
        self.text(name).map(|value| parse(value).ok_or_else(|| invalid(value))).transpose()
    }
}
