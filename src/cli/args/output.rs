//! `--format` and `--output`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use crate::cli::atomic_file::OutputKind;
use crate::cli::console::Console;
use crate::cli::output::Output;
use crate::cli::status::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(in crate::cli) enum ReportFormat {
    Text,
    Json,
}

#[derive(Args)]
pub(in crate::cli) struct OutputArgs {
    /// The form of the result. In JSON, lists have an object per line
    #[arg(long, value_enum, default_value_t = ReportFormat::Text, help_heading = "Output")]
    pub(in crate::cli) format: ReportFormat,

    #[command(flatten)]
    destination: Destination,
}

impl OutputArgs {
    /// Call it before the long work, so that a bad `--output` is refused at once.
    pub(in crate::cli) fn open<'a>(&self, console: &'a Console) -> Result<Output<'a>, Error> {
        self.destination.open(console, OutputKind::Report)
    }
}

/// `--output` alone, for a command that has formats of its own.
#[derive(Args)]
pub(in crate::cli) struct Destination {
    /// Write the result to this file, which appears only when it is complete
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
}

impl Destination {
    pub(in crate::cli) fn open<'a>(
        &self,
        console: &'a Console,
        kind: OutputKind,
    ) -> Result<Output<'a>, Error> {
        match self.output.as_deref().filter(|path| *path != Path::new("-")) {
            Some(path) => Output::file(path, kind),
            None => Ok(Output::stdout(console)),
        }
    }
}
