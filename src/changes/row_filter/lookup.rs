//! What a filter needs of the catalog, as one moment sees it.

use super::collation::FilterCollation;
use super::error::FilterRefusal;
use super::filter::{PublicationFilter, RowFilter};
use super::resolve::FilterCatalog;
use super::text::Characters;
use crate::catalog::View;
use crate::catalog::rows::{self, Database, Function, Locale, Name, Operator, Type};
use crate::changes::model::table::{Generation, Table};
use crate::pg::{Layout, Oid, quote};

const DEFAULT_COLLATION: Oid = Oid(100);

pub(crate) struct HistoricCatalog<'a> {
    pub(crate) view: View<'a>,
    pub(crate) layout: &'static Layout,
    pub(crate) table: &'a Table,
}

impl HistoricCatalog<'_> {
    /// `None` if no operation is filtered.
    pub(crate) fn row_filter(&self, sources: &[PublicationFilter<'_>]) -> Option<RowFilter> {
        RowFilter::new(sources, self)
    }

    fn in_locale(&self, name: &str, locale: &Locale) -> FilterCollation {
        let [collate, ctype, own] = [&locale.collate, &locale.ctype, &locale.name]
            .map(|name| name.as_ref().map_or(&b"?"[..], Name::bytes));
        let label = |provider: &str, locale: &[u8]| {
            format!("{name} ({provider} {})", locale.escape_ascii())
        };
        match locale.provider.0 {
            b'c' => FilterCollation::libc(label("libc", collate), collate, ctype),
            b'b' => FilterCollation::builtin(label("builtin", own), own, self.layout.major),
            _ => FilterCollation::icu(label("ICU", own)),
        }
    }
}

impl FilterCatalog for HistoricCatalog<'_> {
    fn layout(&self) -> &'static Layout {
        self.layout
    }

    fn charset(&self) -> Result<Characters, FilterRefusal> {
        let oid = self.table.database;
        let database =
            self.view.get::<Database>(oid).ok_or(FilterRefusal::Lacks { what: "database", oid })?;
        Characters::from_code(database.encoding).ok_or_else(|| {
            FilterRefusal::Construct("characters in the encoding MULE_INTERNAL".into())
        })
    }

    fn function(&self, oid: Oid) -> Option<(String, String)> {
        let function = self.view.get::<Function>(oid)?;
        let symbol = function.details.as_ref()?.symbol.as_ref();
        let symbol = symbol.filter(|_| function.language == Oid::INTERNAL_LANGUAGE);
        Some((plain(&function.name), symbol.map(plain).unwrap_or_default()))
    }

    fn operator_name(&self, oid: Oid) -> String {
        self.view.get::<Operator>(oid).map_or_else(|| oid.to_string(), |row| plain(&row.name))
    }

    fn collation(&self, oid: Oid) -> Option<FilterCollation> {
        if oid == DEFAULT_COLLATION {
            let locale = self.view.get::<Database>(self.table.database)?.locale.as_ref()?;
            return Some(self.in_locale("of the database", locale));
        }
        let row = self.view.get::<rows::Collation>(oid)?;
        Some(self.in_locale(&row.name.to_string(), &row.locale))
    }

    fn type_name(&self, oid: Oid) -> String {
        self.view.get::<Type>(oid).map_or_else(|| oid.to_string(), |row| plain(&row.name))
    }

    /// A partition's columns have its parent's names, but not always its numbers.
    fn column(&self, number: i16) -> Result<usize, FilterRefusal> {
        let wanted = self.table.target().columns.iter().find(|column| column.number == number);
        let wanted = wanted.ok_or(FilterRefusal::Unreadable)?;
        // The server stores such a column's expression in its place. Tuples hold only a null.
        if wanted.generation == Generation::Virtual {
            let name = quote::identifier(&wanted.name);
            return Err(FilterRefusal::Construct(format!("the virtual generated column {name}")));
        }
        let mut columns = self.table.relation.columns.iter();
        columns.position(|column| column.name == wanted.name).ok_or(FilterRefusal::Unreadable)
    }
}

/// The name of something built in, without quotes.
fn plain(name: &Name) -> String {
    name.bytes().escape_ascii().to_string()
}
