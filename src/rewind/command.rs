//! The `walscan` command lines that a report prints. Each runs as it stands in a POSIX shell.

use std::fmt::{self, Display, Write};
use std::path::{Path, PathBuf};

use crate::pg::{Oid, TimelineId, quote};
use crate::source::{self, Restore};

/// Where the user said the WAL and the catalog are, so that a printed command reads the same files.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GivenInputs<'a> {
    pub(crate) paths: &'a [PathBuf],
    /// As [`source::Archive::restore`] gives it.
    pub(crate) restore: Option<&'a Restore>,
    /// `--pgdata` or `--catalog`, with its value.
    pub(crate) catalog: Option<(&'static str, &'a Path)>,
    pub(crate) timeline: Option<TimelineId>,
}

#[derive(Clone, Debug)]
pub(crate) struct ShellCommand(String);

impl ShellCommand {
    /// `words` need no quoting.
    pub(crate) fn walscan(words: impl Display) -> Self {
        Self(format!("walscan {words}"))
    }

    pub(crate) fn option(self, flag: &str, value: impl Display) -> Self {
        let value = value.to_string();
        let separator = if value.starts_with('-') { '=' } else { ' ' };
        self.word(format_args!("{flag}{separator}{}", quote::shell(&value)))
    }

    /// The option once for each value.
    pub(super) fn options(self, flag: &str, values: impl IntoIterator<Item: Display>) -> Self {
        values.into_iter().fold(self, |command, value| command.option(flag, value))
    }

    /// A name that needs quoting gives way to the OID, which cannot be misread.
    pub(crate) fn database(self, oid: Oid, name: Option<&str>) -> Self {
        match name.filter(|&name| quote::identifier(name) == name) {
            Some(name) => self.option("--database", name),
            None => self.option("--database", oid),
        }
    }

    /// Ends the line with the user's own inputs.
    pub(crate) fn reading(self, inputs: GivenInputs<'_>) -> Self {
        let mut command = self.options("--timeline", inputs.timeline).restoring(inputs.restore);
        if let Some((flag, path)) = inputs.catalog {
            command = command.word(flag).word(quote::shell_path(path));
        }
        inputs.paths.iter().fold(command, |command, path| command.word(quote::shell_path(path)))
    }

    pub(super) fn restoring(self, restore: Option<&Restore>) -> Self {
        let Some(Restore { command, clues }) = restore else { return self };
        self.word("--restore-command")
            .word(command.shell_word())
            .options("--known-segment", clues.segment)
    }

    /// Adds text that is already fit for a shell.
    pub(crate) fn word(mut self, word: impl Display) -> Self {
        let _ = write!(self.0, " {word}");
        self
    }
}

impl Display for ShellCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A path as a word of a shell line that is to work from any folder.
pub(super) fn absolute_path(path: &Path) -> String {
    if source::is_url(path) {
        return quote::shell_path(path);
    }
    quote::shell_path(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_is_taken_for_an_option_or_for_shell_syntax() {
        let inputs = GivenInputs {
            paths: &["-wal".into(), "my wal".into()],
            restore: None,
            catalog: Some(("--catalog", Path::new("-c"))),
            timeline: Some(TimelineId(2)),
        };
        let command = ShellCommand::walscan("changes").options("--table", ["-t", "$(t)"]);
        assert_eq!(
            command.database(Oid(5), Some("My shop")).reading(inputs).to_string(),
            "walscan changes --table=-t --table '$(t)' --database 5 --timeline 2 --catalog ./-c \
             ./-wal 'my wal'"
        );
    }
}
