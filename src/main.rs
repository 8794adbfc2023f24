//! The `walscan` command.

use std::io;
use std::process::ExitCode;

fn main() -> ExitCode {
    walscan::run(std::env::args_os(), io::stdout(), io::stderr())
}
