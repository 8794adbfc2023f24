//! Picking the JSON objects out of what psql printed and an editor or a shell then saved.

use std::io::BufRead;

use encoding_rs::{Decoder, UTF_8, UTF_16BE, UTF_16LE};

use super::Problem;

/// The longest row holds a column's default, which has to fit in a page.
const MAX_LINE_LEN: usize = 1 << 20;

pub(super) struct Lines<R> {
    input: R,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    text: String,
    /// How much of `text` has been returned.
    taken: usize,
    number: u64,
    follows_return: bool,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(mut input: R) -> Result<Self, Problem> {
        // PowerShell's `>` writes UTF-16. A byte order mark outranks this guess.
        let encoding = match input.fill_buf()? {
            [0, _, ..] => UTF_16BE,
            [_, 0, ..] => UTF_16LE,
            _ => UTF_8,
        };
        let decoder = Some(encoding.new_decoder());
        Ok(Self { input, decoder, text: String::new(), taken: 0, number: 0, follows_return: false })
    }

    /// The next line that holds an object: its number, and the object alone.
    pub(super) fn next_object(&mut self) -> Result<Option<(u64, String)>, Problem> {
        while let Some(line) = self.next_line()? {
            let Some(start) = line.find("{\"") else { continue };
            let end = line.rfind('}').filter(|&end| end > start).map_or(line.len(), |end| end + 1);
            let object = &line[start..end];
            let is_csv = object.starts_with("{\"\"");
            let object = if is_csv { object.replace("\"\"", "\"") } else { object.to_owned() };
            if object.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Problem::Line {
                    number: self.number,
                    cause: "it is not UTF-8".to_owned(),
                });
            }
            return Ok(Some((self.number, object)));
        }
        Ok(None)
    }

    fn next_line(&mut self) -> Result<Option<&str>, Problem> {
        let len = loop {
            let rest = &self.text.as_bytes()[self.taken..];
            match memchr::memchr2(b'\n', b'\r', rest) {
                Some(end) => break end + 1,
                None if rest.len() > MAX_LINE_LEN => {
                    let cause = format!("it is longer than {MAX_LINE_LEN} bytes");
                    return Err(Problem::Line { number: self.number + 1, cause });
                }
                None if self.decoder.is_some() => self.decode_more()?,
                None if rest.is_empty() => return Ok(None),
                None => break rest.len(),
            }
        };
        let line = &self.text[self.taken..][..len];
        self.taken += len;
        self.number += u64::from(!(self.follows_return && line == "\n"));
        self.follows_return = line.ends_with('\r');
        Ok(Some(line))
    }

    fn decode_more(&mut self) -> Result<(), Problem> {
        const STEP: usize = 8 << 10;
        self.text.drain(..std::mem::take(&mut self.taken));
        self.text.reserve(STEP);
        let bytes = self.input.fill_buf()?;
        let is_last = bytes.is_empty();
        if let Some(decoder) = &mut self.decoder {
            let (_, len, _) = decoder.decode_to_string(bytes, &mut self.text, is_last);
            self.input.consume(len);
        }
        if is_last {
            self.decoder = None;
        }
        Ok(())
    }
}
