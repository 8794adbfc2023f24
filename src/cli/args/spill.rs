//! Where the rows of open transactions wait for their commit.

use std::path::PathBuf;

use clap::Args;

use crate::changes::session::Limits;
use crate::cli::status::Error;

/// The least that the server's own `logical_decoding_work_mem` can be.
const MIN_WORK_MEM: usize = 64 << 10;

#[derive(Args)]
pub(in crate::cli) struct SpillArgs {
    /// Keep this much waiting output in memory, and the rest in a temporary file
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = parse_size)]
    #[arg(help_heading = "Reading")]
    work_mem: usize,

    /// Where that file goes [default: $TMPDIR, or /tmp]
    #[arg(long, value_name = "DIR", help_heading = "Reading")]
    temp_dir: Option<PathBuf>,
}

impl SpillArgs {
    pub(in crate::cli) fn limits(&self) -> Result<Limits, Error> {
        if let Some(path) = self.temp_dir.as_ref().filter(|path| !path.is_dir()) {
            return Err(format!("--temp-dir {} is not a directory", path.display()).into());
        }
        let spill_directory = self.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        Ok(Limits { work_mem: self.work_mem, spill_directory })
    }
}

/// Reads a size as `postgresql.conf` has it. As there, a bare number is in kilobytes.
pub(super) fn parse_size(text: &str) -> Result<usize, String> {
    let unit = text.trim().trim_start_matches(|character: char| character.is_ascii_digit());
    let number = text.trim().strip_suffix(unit).and_then(|digits| digits.parse::<usize>().ok());
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        "b" => Some(0),
        "" | "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        _ => None,
    };
    match number.zip(shift).and_then(|(number, shift)| number.checked_mul(1 << shift)) {
        Some(bytes @ MIN_WORK_MEM..) => Ok(bytes),
        Some(_) => Err("the least is 64kB".to_owned()),
        None => Err("not a size; write it like 64MB".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes_as_the_server_does() {
        assert_eq!(["64MB", "1 gb", "128"].map(parse_size), [64 << 20, 1 << 30, 128 << 10].map(Ok));
        for text in ["", "MB", "-1MB", "1.5GB", "63kB", "99999999999999999GB"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
