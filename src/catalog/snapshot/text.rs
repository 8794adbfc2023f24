//! Picking the JSON objects out of what psql printed and an editor or a shell then saved.

use std::io::Read;

use super::error::Problem;
use crate::catalog::saved_text::SavedText;

/// The longest row holds a column's default, which has to fit in a page.
const MAX_LINE_LEN: usize = 1 << 20;

pub(super) struct Objects<R>(SavedText<R>);

impl<R: Read> Objects<R> {
    pub(super) fn new(input: R) -> Self {
        Self(SavedText::new(input, MAX_LINE_LEN))
    }

    /// The next line that holds an object: its number, and the object alone.
    pub(super) fn next_object(&mut self) -> Result<Option<(u64, String)>, Problem> {
        while let Some((number, line)) = self.0.next_line()? {
            let Some(start) = line.find("{\"") else { continue };
            let end = line.rfind('}').filter(|&end| end > start).map_or(line.len(), |end| end + 1);
            let object = &line[start..end];
            if object.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Problem::Line { number, cause: "it is not UTF-8".to_owned() });
            }
            let is_csv = object.starts_with("{\"\"");
            let object = if is_csv { object.replace("\"\"", "\"") } else { object.to_owned() };
            return Ok(Some((number, object)));
        }
        Ok(None)
    }
}
