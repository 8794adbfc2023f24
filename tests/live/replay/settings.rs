//! Each setting that shapes values, through the relay, against the server's own stream.

use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use walscan::Lsn;

use super::gap::{create_slot, flushed, newest_major, wait_for_slots};
use crate::support::{
    CREATE_TYPES, Consumer, Install, Relay, Server, SqlError, TYPES, assert_same_text,
    for_oldest_and_newest, scratch_dir, stdout_of,
};

const PLUGIN: &str = "test_decoding";

/// Each is one consumer's settings, separated by `;`.
const SESSIONS: &[&str] = &[
    "TimeZone=America/New_York; extra_float_digits=3; search_path=",
    "TimeZone=europe/london; DateStyle=SQL, DMY; IntervalStyle=sql_standard; extra_float_digits=0",
    "TimeZone=Australia/Lord_Howe; DateStyle=Postgres, MDY; IntervalStyle=iso_8601",
    "TimeZone=Asia/Kolkata; DateStyle=German; IntervalStyle=postgres_verbose; bytea_output=escape",
    "TimeZone=-3.5; DateStyle=Postgres, DMY; extra_float_digits=-15; quote_all_identifiers=on",
    "TimeZone=+05:30; DateStyle=SQL, YMD; extra_float_digits=-4; search_path=public, pg_catalog",
    "TimeZone=INTERVAL '100:00:01'; DateStyle=ISO, DMY; search_path=\"Odd \"\"schema\", absent",
    "TimeZone=abcdefghijkl3x; DateStyle=SQL; extra_float_digits=-1; user=reader",
    "TimeZone=<+10>-10<+11>,M10.1.0,M4.1.0/3; DateStyle=German; search_path=closed, public; user=reader",
    "TimeZone=GMT+2; DateStyle=Postgres; search_path=closed, PUBLIC; extra_float_digits=-9",
];

const CREATE: &str = "
CREATE EXTENSION cube; CREATE ROLE reader LOGIN REPLICATION;
CREATE SCHEMA reader AUTHORIZATION reader; CREATE SCHEMA closed;
CREATE TABLE reader.named (); CREATE TABLE closed.named (); CREATE TABLE public.named ();
CREATE FUNCTION closed.pi(int) RETURNS int LANGUAGE sql AS 'SELECT 3';
CREATE TABLE others (time timestamptz, cube cube, class regclass, type regtype[], function regproc,
    signature regprocedure, role regrole, json json, text text, span interval);
";

const FILL: &str = "
INSERT INTO others (time)
SELECT generate_series(timestamptz '1800-01-01', '2500-01-01', '1000 days 01:00:00.5') UNION ALL
SELECT generate_series(day::timestamptz, day::timestamptz + '36 h', '30 min')
FROM unnest(ARRAY['2026-03-07 12:00', '2026-03-28 12:00', '2026-04-04', '2026-11-01', '12026-03-08']) day;
INSERT INTO others (span)
SELECT make_interval(months => months, days => days, secs => seconds)
FROM unnest('{0,1,-1,12,-14}'::int[]) months, unnest('{0,1,-1}'::int[]) days,
    unnest('{0,1,-1,0.5,-0.5,60,-3600,90061.25}'::float8[]) seconds;
INSERT INTO others (cube, class, type, function, signature, role)
SELECT '(0.123456789012345678, 1e23)', class, '{int4,public.int4,text[],json,mood,bpchar,\"\\\"char\\\"\"}',
    'pg_catalog.pi', 'closed.pi(int)', 'reader'
FROM unnest('{reader.named,closed.named,public.named,pg_class}'::regclass[]) class;
";

/// The transactions between two slots of `test_decoding`, and a relay for the later slot.
struct Stretch<'a> {
    server: &'a Server,
    relay: Relay,
    end: Lsn,
}

impl<'a> Stretch<'a> {
    fn new(server: &'a Server, tzdata: Option<&Path>, fill: impl FnOnce()) -> Self {
        let target = create_slot(server, "witness", PLUGIN);
        fill();
        let end = flushed(server);
        create_slot(server, "present", PLUGIN);
        let mut command = Relay::command(server).words(&format!("--slot present --lsn {target}"));
        if let Some(tzdata) = tzdata {
            command = command.env("TZDIR", tzdata.to_str().unwrap());
        }
        Self { server, relay: Relay::start(command.arg(server.data_dir())), end }
    }

    fn read(&self, socket: &Path, slot: &str, settings: &str) -> Result<String, SqlError> {
        wait_for_slots(self.server);
        let settings = settings.split("; ").map(|setting| setting.split_once('=').unwrap());
        let parameters: Vec<_> = [("database", "postgres")].into_iter().chain(settings).collect();
        let mut consumer = Consumer::connect_with(socket, &parameters)?;
        consumer.start(slot, Lsn(0), "\"include-timestamp\" 'on', \"skip-empty-xacts\" 'on'")?;
        let messages = consumer.read_until(self.end)?;
        consumer.stop()?;
        Ok(messages.iter().map(|message| String::from_utf8_lossy(&message.data) + "\n").collect())
    }

    fn replayed(&self, settings: &str) -> Result<String, SqlError> {
        self.read(&self.relay.socket(), "present", settings)
    }

    /// Returns the stream.
    #[track_caller]
    fn assert_same(&self, settings: &str) -> String {
        let expected = self.read(&self.server.socket(), "witness", settings).unwrap();
        assert!(expected.contains("INSERT"));
        let found = self.replayed(settings).unwrap_or_else(|error| panic!("{settings}: {error}"));
        assert_same_text(&found, &expected);
        expected
    }
}

