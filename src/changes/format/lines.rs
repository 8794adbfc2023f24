//! Buffered lines of text, made safe for a terminal if they go to one.

use std::io::{self, Write};

use super::plugin::Consumer;
use crate::changes::error::Error;
use crate::pg::{Append, Lsn, quote};

/// Lines are passed on to the writer once they add up to this.
const BUFFER_LEN: usize = 128 << 10;

pub(crate) struct LineWriter<'a> {
    buffer: Vec<u8>,
    writer: &'a mut dyn Write,
    is_terminal: bool,
}

impl<'a> LineWriter<'a> {
    pub(crate) fn new(writer: &'a mut dyn Write, is_terminal: bool) -> Self {
        Self { buffer: Vec::new(), writer, is_terminal }
    }

    /// For the start of a line, which must hold no user's text since it is not escaped.
    #[inline]
    pub(super) fn start(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// Adds text, and ends the line.
    #[inline]
    pub(super) fn push(&mut self, text: &[u8]) -> Result<(), Error> {
        self.write_line(text).map_err(Error::Write)
    }

    #[inline]
    fn write_line(&mut self, text: &[u8]) -> io::Result<()> {
        if self.is_terminal {
            escape_controls(text, &mut self.buffer);
        } else if text.len() > BUFFER_LEN {
            self.flush()?;
            self.writer.write_all(text)?;
        } else {
            self.buffer.extend_from_slice(text);
        }
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_LEN { self.flush() } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.writer.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

/// A line for each message, as `pg_recvlogical` writes them.
impl Consumer for LineWriter<'_> {
    fn message(&mut self, _: Lsn, bytes: &[u8]) -> io::Result<()> {
        self.write_line(bytes)
    }
}

/// Writes lines whose columns may be set apart by tabs.
pub(crate) fn write_rows(rows: &[u8], is_terminal: bool, out: &mut dyn Write) -> io::Result<()> {
    if !is_terminal {
        return out.write_all(rows);
    }
    let (mut escaped, is_layout) = (Vec::new(), |byte: &u8| matches!(byte, b'\t' | b'\n'));
    for part in rows.split_inclusive(is_layout) {
        let (text, end) =
            part.split_at(part.len() - usize::from(part.last().is_some_and(is_layout)));
        escape_controls(text, &mut escaped);
        escaped.extend_from_slice(end);
    }
    out.write_all(&escaped)
}

/// Uses JSON's escapes, so that JSON stays valid.
fn escape_controls(text: &[u8], out: &mut Vec<u8>) {
    for character in String::from_utf8_lossy(text).chars() {
        if quote::is_display_control(character) {
            out.display(format_args!("\\u{:04x}", u32::from(character)));
        } else {
            out.text(character.encode_utf8(&mut [0; 4]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_no_control_characters() {
        let mut written = Vec::new();
        let mut lines = LineWriter::new(&mut written, true);
        lines.push(b"a\n\x1b[2J\x9b").unwrap();
        lines.flush().unwrap();
        assert_eq!(written, "a\\u000a\\u001b[2J\u{FFFD}\n".as_bytes());
    }
}
