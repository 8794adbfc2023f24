//! Values of the rarer built-in types and of extensions' types, and tables that hold them in
//! every way that a value can be stored.

mod builtin;
mod contrib;
mod random;
mod spatial;

use fastrand::Rng;

use super::{Sample, Server};

/// A type that walscan cannot print, since its output function is for another length. It takes
/// whole numbers in quotes, such as `'1'`.
pub const CREATE_OPAQUE_TYPE: &str = "
CREATE TYPE opaque;
CREATE FUNCTION opaque_in(cstring) RETURNS opaque LANGUAGE internal IMMUTABLE STRICT AS 'int8in';
CREATE FUNCTION opaque_out(opaque) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
CREATE TYPE opaque (input = opaque_in, output = opaque_out, like = int8);
";

/// Objects whose names need quoting, qualifying or telling apart, for the `reg*` types.
const CREATE_OBJECTS: &str = r#"
CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION cube;
CREATE EXTENSION seg; CREATE EXTENSION isn; CREATE EXTENSION lo;
CREATE SCHEMA "Add ons"; CREATE EXTENSION intarray SCHEMA "Add ons";
CREATE ROLE "Mixed_1"; CREATE ROLE "it's ""é"""; CREATE ROLE "user";
CREATE TABLE "select" (); CREATE TABLE public.pg_class (); CREATE TABLE "Add ons".plain ();
CREATE TYPE public.text AS ENUM (); CREATE DOMAIN "Add ons"."Count" AS int;
CREATE FUNCTION single() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION public.pi() RETURNS int LANGUAGE sql AS 'SELECT 3';
CREATE FUNCTION "Add ons"."Odd f"("Add ons"."Count"[], varchar, public.text, OUT int)
    LANGUAGE sql AS 'SELECT 1';
CREATE OPERATOR === (leftarg = int, rightarg = int, function = int4eq);
CREATE OPERATOR "Add ons".!!! (rightarg = int, function = int4um);
CREATE OPERATOR public.|/ (rightarg = float8, function = dsqrt);
CREATE COLLATION own FROM "C"; CREATE COLLATION public."POSIX" FROM "C";
CREATE TEXT SEARCH CONFIGURATION public.english (COPY = simple);
CREATE TEXT SEARCH CONFIGURATION "Own" (COPY = simple);
CREATE TEXT SEARCH DICTIONARY "Add ons".words (TEMPLATE = simple);
CREATE TYPE span;
CREATE FUNCTION span_in(cstring) RETURNS span LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
CREATE FUNCTION span_out(span) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
CREATE TYPE span (input = span_in, output = span_out, like = int4, delimiter = '-');
CREATE TYPE "Add ons".vector;
CREATE FUNCTION "Add ons".vector_in(cstring) RETURNS "Add ons".vector
    LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION "Add ons".vector_out("Add ons".vector) RETURNS cstring
    LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE "Add ons".vector
    (input = "Add ons".vector_in, output = "Add ons".vector_out, like = pg_catalog.text);
"#;

/// `byteasend` only copies, so these give a geometry's stored bytes and take them back.
const CREATE_SPATIAL: &str = "
CREATE EXTENSION vector; CREATE EXTENSION postgis;
CREATE FUNCTION stored(geometry) RETURNS bytea LANGUAGE internal STRICT AS 'byteasend';
CREATE FUNCTION stored(geography) RETURNS bytea LANGUAGE internal STRICT AS 'byteasend';
CREATE FUNCTION geometry_stored_as(bytea) RETURNS geometry LANGUAGE internal STRICT AS 'byteasend';
CREATE FUNCTION geography_stored_as(bytea) RETURNS geography LANGUAGE internal STRICT AS 'byteasend';
";

/// The types that one server has. Number N is kept in the table `tN`.
pub struct TypeTables<'a> {
    server: &'a Server,
    /// In the tables' order.
    pub samples: Vec<&'static Sample>,
    has_spatial: bool,
}

