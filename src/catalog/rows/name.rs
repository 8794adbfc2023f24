//! An object's name, in its database's encoding.

use std::borrow::Cow;
use std::fmt;

const SHORT_LEN: usize = 14;

/// Two words. There is one in nearly every catalog row, and most need no allocation.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Name(Bytes);

#[derive(Clone, PartialEq, Eq, Hash)]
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

/// A relation's name, as far as it is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RelationName {
    pub(crate) schema: Option<Name>,
    pub(crate) name: Name,
}

/// Prints as SQL writes it, with `?` for a schema that is not known.
impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => write!(f, "?.{}", self.name),
        }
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
