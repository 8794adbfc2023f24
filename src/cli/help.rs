//! Help, the version, and errors in the arguments.

use std::io::Write;

use clap::Command;

use super::console::Console;
use super::output::Output;
use super::status::{Error, Status};
use crate::pg::quote;

/// clap's own layout, less the text after the options.
const TEMPLATE: &str = "{before-help}{about-with-newline}\n{usage-heading} {usage}\n\n{all-args}";

/// clap wraps `after_help` to the terminal's width, and a wrapped example cannot be pasted. It
/// leaves a template's own text as it is, so the examples are moved there.
pub(super) fn with_unwrapped_examples(mut command: Command) -> Command {
    if let Some(examples) = command.get_after_help() {
        let template = format!("{TEMPLATE}\n\n{examples}");
        command = command.help_template(template);
    }
    command.mut_subcommands(with_unwrapped_examples)
}

/// Prints help, the version, or what is wrong with the arguments.
pub(super) fn explain_usage(usage: &clap::Error, console: &Console) -> Result<Status, Error> {
    if usage.use_stderr() {
        // It repeats the bad argument, so it is not coloured, and its controls are escaped.
        let text = usage.render().to_string();
        console.write_stderr(&text.split('\n').map(quote::terminal).collect::<Vec<_>>().join("\n"));
        return Ok(Status::CouldNotRun);
    }
    let text = console.stdout_palette().render(&usage.render());
    Output::stdout(console).write_report(|out| out.write_all(text.as_bytes()))?;
    Ok(Status::Yes)
}

/// What is wrong with the arguments, on one line.
pub(super) fn cause(usage: &clap::Error) -> String {
    let text = usage.render().to_string();
    let words = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error:");
    words.split_whitespace().collect::<Vec<_>>().join(" ")
}