#[test]
fn values_follow_the_consumers_settings() {
    let shaped = ["real", "double", "bytea", "date", "time", "interval", "tstz", "point", "circle"];
    for_oldest_and_newest(|major| {
        let (server, rng) = (Server::started(major), &mut Rng::with_seed(major.into()));
        server.each(&[CREATE_TYPES, CREATE]);
        let stretch = Stretch::new(&server, None, || {
            server.sql(FILL);
            let usable = TYPES.iter().enumerate().filter(|(_, sample)| sample.since <= major);
            for (index, sample) in usable {
                let is_shaped = shaped.iter().any(|start| sample.name.starts_with(start));
                let mut values = sample.all(if is_shaped { 100 } else { 0 }, rng);
                // Older servers overflow as they negate this, and print two signs.
                values.retain(|value| major >= 15 || !value.contains("-2147483648 days"));
                let values = values.join("), (");
                server.sql(&format!("CREATE TABLE t{index} AS VALUES ({values})"));
            }
        });
        for settings in SESSIONS {
            stretch.assert_same(settings);
        }
    });
}

#[test]
fn ddl_on_other_objects_changes_how_a_table_is_decoded() {
    const SCHEMA: &str = "
        CREATE SCHEMA first; CREATE SCHEMA types;
        CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE types.kind AS ENUM ('a');
        CREATE TABLE part (a int); CREATE DOMAIN parts AS part[];
        CREATE TABLE inner_part (b int); CREATE TYPE nest AS (it inner_part);
        CREATE TABLE other (a int);
        CREATE TABLE t (m mood, k types.kind[], p parts, n nest, i int)";
    const STATEMENTS: &[&str] = &[
        "GRANT SELECT ON other, t TO PUBLIC",
        "CREATE TABLE first.mood ()",
        "CREATE VIEW first.int4 AS SELECT 1",
        "DROP TABLE first.mood",
        "ALTER TABLE other RENAME TO kind",
        "ALTER TYPE public.mood ADD VALUE 'cross'",
        "ALTER TYPE public.mood RENAME VALUE 'calm' TO 'quiet'",
        "ALTER TABLE part ADD c text",
        "ALTER TABLE inner_part ADD c text",
        "ALTER TABLE part DROP c",
        "ALTER TYPE nest RENAME TO den",
        "ALTER SCHEMA types RENAME TO kinds",
    ];
    const INSERT: &str = "INSERT INTO t VALUES (enum_last(NULL::public.mood), '{a}',
        ARRAY[json_populate_record(NULL::part, '{}')], ROW(json_populate_record(NULL::inner_part, '{}')), 1)";
    for_oldest_and_newest(|major| {
        let server = Server::started(major);
        server.sql(SCHEMA);
        let stretch = Stretch::new(&server, None, || {
            server.sql(INSERT);
            STATEMENTS.iter().for_each(|statement| server.each(&[statement, INSERT]));
        });
        let stream = stretch.assert_same("search_path=first, public, types, pg_catalog");
        assert!(stream.contains("m[public.mood]") && stream.contains("k[kinds.kind[]]"));
    });
}

#[test]
fn money_follows_any_locale() {
    let locales =
        [("de_DE", "1.234,56 €"), ("ja_JP", "￥123,456"), ("en_HK", "(HK$"), ("ar_KW", "123.456")];
    let folder = scratch_dir();
    for (name, _) in locales {
        let mut localedef = Command::new("localedef");
        localedef.args(["--charmap=UTF-8", "--inputfile", name]);
        stdout_of(localedef.arg(folder.path().join(format!("{name}.UTF-8"))));
    }
    Install::hand_over(folder.path());
    let mut server = Server::of(Install::of(newest_major()).with_locales(folder.path()), &[]);
    server.start();
    let stretch = Stretch::new(&server, None, || {
        server.sql(
            "CREATE TABLE t AS SELECT amount, ARRAY[amount] AS nested FROM unnest(
                 '{0,0.01,-0.01,1,1234.56,-1234567.89,92233720368547758.07,-92233720368547758.08}'::money[]
             ) amount",
        );
    });
    for (name, typical) in locales {
        let stream = stretch.assert_same(&format!("lc_monetary={name}.UTF-8"));
        assert!(stream.contains(typical), "{stream}");
    }
}

#[test]
fn a_time_zone_that_cannot_be_reproduced_is_refused_by_name() {
    // Berlin stands in for an outdated Paris. The two have agreed since 1980.
    let tzdata = scratch_dir();
    fs::create_dir(tzdata.path().join("Europe")).unwrap();
    fs::copy("/usr/share/zoneinfo/Europe/Berlin", tzdata.path().join("Europe/Paris")).unwrap();
    let server = Server::started(newest_major());
    server.sql("CREATE TABLE t (time timestamptz)");
    let insert = |time| server.sql(&format!("INSERT INTO t VALUES ('{time}')"));

    let stretch = Stretch::new(&server, Some(tzdata.path()), || drop(insert("2020-07-01")));
    stretch.assert_same("TimeZone=Europe/Paris");
    let refusal = stretch.replayed("TimeZone=Asia/Tokyo").unwrap_err();
    assert!(refusal.0.contains("TimeZone = 'Asia/Tokyo'"), "{refusal}");
    drop(stretch);
    wait_for_slots(&server);
    server.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");

    let stretch = Stretch::new(&server, Some(tzdata.path()), || drop(insert("1978-07-01")));
    let refusal = stretch.replayed("TimeZone=Europe/Paris").unwrap_err();
    assert!(refusal.0.contains("update tzdata"), "{refusal}");
}
