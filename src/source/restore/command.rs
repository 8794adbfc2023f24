//! The text of a `restore_command`.

use std::fmt;
use std::sync::Arc;

use crate::pg::quote;
use crate::source::error::Error;
use crate::source::secrets;

/// What the server gives for `%r` before its first restart point. No cleanup removes anything.
const NO_RESTART_POINT: &str = "000000000000000000000000";

#[derive(Clone)]
pub(crate) struct RestoreCommand(Arc<str>);

/// It may hold a password.
impl fmt::Debug for RestoreCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RestoreCommand")
    }
}

impl RestoreCommand {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let command = Self(text.into());
        let line = |name, path| {
            command.try_expand(name, path).ok_or(Error::RestoreCommand(
                "has a % that is not one of %f, %p, %r and %%; write %% for a percent sign",
            ))
        };
        if line("", "")? == line("f", "")? || line("", "")? == line("", "p")? {
            return Err(Error::RestoreCommand(
                "must have %f for the file's name and %p for where to put it, as in \
                 'pgbackrest --stanza=main archive-get %f %p'",
            ));
        }
        Ok(command)
    }

    /// As `BuildRestoreCommand` does, this quotes nothing.
    fn try_expand(&self, name: &str, path: &str) -> Option<String> {
        let (mut line, mut rest) = (String::new(), &*self.0);
        while let Some((text, after)) = rest.split_once('%') {
            let (letter, after) = after.split_at_checked(1)?;
            let values = [("f", name), ("p", path), ("r", NO_RESTART_POINT), ("%", "%")];
            line.extend([text, values.iter().find(|(known, _)| *known == letter)?.1]);
            rest = after;
        }
        Some(line + rest)
    }

    pub(super) fn expand(&self, name: &str, path: &str) -> String {
        self.try_expand(name, path).expect("the placeholders were checked in parsing")
    }

    pub(super) fn hide_secrets_in(&self, message: &str) -> String {
        secrets::hide(message, &secrets::in_command(&self.0))
    }

    /// Whether it looks as if it has a secret in it, and so is never printed.
    pub(crate) fn is_confidential(&self) -> bool {
        !secrets::in_command(&self.0).is_empty()
    }

    /// The command as one word of a shell line, or a variable in its place if it is confidential.
    pub(crate) fn shell_word(&self) -> String {
        if self.is_confidential() {
            "\"${RESTORE_COMMAND:?}\"".to_owned()
        } else {
            quote::shell(&self.0).into_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_mean_what_they_do_to_the_server() {
        let command = RestoreCommand::parse("get %f '%p' 5%% %%f %r é").unwrap();
        assert_eq!(command.expand("N", "/P"), format!("get N '/P' 5% %f {NO_RESTART_POINT} é"));
        for text in
            ["", "get %f", "get %p", "get %%f %p", "get %f %p %", "get %f %p %é", "%f %p %x"]
        {
            assert!(RestoreCommand::parse(text).is_err(), "{text}");
        }
    }
}
