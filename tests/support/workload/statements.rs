//! Single random statements, fitted to the schema that their session sees.

use fastrand::Rng;

use super::Workload;
use super::values::{self, Sample, TYPES, pick};
use crate::support::Session;

/// Few enough that updates, deletes and conflicts find rows.
const IDS: std::ops::Range<u8> = 0..60;

pub(super) struct Table {
    name: String,
    /// The quoted names and the type keys of the columns that a statement may assign, but `id`.
    columns: Vec<(String, String)>,
    /// The `GENERATED ALWAYS` identity column.
    identity: Option<String>,
}

impl Table {
    pub(super) fn any(session: &mut Session, rng: &mut Rng) -> Self {
        let rows = session.sql(&format!(
            "WITH tables AS (SELECT oid FROM pg_class
                             WHERE oid > 16383 AND relkind IN ('r', 'p') AND relpersistence <> 't')
             SELECT attrelid::regclass, quote_ident(attname), atttypid || '/' || atttypmod,
                    attidentity::text || attgenerated::text
             FROM pg_attribute
             WHERE attrelid = (SELECT oid FROM tables ORDER BY oid
                               LIMIT 1 OFFSET {} % (SELECT count(*) FROM tables))
               AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            rng.u16(..)
        ));
        let mut table = Self { name: String::new(), columns: Vec::new(), identity: None };
        for row in rows {
            let row: Vec<String> = row.into_iter().flatten().collect();
            let [name, column, type_key, generation] = row.try_into().unwrap();
            table.name = name;
            match generation.as_str() {
                "a" => table.identity = Some(column),
                "" if column != "id" => table.columns.push((column, type_key)),
                _ => {}
            }
        }
        table
    }

    fn any_column(&self, rng: &mut Rng) -> &str {
        rng.choice(&self.columns).map_or("absent", |(name, _)| name)
    }
}

