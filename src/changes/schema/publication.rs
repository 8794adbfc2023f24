//! What publications send of a table, as pgoutput's `get_rel_sync_entry` decides it.

use crate::catalog::row::{
    Attribute, Class, Inherits, Publication, PublishedSchema, PublishedTable,
};
use crate::catalog::{MAX_PARTITION_DEPTH, View};
use crate::changes::filter::{Operation, Operations};

/// The part of a table's changes that is output.
pub(super) struct Offer<'a> {
    /// Whose name the rows bear: the table's own, or that of a partitioned table above it.
    pub(super) named_as: &'a Class,
    pub(super) operations: Operations,
    /// Those of `operations` that a row filter would thin out.
    pub(super) filtered: Operations,
    /// `None` for every column. Otherwise a column is sent if any one of these has it.
    columns: Option<Vec<ColumnList<'a>>>,
    /// Whether the catalog leaves it open that the table was not chosen at all.
    pub(super) is_doubtful: bool,
}

enum ColumnList<'a> {
    Listed(Vec<&'a Attribute>),
    Unlisted { with_generated: bool },
}

impl<'a> Offer<'a> {
    pub(super) fn whole(class: &'a Class, is_doubtful: bool) -> Self {
        let (operations, filtered) = (Operation::ALL.into_iter().collect(), Operations::default());
        Self { named_as: class, operations, filtered, columns: None, is_doubtful }
    }

    pub(super) fn is_from_a_publication(&self) -> bool {
        self.columns.is_some()
    }

    /// A partition's columns have its parent's names, but not always its numbers.
    pub(super) fn includes(&self, column: &Attribute) -> bool {
        let has_column = |list: &ColumnList<'_>| match list {
            ColumnList::Listed(listed) => listed.iter().any(|other| other.name == column.name),
            ColumnList::Unlisted { with_generated } => {
                column.generated.0 == 0 || (column.generated.0 == b's' && *with_generated)
            }
        };
        self.columns.as_ref().is_none_or(|lists| lists.iter().any(has_column))
    }
}

pub(super) fn offer<'a>(
    view: View<'a>,
    class: &'a Class,
    publications: impl Iterator<Item = &'a Publication>,
) -> Option<Offer<'a>> {
    let parent = |child: &&Class| {
        let link = view.owned_by::<Inherits>(child.oid).next();
        view.get::<Class>(link.filter(|link| child.is_partition && !link.is_detaching)?.parent)
    };
    let lineage: Vec<_> =
        std::iter::successors(Some(class), parent).take(MAX_PARTITION_DEPTH).collect();
    // Each publication that has the table, and how far up the lineage it takes the name from.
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
    let named_as = lineage[level];

    let (mut published, mut unfiltered, mut filtered) = <[Operations; 3]>::default().into();
    let mut columns = Vec::new();
    for (publication, own_level) in members {
        published = published | operations(publication);
        if own_level == level {
            let listing = listing(view, publication, named_as);
            let listing = listing.filter(|_| !has_whole(view, publication, named_as));
            let has_filter = listing.is_some_and(|listing| listing.has_row_filter);
            let set = if has_filter { &mut filtered } else { &mut unfiltered };
            *set = *set | operations(publication);
            columns.push(column_list(view, publication, listing));
        }
    }
    // A partition's TRUNCATE would empty the whole of the table whose name it bore.
    let operations = if level == 0 { published } else { published - Operation::Truncate.into() };
    let filtered = filtered - unfiltered - Operation::Truncate.into();
    Some(Offer { named_as, operations, filtered, columns: Some(columns), is_doubtful: false })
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

fn operations(publication: &Publication) -> Operations {
    let Publication { inserts, updates, deletes, truncates, .. } = *publication;
    let chosen = Operation::ALL.into_iter().zip([inserts, updates, deletes, truncates]);
    chosen.filter_map(|(operation, is_published)| is_published.then_some(operation)).collect()
}
