//! The lines of a text file that a user saved: a catalog file, or a list of tables.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// Reads UTF-8, or the UTF-16 with a byte order mark that PowerShell's `>` writes, with any line
/// ending. Bytes that are neither become U+FFFD, which matters only in a line that is used.
pub(super) struct SavedText<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    max_line_len: usize,
    number: u64,
}

impl<R: Read> SavedText<R> {
    pub(super) fn new(input: R, max_line_len: usize) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
        Self { input: BufReader::new(decoded), max_line_len, number: 0 }
    }

    /// The next line without its ending, and its number.
    pub(super) fn next_line(&mut self) -> io::Result<Option<(u64, String)>> {
        let invalid = |cause: String| io::Error::new(ErrorKind::InvalidData, cause);
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.number += 1;
        let mut line = Vec::new();
        loop {
            let rest = self.input.fill_buf()?;
            let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            line.extend_from_slice(&rest[..len]);
            self.input.consume(len);
            if line.len() > self.max_line_len {
                let (number, max_len) = (self.number, self.max_line_len);
                return Err(invalid(format!("line {number} is longer than {max_len} bytes")));
            } else if len == 0 {
                break;
            }
        }
        for ending in [b'\r', b'\n'] {
            let is_there = self.input.fill_buf()?.first() == Some(&ending);
            self.input.consume(is_there.into());
        }
        if line.contains(&0) {
            let cause = "it is not text, or is UTF-16 with no byte order mark; save it as UTF-8";
            return Err(invalid(cause.to_owned()));
        }
        Ok(Some((self.number, String::from_utf8_lossy(&line).into_owned())))
    }
}