impl Workload<'_> {
    pub(super) fn row_change(&mut self, session: &mut Session) -> String {
        let table = Table::any(session, &mut self.rng);
        let (name, id) = (&table.name, self.rng.u8(IDS));
        let some = format!("id % 7 = {}", id % 7);
        let (columns, values): (Vec<_>, Vec<_>) = self.assignments(&table).into_iter().unzip();
        let list =
            |items: &[String]| items.iter().map(|item| format!(", {item}")).collect::<String>();
        let insert = format!(
            "INSERT INTO {name} (id{}) OVERRIDING SYSTEM VALUE SELECT n{} FROM",
            list(&columns),
            list(&values)
        );
        let set: Vec<_> = columns.iter().zip(&values).map(|(c, v)| format!("{c} = {v}")).collect();
        let same_id = "id = excluded.id".to_owned();
        match self.rng.u8(..20) {
            0..7 => format!("{insert} generate_series({id}, {id} + 3) n ON CONFLICT DO NOTHING"),
            7 => format!("{insert} unnest(ARRAY[{id}, {id}, {id}]) n ON CONFLICT DO NOTHING"),
            8 => {
                let set = set.first().unwrap_or(&same_id);
                format!("{insert} abs({id}) n ON CONFLICT (id) DO UPDATE SET {set}")
            }
            9 => self.copy(&table),
            10..15 if !set.is_empty() => {
                format!("UPDATE {name} SET {} WHERE {some}", set.join(", "))
            }
            10..17 => match &table.identity {
                Some(identity) if self.rng.bool() || identity == "id" => {
                    format!("UPDATE {name} SET {identity} = DEFAULT WHERE {some}")
                }
                _ => format!("UPDATE {name} SET id = (id + 31) % 200 WHERE {some}"),
            },
            17 => {
                // One of several duplicates, chosen by its values, since twins may store rows elsewhere.
                let last = format!("SELECT ctid FROM ONLY {name} t ORDER BY t::text DESC LIMIT 1");
                format!("DELETE FROM ONLY {name} WHERE ctid = ({last})")
            }
            _ => format!("DELETE FROM {name} WHERE id % 13 = {}", id % 13),
        }
    }

    /// Values for about half of the columns.
    fn assignments(&mut self, table: &Table) -> Vec<(String, String)> {
        let mut assignments = Vec::new();
        for (column, type_key) in &table.columns {
            match (self.rng.u8(..10), self.samples.get(type_key)) {
                (0, _) => assignments.push((column.clone(), "NULL".to_owned())),
                (1..6, Some(&(sample, is_array))) => {
                    assignments.push((column.clone(), self.value(sample, is_array)));
                }
                _ => {}
            }
        }
        assignments
    }

    fn value(&mut self, sample: &Sample, is_array: bool) -> String {
        if is_array { sample.any_array(&mut self.rng) } else { sample.any(&mut self.rng) }
    }

    /// COPY logs many rows in one record, after the TOAST chunks of them all.
    fn copy(&mut self, table: &Table) -> String {
        let first = self.rng.u16(200..30_000);
        let text = table.columns.iter().find(|(_, type_key)| type_key == "25/-1");
        let (column, value) = text.map_or_else(Default::default, |(column, _)| {
            let long =
                "(SELECT string_agg(md5(n || '.' || i), '') FROM generate_series(0, n % 3 * 60) i)";
            (format!(", {column}"), format!(", {long}"))
        });
        let file = self.server.dir().join("copy");
        let (name, file) = (&table.name, file.display());
        format!(
            "COPY (SELECT n{value} FROM generate_series({first}, {first} + 5) n) TO '{file}';
             COPY {name} (id{column}) FROM '{file}'"
        )
    }

    pub(super) fn truncate(&mut self, session: &mut Session) -> String {
        let options = pick(&["", "CASCADE", "RESTART IDENTITY CASCADE"], &mut self.rng);
        format!("TRUNCATE {} {options}", Table::any(session, &mut self.rng).name)
    }

    pub(super) fn message(&mut self) -> String {
        let content = values::text(&mut self.rng).replace('\'', "''");
        format!("SELECT pg_logical_emit_message({}, 'it''s', '{content}')", self.rng.bool())
    }

    fn any_type(&mut self) -> (String, String) {
        let usable: Vec<_> = TYPES.iter().filter(|t| t.since <= self.server.major()).collect();
        let (sample, is_array) = (pick(&usable, &mut self.rng), self.rng.u8(..4) == 0);
        (
            format!("{}{}", sample.name, if is_array { "[]" } else { "" }),
            self.value(sample, is_array),
        )
    }

    pub(super) fn add_column(&mut self, table: &Table) -> String {
        let (type_name, value) = self.any_type();
        let default = if self.rng.bool() { format!("DEFAULT {value}") } else { String::new() };
        format!("ALTER TABLE {} ADD {} {type_name} {default}", table.name, self.fresh_name("c"))
    }

    pub(super) fn schema_change(&mut self, session: &mut Session) -> String {
        let table = Table::any(session, &mut self.rng);
        let (name, column) = (&table.name, table.any_column(&mut self.rng));
        let fresh = self.fresh_name("n");
        let is_disposable = name.starts_with("extra_");
        match self.rng.u8(..20) {
            0..4 => self.add_column(&table),
            4..6 => format!("ALTER TABLE {name} DROP {column}"),
            6 => format!("ALTER TABLE {name} RENAME {column} TO \"{fresh} 'x'\""),
            7..9 => {
                let (type_name, value) = self.any_type();
                format!(
                    "ALTER TABLE {name} ALTER {column} DROP DEFAULT,
                     ALTER {column} TYPE {type_name} USING {value}"
                )
            }
            9 => format!("ALTER TABLE {name} ADD {fresh} float8 DEFAULT random()"),
            10 if is_disposable => format!("DROP TABLE {name}"),
            10 | 11 if !is_disposable => format!("ALTER TABLE {name} RENAME TO {fresh}"),
            11 => format!("ALTER TABLE {name} SET SCHEMA \"Odd \"\"schema\""),
            12 => {
                let identity = pick(&["DEFAULT", "FULL", "NOTHING"], &mut self.rng);
                format!("ALTER TABLE {name} REPLICA IDENTITY {}", self.identity.unwrap_or(identity))
            }
            13 => format!(
                "CREATE TABLE extra_{fresh} AS SELECT * FROM {name};
                 ALTER TABLE extra_{fresh} REPLICA IDENTITY {}",
                self.identity.unwrap_or("DEFAULT")
            ),
            14 => format!(
                "CREATE TABLE {fresh} (id int PRIMARY KEY, a text); INSERT INTO {fresh} VALUES (1, 'a');
                 ALTER TABLE {fresh} ADD b int DEFAULT 7, REPLICA IDENTITY FULL; UPDATE {fresh} SET a = 'b';
                 TRUNCATE {fresh}; INSERT INTO {fresh} VALUES (2); DROP TABLE {fresh}"
            ),
            15 => format!("ALTER TYPE mood ADD VALUE '{fresh}'"),
            16 => format!("ALTER TYPE pair RENAME ATTRIBUTE a TO {fresh}; ALTER TYPE pair RENAME ATTRIBUTE {fresh} TO a"),
            17 if self.server.major() >= 18 => {
                format!("ALTER TABLE {name} ADD {fresh} int GENERATED ALWAYS AS (id + 1) VIRTUAL")
            }
            18 => format!("GRANT SELECT ON {name} TO PUBLIC"),
            _ => format!("REINDEX TABLE {name}"),
        }
    }

    /// Statements that cannot be part of a transaction.
    pub(super) fn maintenance(&mut self, session: &mut Session) -> String {
        let name = Table::any(session, &mut self.rng).name;
        match self.rng.u8(..6) {
            0 | 1 => format!("VACUUM FULL {name}"),
            2 => "VACUUM pg_class, pg_attribute, pg_type".to_owned(),
            3 => format!("ANALYZE {name}"),
            _ => "CHECKPOINT".to_owned(),
        }
    }
}
