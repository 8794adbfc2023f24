//! How format 1 of the catalog file writes the values in its rows.

use serde::{Deserialize, Serialize};

use crate::catalog::rows::{MissingValue, Name, StoredText};
use crate::pg::Oid;

/// The form in which a catalog file holds a `T`.
pub(super) trait FormOf<T>: Sized {
    fn store(value: &T) -> Self;

    fn load(self) -> T;
}

macro_rules! stored_as_they_are {
    ($($type:ty),*) => {$(
        impl FormOf<Self> for $type {
            fn store(value: &Self) -> Self {
                value.clone()
            }

            fn load(self) -> Self {
                self
            }
        }
    )*};
}

stored_as_they_are!(bool, i16, i32, Oid, Box<[i16]>, Box<[Oid]>);

impl<T, F: FormOf<T>> FormOf<Option<T>> for Option<F> {
    fn store(value: &Option<T>) -> Self {
        value.as_ref().map(F::store)
    }

    fn load(self) -> Option<T> {
        self.map(F::load)
    }
}

impl<T, F: FormOf<T>> FormOf<Box<T>> for Box<F> {
    fn store(value: &Box<T>) -> Self {
        Self::new(F::store(value))
    }

    fn load(self) -> Box<T> {
        Box::new(F::load(*self))
    }
}

/// A string, or the bytes of one that is not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum TextForm {
    Utf8(String),
    Bytes(Vec<u8>),
}

impl TextForm {
    fn new(bytes: &[u8]) -> Self {
        String::from_utf8(bytes.into()).map_or_else(|raw| Self::Bytes(raw.into_bytes()), Self::Utf8)
    }

    fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Utf8(text) => text.into_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl FormOf<Name> for TextForm {
    fn store(name: &Name) -> Self {
        Self::new(name.bytes())
    }

    fn load(self) -> Name {
        Name::new(&self.into_bytes())
    }
}

/// A long text; null where the row has none, or only points to one.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct LongText(Option<TextForm>);

impl FormOf<Option<Box<StoredText>>> for LongText {
    fn store(stored: &Option<Box<StoredText>>) -> Self {
        Self(match stored.as_deref() {
            Some(StoredText::Inline(text)) => Some(TextForm::new(text)),
            Some(StoredText::Toasted(_)) | None => None,
        })
    }

    fn load(self) -> Option<Box<StoredText>> {
        self.0.map(|text| Box::new(StoredText::Inline(text.into_bytes().into())))
    }
}

/// A `"char"`: a string of one letter, or an empty one.
#[derive(Serialize, Deserialize)]
pub(super) struct Char(String);

impl<T: Copy + From<u8> + Into<u8>> FormOf<T> for Char {
    fn store(letter: &T) -> Self {
        Self(match (*letter).into() {
            0 => String::new(),
            letter => char::from(letter).into(),
        })
    }

    fn load(self) -> T {
        self.0.bytes().next().unwrap_or(0).into()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Missing {
    Stored(Vec<u8>),
    Unknown,
}

impl FormOf<MissingValue> for Missing {
    fn store(value: &MissingValue) -> Self {
        match value {
            MissingValue::Stored(array) => Self::Stored(array.clone()),
            MissingValue::Unknown => Self::Unknown,
        }
    }

    fn load(self) -> MissingValue {
        match self {
            Self::Stored(array) => MissingValue::Stored(array),
            Self::Unknown => MissingValue::Unknown,
        }
    }
}
