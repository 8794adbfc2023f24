//! Compiles and evaluates any text as a filter, for [`crate::fuzz`].

use super::collation::FilterCollation;
use super::error::FilterRefusal;
use super::filter::{PublicationFilter, RowFilter};
use super::resolve::FilterCatalog;
use super::row::{Datum, FilterRow};
use super::text::Characters;
use crate::changes::model::operation::{ChangeKind, ChangeKinds};
use crate::pg::{Layout, Oid};

/// One function of each kind. Any OID stands for one of them, so that a changed digit finds another.
#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "int4eq", "text_lt", "bpchar_pattern_ge", "date_lt_timestamp", "int4pl", "int8mul", "int2div",
    "int4mod", "int8um", "float4div", "numeric_add", "numeric_mul", "numeric_mod", "date_mii",
    "date_mi", "int84", "timestamp_date", "interval_time", "text_name", "numeric", "time_scale",
    "bpchar", "textlike", "texticnlike", "like_escape", "text_starts_with", "textcat", "lower",
    "upper", "bpcharlen", "interval_scale", "md5_text",
];

struct AnyCatalog(&'static Layout);

impl FilterCatalog for AnyCatalog {
    fn layout(&self) -> &'static Layout {
        self.0
    }

    fn charset(&self) -> Result<Characters, FilterRefusal> {
        Ok(Characters::Utf8)
    }

    fn function(&self, Oid(oid): Oid) -> Option<(String, String)> {
        let symbol = SYMBOLS[oid as usize % SYMBOLS.len()];
        Some((symbol.to_owned(), symbol.to_owned()))
    }

    fn operator_name(&self, oid: Oid) -> String {
        oid.to_string()
    }

    fn collation(&self, _: Oid) -> Option<FilterCollation> {
        Some(FilterCollation::builtin(String::new(), b"C.UTF-8", self.0.major))
    }

    fn type_name(&self, oid: Oid) -> String {
        oid.to_string()
    }

    fn column(&self, number: i16) -> Result<usize, FilterRefusal> {
        Ok(usize::from(number.cast_unsigned()) % 4)
    }
}

/// Takes the filter's text, a zero byte, and the bytes that the columns' values start in.
pub(crate) fn evaluate(input: &[u8], layout: &'static Layout) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let (text, values) = (parts.next().map(Into::into), parts.next().unwrap_or_default());
    let source =
        PublicationFilter { publication: String::new(), operations: ChangeKinds::all(), text };
    let filter = RowFilter::new(&[source], &AnyCatalog(layout));
    if let Some(Ok(condition)) = filter.as_ref().and_then(|it| it.condition(ChangeKind::Insert)) {
        let datum = |index: usize| values.get(index * 8..).map_or(Datum::Null, Datum::Inline);
        let _ = condition.is_true(&FilterRow((0..4).map(datum).collect()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal_of(text: Option<&str>) -> Option<String> {
        let (text, operations) = (text.map(|text| text.as_bytes().into()), ChangeKinds::all());
        let source = PublicationFilter { publication: "p".to_owned(), operations, text };
        let filter = RowFilter::new(&[source], &AnyCatalog(Layout::for_major(18).unwrap()))?;
        filter.refusal().map(str::to_owned)
    }

    #[test]
    fn the_deepest_filter_that_is_accepted_fits_half_a_stack() {
        let nested = |depth| {
            let (open, close) =
                ("{BOOLEANTEST :booltesttype 0 :arg ".repeat(depth), "}".repeat(depth));
            format!("{open}{{VAR :varattno 0 :vartype 16}}{close}")
        };
        assert_eq!(refusal_of(Some(&nested(99))), None);
        let run =
            move || evaluate((nested(99) + "\0\x01").as_bytes(), Layout::for_major(18).unwrap());
        std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
        assert!(refusal_of(Some(&nested(100))).unwrap().contains("nested too deeply"));
    }

    #[test]
    fn a_filter_whose_text_is_not_known_is_refused() {
        assert!(refusal_of(None).unwrap().contains("publication p is not in the catalog"));
    }
}
