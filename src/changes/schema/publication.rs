//! What publications send of a table, as pgoutput's `get_rel_sync_entry` decides it.

use crate::catalog::rows::{
    Attribute, Class, Inherits, Letter, Publication, PublishedSchema, PublishedTable,
};
use crate::catalog::{MAX_PARTITION_DEPTH, View};
use crate::changes::model::operation::{ChangeKind, ChangeKinds};
use crate::changes::model::table::Published;
use crate::changes::row_filter::filter::PublicationFilter;

/// The part of a table's changes that is output.
pub(super) struct Chosen<'a> {
    /// Whose name the rows bear: the table's own, or that of a partitioned table above it.
    pub(super) target: &'a Class,
    pub(super) operations: ChangeKinds,
    /// In the order of their publications.
    pub(super) row_filters: Vec<PublicationFilter<'a>>,
    /// `None` for every column. Otherwise a column is sent if any one of these has it.
    columns: Option<Vec<ColumnList<'a>>>,
    /// Whether the catalog leaves it open that the table was not chosen at all.
    pub(super) is_doubtful: bool,
}

enum ColumnList<'a> {
    Listed(Vec<&'a Attribute>),
    Unlisted { with_generated: bool },
}

impl<'a> Chosen<'a> {
    pub(super) fn whole(class: &'a Class, is_doubtful: bool) -> Self {
        let (operations, row_filters) = (ChangeKinds::all(), Vec::new());
        Self { target: class, operations, row_filters, columns: None, is_doubtful }
    }

    pub(super) fn includes(&self, column: &Attribute) -> bool {
        self.columns.as_ref().is_none_or(|lists| lists.iter().any(|list| list.has(column)))
    }

    /// `None` if no publication chose the table. `attributes` are the table's own.
    pub(super) fn published_columns(&self, attributes: &[&Attribute]) -> Option<Published> {
        let lists = self.columns.as_ref()?;
        let column_list = lists.iter().find_map(|list| match list {
            ColumnList::Listed(listed) => Some(listed.iter().map(|column| column.number).collect()),
            ColumnList::Unlisted { .. } => None,
        });
        let mut live = attributes.iter().filter(|column| !column.is_dropped);
        let columns_conflict =
            live.any(|column| lists.iter().any(|list| list.has(column) != self.includes(column)));
        Some(Published { column_list, columns_conflict })
    }
}

impl ColumnList<'_> {
    /// A partition's columns have its parent's names, but not always its numbers.
    fn has(&self, column: &Attribute) -> bool {
        match self {
            Self::Listed(listed) => listed.iter().any(|other| other.name == column.name),
            Self::Unlisted { with_generated } => {
                column.generated == Letter::NONE
                    || (column.generated == Letter::STORED && *with_generated)
            }
        }
    }
}

/// `None` if none of the publications has the table.
pub(super) fn published<'a>(
    view: View<'a>,
    class: &'a Class,
    publications: impl Iterator<Item = &'a Publication>,
) -> Option<Chosen<'a>> {
    let parent = |child: &&Class| {
        let link = view.owned_by::<Inherits>(child.oid).next();
        view.get::<Class>(link.filter(|link| child.is_partition && !link.is_detaching)?.parent)
    };
    let lineage: Vec<_> =
        std::iter::successors(Some(class), parent).take(MAX_PARTITION_DEPTH).collect();
    // Each publication that has the table, and how many levels up is the table that it publishes it as.
    let members: Vec<_> = publications
        .filter(|publication| class.is_table() && (!class.is_partitioned() || publication.via_root))
        .filter_map(|publication| {
            let is_member = |table: &&Class| {
                has_whole(view, publication, table) || listing(view, publication, table).is_some()
            };
            let topmost = lineage.iter().rposition(is_member)?;
            Some((publication, if publication.via_root { topmost } else { 0 }))
        })
        .collect();
    let level = members.iter().map(|&(_, level)| level).max()?;
    let target = lineage[level];

    let (mut published, mut unfiltered) = (ChangeKinds::empty(), ChangeKinds::empty());
    let (mut columns, mut row_filters) = (Vec::new(), Vec::new());
    for (publication, own_level) in members {
        published |= operations(publication);
        if own_level == level {
            let listing = listing(view, publication, target);
            let listing = listing.filter(|_| !has_whole(view, publication, target));
            match listing.filter(|listing| listing.has_row_filter) {
                Some(listing) => row_filters.push(PublicationFilter {
                    publication: publication.name.to_string(),
                    operations: operations(publication),
                    text: listing.row_filter.as_ref().and_then(|stored| view.text(stored)),
                }),
                None => unfiltered |= operations(publication),
            }
            columns.push(column_list(view, publication, listing));
        }
    }
    // A partition's TRUNCATE would empty the whole of the table whose name it bore.
    let operations = if level == 0 { published } else { published - ChangeKinds::TRUNCATE };
    row_filters.iter_mut().for_each(|filter| filter.operations -= unfiltered);
    Some(Chosen { target, operations, row_filters, columns: Some(columns), is_doubtful: false })
}

/// Whether the publication has all tables, or all those of this one's schema.
fn has_whole(view: View<'_>, publication: &Publication, table: &Class) -> bool {
    let mut schemas = view.owned_by::<PublishedSchema>(table.namespace);
    publication.all_tables || schemas.any(|schema| schema.publication == publication.oid)
}

fn listing<'a>(
    view: View<'a>,
    publication: &Publication,
    table: &Class,
) -> Option<&'a PublishedTable> {
    view.owned_by::<PublishedTable>(table.oid)
        .find(|listing| listing.publication == publication.oid)
}

fn column_list<'a>(
    view: View<'a>,
    publication: &Publication,
    listing: Option<&PublishedTable>,
) -> ColumnList<'a> {
    match listing {
        Some(PublishedTable { relation, columns: Some(numbers), .. }) => {
            let attributes = view.owned_by::<Attribute>(*relation);
            ColumnList::Listed(
                attributes.filter(|column| numbers.contains(&column.number)).collect(),
            )
        }
        _ => ColumnList::Unlisted { with_generated: publication.generated_columns },
    }
}

fn operations(publication: &Publication) -> ChangeKinds {
    let Publication { inserts, updates, deletes, truncates, .. } = *publication;
    let chosen = ChangeKind::ALL.into_iter().zip([inserts, updates, deletes, truncates]);
    chosen.filter_map(|(operation, is_published)| is_published.then_some(operation)).collect()
}
