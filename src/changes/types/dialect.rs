//! What a value's text depends on besides its type.

use super::error::Unprintable;
use super::names::{NameIndex, Namer};
use super::settings::OutputSettings;
use crate::catalog::Moment;
use crate::pg::{Layout, Oid};

#[derive(Clone, Copy)]
pub(crate) struct Dialect<'a> {
    pub(crate) layout: &'static Layout,
    pub(crate) settings: &'a OutputSettings,
    /// Whether a server will read the text back. The output functions of `xml`, `jsonpath`, `seg`
    /// and `issn` lose part of some values, so these then get a text that keeps all of it.
    pub(crate) is_input: bool,
    /// Where `reg*` values and `aclitem` find their names.
    pub(crate) scope: Option<Scope<'a>>,
}

/// One database's catalog at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) names: &'a NameIndex<'a>,
    pub(crate) database: Oid,
    pub(crate) at: Moment,
}

impl<'a> Dialect<'a> {
    pub(super) fn namer(&self) -> Result<Namer<'a>, Unprintable> {
        let Scope { names, database, at } = self.scope.ok_or(Unprintable::UnknownObject)?;
        Ok(Namer::new(names, database, at, self.layout, self.settings))
    }
}