impl<'a> TypeTables<'a> {
    /// Creates the extensions and the tables. From 16 on, the server must have pgvector and PostGIS.
    pub fn create(server: &'a Server) -> Self {
        let has_spatial = server.major() >= super::Install::FIRST_WITH_EXTENSIONS;
        server.sql(CREATE_OBJECTS);
        if has_spatial {
            server.sql(CREATE_SPATIAL);
        }
        let spatial = spatial::TYPES.iter().filter(|_| has_spatial);
        let all = builtin::TYPES.iter().chain(contrib::TYPES).chain(spatial);
        let samples: Vec<_> = all.filter(|sample| sample.since <= server.major()).collect();
        for (index, sample) in samples.iter().enumerate() {
            server.sql(&format!(
                "CREATE DOMAIN domain{index} AS {0};
                 CREATE TYPE wrapped{index} AS (pad \"char\", one domain{index}, many {0}[]);
                 CREATE TABLE t{index} (pad bool, one {0}, many {0}[], wrapped wrapped{index});
                 ALTER TABLE t{index} REPLICA IDENTITY FULL",
                sample.name
            ));
        }
        let tables = Self { server, samples, has_spatial };
        for (index, (name, _)) in tables.large_values().enumerate() {
            server.sql(&format!(
                "CREATE TABLE large{index} (inline {name}, plain {name}, packed {name});
                 ALTER TABLE large{index} ALTER inline SET STORAGE main,
                     ALTER plain SET STORAGE external, ALTER packed SET STORAGE extended,
                     REPLICA IDENTITY FULL"
            ));
        }
        tables
    }

    /// A type, and an expression for a value of it that repeats `$n` times.
    fn large_values(&self) -> impl Iterator<Item = &'static (&'static str, &'static str)> {
        contrib::LARGE.iter().chain(spatial::LARGE.iter().filter(|_| self.has_spatial))
    }

    /// Inserts every edge case and `count` random values of each type, alone and nested.
    pub fn fill(&self, count: usize, rng: &mut Rng) {
        for (index, sample) in self.samples.iter().enumerate() {
            let arrays: Vec<_> = (0..count.div_ceil(5)).map(|_| sample.any_array(rng)).collect();
            self.server.sql(&format!(
                "INSERT INTO t{index} (pad, one) VALUES (true, {});
                 INSERT INTO t{index} (many) VALUES ({});
                 UPDATE t{index} SET wrapped = ROW('x', one, many)
                 WHERE ctid IN (SELECT ctid FROM t{index} ORDER BY ctid DESC LIMIT {})",
                sample.all(count, rng).join("), (true, "),
                arrays.join("), ("),
                arrays.len() * 2
            ));
        }
    }

    /// Inserts values that are compressed in the row, TOASTed as they are, and both.
    pub fn fill_large(&self) {
        for (index, (name, value)) in self.large_values().enumerate() {
            let [small, large] = ["1100", "4000"].map(|repeats| value.replace("$n", repeats));
            // A server that lacks a method uses pglz again.
            for method in ["pglz", "lz4"] {
                self.server.sql(&format!(
                    "SELECT set_config(name, '{method}', true) FROM pg_settings
                     WHERE name = 'default_toast_compression' AND '{method}' = ANY (enumvals);
                     INSERT INTO large{index} (inline) VALUES (({large})::{name});
                     INSERT INTO large{index} (plain) VALUES (({small})::{name});
                     INSERT INTO large{index} (packed) VALUES (({large})::{name})"
                ));
            }
            let how_stored = self.server.value(&format!(
                "SELECT (max(pg_column_size(inline)) < 2 * max(pg_column_size(plain)),
                         max(pg_relation_size(reltoastrelid)) > 0)
                 FROM large{index}, pg_catalog.pg_class WHERE oid = 'large{index}'::regclass"
            ));
            assert_eq!(how_stored, "(t,t)", "{name} is compressed and TOASTed");
        }
    }

    /// Copies every geometry and geography as PostGIS 2 would have stored it, and as a solid,
    /// for which version 2 needs more flags. The server reads both.
    pub fn fill_other_postgis_versions(&self) {
        for (index, sample) in self.samples.iter().enumerate() {
            let name @ ("geometry" | "geography") = sample.name else { continue };
            self.server.sql(&format!(
                r"INSERT INTO t{index} (one)
                  SELECT {name}_stored_as(other) FROM t{index}, stored(one) bytes,
                      get_byte(bytes, 3) flags, unnest(ARRAY[
                          set_byte(bytes, 3, flags & 15),
                          set_byte(bytes, 3, flags & 15 | 48),
                          overlay(set_byte(bytes, 3, flags | 16) PLACING '\x0100000000000000' FROM 5 FOR 0)
                      ]) other
                  WHERE flags >> 4 = 4 AND wrapped IS NULL"
            ));
        }
    }
}
