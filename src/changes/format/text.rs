//! A logical message as the text formats show it.

use std::borrow::Cow;

use super::entry::Entries;
use crate::pg::{Append, Encoding};
use crate::rmgr::message::Message;

/// The prefix in UTF-8, and the content too if it is text.
pub(super) fn message_text<'a>(
    message: &Message<'a>,
    encoding: Encoding,
    entries: &mut Entries<'_>,
) -> (Cow<'a, str>, Option<Cow<'a, str>>) {
    let prefix = encoding.decode(message.prefix).unwrap_or_else(|| {
        entries
            .warning("a message's prefix has no exact equivalent in UTF-8", "given as raw bytes");
        let mut raw = Vec::new();
        raw.bytea(message.prefix);
        String::from_utf8_lossy(&raw).into_owned().into()
    });
    // The content may be `bytea`, and nothing in the WAL says whether it is.
    (prefix, encoding.decode(message.content).filter(|text| !text.contains('\0')))
}
