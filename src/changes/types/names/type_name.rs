//! A type's name, as `format_type` gives it.

use super::namer::Namer;
use crate::catalog::rows::Type;
use crate::changes::types::builtin;
use crate::changes::types::error::Unprintable;
use crate::pg::{Append, Oid};

impl Namer<'_> {
    /// The name in the database's encoding. Only a built-in type shows its `modifier`.
    ///
    /// Where the catalog is incomplete, a type that it lacks is taken not to hide this one.
    pub(crate) fn type_name(self, oid: Oid, modifier: Option<i32>) -> Option<Vec<u8>> {
        let mut name = Vec::new();
        self.print_type(oid, modifier, &mut name).ok().map(|()| name)
    }

    pub(super) fn print_type(
        self,
        oid: Oid,
        modifier: Option<i32>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unprintable> {
        let element = builtin::element_of(oid).or_else(|| {
            let row = (!builtin::contains(oid)).then(|| self.view.get::<Type>(oid))??;
            row.is_array().then_some(row.element)
        });
        let oid = element.unwrap_or(oid);
        match builtin::name(oid, modifier, self.layout) {
            Some(builtin::Spelling::Standard(name)) => out.text(&name),
            Some(builtin::Spelling::Catalog(name)) if self.searches_catalog_first() => {
                self.print_identifier(name.as_bytes(), out);
            }
            _ => {
                let row = self.view.get::<Type>(oid).ok_or(Unprintable::UnknownObject)?;
                self.print_name(row, self.is_visible(row, |_| true), out)?;
            }
        }
        out.text(if element.is_some() { "[]" } else { "" });
        Ok(())
    }
}
