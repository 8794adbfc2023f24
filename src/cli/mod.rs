//! The command line: a file per command, and the arguments and output handling that they share.

mod args;
mod atomic_file;
mod catalog;
mod changes;
mod check;
mod console;
mod ddl;
mod dump;
mod extract;
mod find_restart;
mod generate;
mod help;
mod output;
#[cfg(feature = "replay")]
mod replay;
mod report;
mod signals;
mod slot;
mod stats;
mod status;
mod survey;
mod text;
mod verify;
mod xacts;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use console::Console;
use status::{Error, Status};

const AFTER_HELP: &str = "\
Examples:
  # Can the slot be rewound to this LSN without losing changes to orders?
  walscan find-restart --lsn 8/B0814AC0 --table public.orders /var/lib/postgresql/data

  # When was a table dropped, and where do I recover to?
  walscan ddl --table public.orders /backups/wal

  # How far back could I go right now?
  walscan check /var/lib/postgresql/data /backups/wal

  # What fills the WAL?
  walscan stats --by relation /var/lib/postgresql/data

Exit status:
  0  safe, whole, done
  1  unsafe; or damage or a gap found
  2  could not run
  3  unknown; or the output is incomplete
`check` alone has those of a monitoring plugin.";

/// Offline PostgreSQL WAL forensics and logical slot rewind planning
///
/// Reads the WAL of PostgreSQL 13 to 18 from a data directory, an archive, a tar file or an object
/// store. It needs no server, and only `replay` and a URL open a network connection.
#[derive(Parser)]
#[command(name = "walscan", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    FindRestart(find_restart::FindRestart),
    #[cfg(feature = "replay")]
    Replay(replay::Replay),
    Slot(slot::SlotCommand),
    Check(check::CheckCommand),
    Report(report::ReportCommand),
    Ddl(ddl::Ddl),
    Xacts(xacts::Xacts),
    Dump(dump::Dump),
    Stats(stats::Stats),
    Verify(verify::Verify),
    Catalog(catalog::CatalogCommand),
    Changes(changes::ChangesCommand),
    Extract(extract::ExtractCommand),
    Generate(generate::Generate),
}

impl CliCommand {
    fn run(self, console: &Console) -> Result<Status, Error> {
        match self {
            Self::FindRestart(command) => command.run(console),
            #[cfg(feature = "replay")]
            Self::Replay(command) => command.run(console),
            Self::Slot(command) => command.run(console),
            Self::Check(command) => Ok(command.run(console)),
            Self::Report(command) => command.run(console),
            Self::Ddl(command) => command.run(console),
            Self::Xacts(command) => command.run(console),
            Self::Dump(command) => command.run(console),
            Self::Stats(command) => command.run(console),
            Self::Verify(command) => command.run(console),
            Self::Catalog(command) => command.run(console),
            Self::Changes(command) => command.run(console),
            Self::Extract(command) => command.run(console),
            Self::Generate(command) => command.run(Cli::command(), console),
        }
    }
}

/// Runs a `walscan` command line, whose first word is the program's name.
///
/// Results go to `stdout`, and warnings and errors to `stderr`. The exit status is 0 for safe,
/// whole or done, 1 for unsafe or damaged, 2 if the command could not run, and 3 for unknown.
/// `check` alone has the statuses of a monitoring plugin.
///
/// Unlike the rest of the library, this acts as the program does. On a terminal it draws a progress
/// bar on the process's own stderr. Commands that write files install signal handlers, which stay
/// installed: they hold a signal back until the files are in order, and then let it end the process.
///
/// ```
/// use std::{io, process::ExitCode};
///
/// let status = walscan::run(["walscan", "--version"], io::stdout(), io::stderr());
/// assert_eq!(status, ExitCode::SUCCESS);
/// ```
pub fn run(
    args: impl IntoIterator<Item = impl Into<OsString>>,
    stdout: impl Write + IsTerminal + 'static,
    stderr: impl Write + IsTerminal + 'static,
) -> ExitCode {
    let console = Console::new(stdout, stderr);
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let is_check = args.get(1).is_some_and(|command| command == "check");
    let matches = help::with_unwrapped_examples(Cli::command()).try_get_matches_from(args);
    let status = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli.command.run(&console),
        Err(usage) if is_check && usage.use_stderr() => help::explain_usage(&usage, &console)
            .map(|_| check::fail(&help::cause(&usage), &console)),
        Err(usage) => help::explain_usage(&usage, &console),
    };
    console.warn_of_bad_copies();
    let status = status.unwrap_or_else(|error| {
        if is_closed_pipe(&*error) {
            return Status::Yes;
        }
        console.error(error);
        Status::CouldNotRun
    });
    ExitCode::from(status as u8)
}

fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_command_has_examples_that_stay_whole_at_any_width() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let is_group = command.has_subcommands();
            assert!(is_group || examples.contains("Examples:\n"), "{}", command.get_name());
            for width in [20, 60, 80, 200] {
                let mut shown = help::with_unwrapped_examples(command.clone()).term_width(width);
                for help in [shown.render_help(), shown.render_long_help()] {
                    assert!(help.to_string().contains(&examples), "at width {width}:\n{help}");
                }
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
