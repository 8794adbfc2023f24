//! `walscan generate`: man pages and shell completions, from the definitions that make `--help`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Command, Subcommand};
use clap_complete::Shell;
use clap_mangen::Man;

use super::atomic_file::OutputKind;
use super::console::Console;
use super::output::Output;
use super::status::{Error, Status};

/// Write man pages or shell completions
#[derive(Args)]
pub(super) struct Generate {
    #[command(subcommand)]
    what: What,
}

#[derive(Subcommand)]
enum What {
    /// Write a man page for each command into a folder
    #[command(after_help = "Examples:\n  walscan generate man ~/.local/share/man/man1")]
    Man {
        /// The folder, which is created if need be
        folder: PathBuf,
    },
    /// Print a shell's completion script
    #[command(after_help = "Examples:
  walscan generate completions bash > ~/.local/share/bash-completion/completions/walscan
  walscan generate completions fish > ~/.config/fish/completions/walscan.fish")]
    Completions {
        /// The shell to write it for
        shell: Shell,
    },
}

impl Generate {
    pub(super) fn run(self, mut walscan: Command, console: &Console) -> Result<Status, Error> {
        match self.what {
            What::Man { folder } => {
                fs::create_dir_all(&folder)
                    .map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
                let mut command = walscan.disable_help_subcommand(true);
                command.build();
                write_man_pages(&command, &folder)?;
            }
            What::Completions { shell } => {
                // The generator panics if a write fails.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut walscan, "walscan", &mut script);
                Output::stdout(console).write_report(|out| out.write_all(&script))?;
            }
        }
        Ok(Status::Yes)
    }
}

fn write_man_pages(command: &Command, folder: &Path) -> Result<(), Error> {
    let man = Man::new(command.clone().after_help(None::<&str>).after_long_help(None::<&str>))
        .source(concat!("walscan ", env!("CARGO_PKG_VERSION")));
    Output::file(&folder.join(man.get_filename()), OutputKind::Report)?.write_report(|page| {
        man.render(page)?;
        let sections = command.get_after_long_help().or(command.get_after_help());
        write_sections(page, &sections.map(ToString::to_string).unwrap_or_default())
    })?;
    command.get_subcommands().try_for_each(|command| write_man_pages(command, folder))
}

/// Turns each `Heading:` of the text after the help into a section whose lines are kept as they are.
fn write_sections(page: &mut impl Write, text: &str) -> io::Result<()> {
    for line in text.lines() {
        match line.strip_suffix(':').filter(|heading| !heading.starts_with(' ')) {
            Some(heading) => writeln!(page, ".SH \"{}\"\n.nf", heading.to_uppercase())?,
            None => {
                let line = line.strip_prefix("  ").unwrap_or(line).replace('\\', r"\e");
                writeln!(page, r"\&{}", line.replace('-', r"\-").replace('\'', r"\(aq"))?;
            }
        }
    }
    Ok(())
}
