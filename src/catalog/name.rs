//! An object's name, in its database's encoding.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

const SHORT_LEN: usize = 14;

/// Two words. There is one in nearly every catalog row, and most need no allocation.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredName", into = "StoredName")]
pub(crate) struct Name(Bytes);

#[derive(Clone, PartialEq, Eq)]
enum Bytes {
    Short { len: u8, padded: [u8; SHORT_LEN] },
    Long(Box<Box<[u8]>>),
}

impl Name {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let mut padded = [0; SHORT_LEN];
        let Some(start) = padded.get_mut(..bytes.len()) else {
            return Self(Bytes::Long(Box::new(bytes.into())));
        };
        start.copy_from_slice(bytes);
        Self(Bytes::Short { len: bytes.len() as u8, padded })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.0 {
            Bytes::Short { len, padded } => &padded[..usize::from(*len)],
            Bytes::Long(bytes) => bytes,
        }
    }

    /// For labels: bytes that are not UTF-8 become `\xNN`.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        let bytes = self.bytes();
        str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().into(), Cow::from)
    }
}

/// As a catalog file holds it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredName {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<StoredName> for Name {
    fn from(stored: StoredName) -> Self {
        match stored {
            StoredName::Text(text) => Self::new(text.as_bytes()),
            StoredName::Bytes(bytes) => Self::new(&bytes),
        }
    }
}

impl From<Name> for StoredName {
    fn from(name: Name) -> Self {
        String::from_utf8(name.bytes().into())
            .map_or_else(|raw| Self::Bytes(raw.into_bytes()), Self::Text)
    }
}

impl PartialEq<str> for Name {
    fn eq(&self, text: &str) -> bool {
        self.bytes() == text.as_bytes()
    }
}

/// Prints as an SQL identifier.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::pg::quote::identifier(&self.text()))
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_of_any_length_keeps_its_bytes() {
        let longest: Vec<u8> = (1..64).collect();
        for len in 0..=longest.len() {
            assert_eq!(Name::new(&longest[..len]).bytes(), &longest[..len]);
        }
    }
}
