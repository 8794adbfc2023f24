//! A type as a tree, with everything that printing its values needs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::Unprintable;
use super::geometric::Shape;
use super::record::Field;
use super::scalar::Scalar;
use super::settings::OutputSettings;
use crate::pg::Oid;
use crate::pg::tuple::Storage;

/// A domain is its base type.
#[derive(Debug)]
pub(crate) struct DataType {
    pub(crate) kind: Kind,
    pub(crate) storage: Storage,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// A built-in type.
    Scalar(Scalar),
    Defined(Defined),
    /// Labels by the OID that a value stores.
    Enum(FxHashMap<Oid, Vec<u8>>),
    /// Holds the element type.
    Array(Arc<DataType>),
    /// Holds the type of the bounds.
    Range(Arc<DataType>),
    /// Holds the type of the bounds.
    Multirange(Arc<DataType>),
    Composite(Vec<Field<Arc<DataType>>>),
    Unprintable(Unprintable),
}

/// A base type that an extension or a user created, and whose output function is known.
#[derive(Debug)]
pub(crate) struct Defined {
    /// Only the layout and the text are this scalar's. The type has its own casts and operators.
    pub(crate) prints_as: Scalar,
    /// What parts the elements of its arrays.
    pub(crate) delimiter: u8,
    /// The name of the schema that has the type's `=`, in UTF-8.
    pub(crate) equality_schema: Option<String>,
}

impl DataType {
    /// What a built-in base type is. `None` for a type that only prints like one, as `citext` does.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        match self.kind {
            Kind::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// `typdelim`, which an array type takes from its elements.
    pub(super) fn delimiter(&self) -> u8 {
        match &self.kind {
            Kind::Scalar(Scalar::Geometric(Shape::Box)) => b';',
            Kind::Defined(defined) => defined.delimiter,
            Kind::Array(element) => element.delimiter(),
            _ => b',',
        }
    }

    /// Why this type, or one inside it, has no text.
    pub(crate) fn obstacle(&self) -> Option<Unprintable> {
        self.leaves().into_iter().find_map(|leaf| match *leaf {
            Kind::Unprintable(cause) => Some(cause),
            _ => None,
        })
    }

    /// The layouts of this type and of those inside it.
    pub(super) fn scalars(&self) -> impl Iterator<Item = Scalar> {
        self.leaves().into_iter().filter_map(Kind::prints_as)
    }

    /// Whether every well-formed value prints in every format, with no help from the catalog.
    pub(crate) fn always_prints(&self, settings: &OutputSettings) -> bool {
        let always_prints = |scalar: Scalar| {
            let lacks_offsets = scalar == Scalar::TimestampTz && settings.time_zone.is_disputed();
            scalar.has_input_function() && !scalar.names_objects() && !lacks_offsets
        };
        self.leaves().into_iter().all(|leaf| leaf.prints_as().is_some_and(always_prints))
    }

    fn leaves(&self) -> Vec<&Kind> {
        // Composites may share a type many times over, so each is visited once.
        let (mut waiting, mut seen, mut leaves) = (vec![self], FxHashSet::default(), Vec::new());
        while let Some(next) = waiting.pop() {
            match &next.kind {
                _ if !seen.insert(std::ptr::from_ref(next)) => {}
                Kind::Array(inner) | Kind::Range(inner) | Kind::Multirange(inner) => {
                    waiting.push(inner);
                }
                Kind::Composite(fields) => waiting.extend(fields.iter().filter_map(|field| {
                    if let Field::Live(inner) = field { Some(&**inner) } else { None }
                })),
                leaf => leaves.push(leaf),
            }
        }
        leaves
    }
}

impl Kind {
    fn prints_as(&self) -> Option<Scalar> {
        match *self {
            Self::Scalar(scalar) | Self::Defined(Defined { prints_as: scalar, .. }) => Some(scalar),
            _ => None,
        }
    }
}
