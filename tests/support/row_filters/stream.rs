//! One form for what pgoutput sends and for what `walscan changes` gives: a line for each change.
//!
//! A line has the action, the table, and the values of the new row or, for a delete, of the old one.
//! It leaves out nulls, unchanged TOASTed values, and the columns with a `_` in their name, whose
//! types JSON may write in its own way.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, Read};

use serde_json::Value;

use crate::support::{Outcome, Server};

/// A pgoutput slot.
pub struct Subscriber<'a>(&'a Server);

impl<'a> Subscriber<'a> {
    /// Creates the slot in the server's current database.
    pub fn new(server: &'a Server) -> Self {
        server.sql("SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')");
        Self(server)
    }

    /// Skips what has committed so far.
    pub fn skip(&self) {
        self.0.sql(
            "SELECT pg_replication_slot_advance(current_database(), pg_current_wal_flush_lsn())",
        );
    }

    /// What the slot sends of these publications.
    pub fn rows(&self, publications: &str) -> String {
        let messages = self.0.column(&format!(
            "SELECT encode(data, 'hex') FROM pg_logical_slot_peek_binary_changes(current_database(),
             NULL, NULL, 'proto_version', '1', 'publication_names', '{publications}')"
        ));
        let mut relations = HashMap::new();
        let mut lines = String::new();
        for message in messages.iter().map(|message| hex::decode(message).unwrap()) {
            let mut body = Body(&message[1..]);
            match message[0] {
                b'B' => lines += "B\n",
                b'R' => drop(relations.insert(body.number(4), body.relation())),
                b'T' => lines += "T\n",
                action @ (b'I' | b'U' | b'D') => {
                    let (table, columns) = &relations[&body.number(4)];
                    let mut values = body.tuple(columns);
                    if !body.0.is_empty() {
                        values = body.tuple(columns);
                    }
                    lines += &line(&char::from(action).to_string(), table, values);
                }
                _ => {}
            }
        }
        lines
    }
}

/// The same lines from the output of `changes --format json`.
pub fn rows_of(outcome: &Outcome) -> String {
    let lines = outcome.stdout.lines().map(|json| {
        let change: Value = serde_json::from_str(&without_numerics(json)).unwrap();
        let action = change["action"].as_str().unwrap();
        let columns = match action {
            "B" | "T" => return format!("{action}\n"),
            "I" | "U" => &change["columns"],
            "D" => &change["identity"],
            _ => return String::new(),
        };
        let values = columns.as_array().unwrap().iter().filter_map(|column| {
            let value = Some(&column["value"]).filter(|value| !value.is_null())?;
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            Some((column["name"].as_str()?, value))
        });
        line(action, change["table"].as_str().unwrap(), values.collect())
    });
    lines.collect()
}

/// A `numeric` can be too large for the JSON parser.
fn without_numerics(json: &str) -> String {
    let mut pieces = json.split(r#""numeric","value":"#);
    let first = pieces.next().into_iter();
    let rest = pieces.map(|piece| &piece[piece.find('}').unwrap()..]);
    first.chain(rest).collect::<Vec<_>>().join(r#""numeric""#)
}

fn line(action: &str, table: &str, mut values: BTreeMap<&str, String>) -> String {
    values.retain(|name, _| !name.contains('_'));
    for long in values.values_mut().filter(|value| value.len() > 40) {
        *long = format!("{} bytes, CRC {:08x}", long.len(), crc32fast::hash(long.as_bytes()));
    }
    format!("{action} {table} {values:?}\n")
}

struct Body<'a>(&'a [u8]);

impl Body<'_> {
    fn number(&mut self, len: usize) -> u32 {
        self.0.split_off(..len).unwrap().iter().fold(0, |high, &low| high << 8 | u32::from(low))
    }

    fn string(&mut self) -> String {
        let mut bytes = Vec::new();
        self.0.read_until(0, &mut bytes).unwrap();
        bytes.pop();
        String::from_utf8(bytes).unwrap()
    }

    /// The table's name, and its columns' names.
    fn relation(&mut self) -> (String, Vec<String>) {
        let (_schema, name, _identity) = (self.string(), self.string(), self.number(1));
        let columns = (0..self.number(2)).map(|_| {
            let (_flags, name) = (self.number(1), self.string());
            let (_type, _modifier) = (self.number(4), self.number(4));
            name
        });
        (name, columns.collect())
    }

    fn tuple<'c>(&mut self, columns: &'c [String]) -> BTreeMap<&'c str, String> {
        let (_version, _count) = (self.number(1), self.number(2));
        let values = columns.iter().filter_map(|name| {
            (self.number(1) == u32::from(b't')).then_some(())?;
            let mut value = vec![0; self.number(4) as usize];
            self.0.read_exact(&mut value).unwrap();
            Some((name.as_str(), String::from_utf8(value).unwrap()))
        });
        values.collect()
    }
}
