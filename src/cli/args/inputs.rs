//! The user's own inputs, for the commands that walscan prints.

use super::source::SourceArgs;
use super::tables::CatalogArgs;
use crate::rewind::GivenInputs;
use crate::source::Archive;

pub(in crate::cli) fn given_inputs<'a>(
    source: &'a SourceArgs,
    catalog: &'a CatalogArgs,
    archive: &'a Archive,
) -> GivenInputs<'a> {
    GivenInputs {
        paths: &source.paths,
        restore: archive.restore(),
        catalog: catalog.as_option(),
        timeline: source.timeline,
    }
}
