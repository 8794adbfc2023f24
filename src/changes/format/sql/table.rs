//! The table that a script changes.

use std::sync::Arc;

use crate::changes::model::table::{FullName, Generation, Table};
use crate::changes::types::DataType;
use crate::pg::{Append, quote};

pub(super) struct SqlTable {
    /// The qualified name, as a script writes it.
    pub(super) label: Vec<u8>,
    /// Whether its rows are in other tables.
    is_partitioned: bool,
    pub(super) columns: Vec<SqlColumn>,
    /// An INSERT, as far as its values.
    pub(super) insert_into: Vec<u8>,
}

pub(super) struct SqlColumn {
    /// Where a decoded row has its value.
    pub(super) index: usize,
    pub(super) label: Vec<u8>,
    pub(super) data_type: Arc<DataType>,
    pub(super) is_domain: bool,
    pub(super) has_custom_collation: bool,
    /// Part of a key that finds one row.
    pub(super) is_key: bool,
    pub(super) generation: Generation,
}

impl SqlTable {
    /// A subscriber must have a plain column for a generated one that is published to it.
    pub(super) fn new(table: &Table, is_subscribers: bool) -> Self {
        let key = table.key.as_ref().filter(|key| key.is_unique_in_target);
        let columns = table.relation.shown_columns().map(|(index, column)| SqlColumn {
            index,
            label: identifier(&column.name).into_bytes(),
            data_type: Arc::clone(&column.data_type),
            is_domain: column.is_domain,
            has_custom_collation: column.has_custom_collation,
            is_key: key.is_some_and(|key| key.columns.contains(&column.number)),
            generation: match column.generation {
                Generation::Stored if is_subscribers => Generation::None,
                other => other,
            },
        });
        let (label, columns) = (qualified(table.name()).into_bytes(), columns.collect::<Vec<_>>());
        let stored = columns.iter().filter(|column| !column.generation.is_computed());
        let mut insert_into = [b"INSERT INTO ", &label[..], b" ("].concat();
        insert_into.separated(", ", stored, |out, column| out.extend_from_slice(&column.label));
        insert_into.push(b')');
        if columns.iter().any(|column| column.generation == Generation::IdentityAlways) {
            insert_into.text(" OVERRIDING SYSTEM VALUE");
        }
        Self { label, is_partitioned: table.target().is_partitioned, columns, insert_into }
    }

    /// Names it without the tables that inherit from it, whose changes are logged apart.
    pub(super) fn write_only(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.is_partitioned { b"" } else { b"ONLY " });
        out.extend_from_slice(&self.label);
    }
}

pub(crate) fn qualified(name: &FullName) -> String {
    format!("{}.{}", identifier(&name.schema), identifier(&name.name))
}

/// Escapes control characters, so that a statement stays on one line.
pub(crate) fn identifier(name: &str) -> String {
    let quoted = quote::identifier(name);
    if !name.contains(quote::is_display_control) {
        return quoted.into_owned();
    }
    let escape = |character| match character {
        '\\' => r"\\".to_owned(),
        _ if quote::is_display_control(character) => format!("\\{:04X}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("U&{}", quoted.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_starts_no_new_line() {
        assert_eq!(identifier("a\n\\! \"b"), r#"U&"a\000A\\! ""b""#);
    }
}
