//! Row filters, against what a pgoutput slot sends.

use std::fs;

use walscan::Lsn;

use super::{apply, changes, contents, copy_database};
use crate::support::row_filters::{CHOICES, Subscriber, publish_random, rows_of, run_cases};
use crate::support::{
    Outcome, Server, assert_same_text, copy_tree, for_each_major, majors, seeds, walscan,
};

fn for_each_major_with_filters(test: impl Fn(Server) + Sync) {
    for_each_major(|major| {
        if major >= 15 {
            test(Server::started(major));
        }
    });
}

fn use_new_database(server: &mut Server, name: &str, options: &str) {
    server.sql(&format!("CREATE DATABASE {name} TEMPLATE template0 STRATEGY file_copy {options}"));
    server.use_database(name);
}

fn published(server: &Server, start: Lsn, publications: &str) -> Outcome {
    changes(server, start, "--format json --database")
        .arg(server.value("SELECT current_database()"))
        .arg("--publication")
        .arg(publications)
        .run()
}

#[test]
fn each_rule_of_pgoutput_holds() {
    for_each_major_with_filters(|server| {
        let (subscriber, start) = (Subscriber::new(&server), server.lsn());
        run_cases(&server);
        for choice in CHOICES {
            let found = rows_of(&published(&server, start, choice).exits(0));
            assert_eq!(found, subscriber.rows(choice), "{choice}");
        }
    });
}

#[test]
fn a_catalog_file_has_all_that_a_filter_needs() {
    let server = Server::started(17);
    let long_list =
        "(SELECT string_agg(quote_literal(md5(n::text)), ', ') FROM generate_series(1, 200) n)";
    server.sql(&format!(
        "CREATE TABLE t (id int, name text);
         DO $$ BEGIN EXECUTE format('CREATE PUBLICATION p FOR TABLE t WHERE (name IN (%s) OR lower(name) < ''b'')', {long_list}); END $$"
    ));
    let (subscriber, start) = (Subscriber::new(&server), server.lsn());
    let [by_sql, exported, query] =
        ["sql", "exported", "query"].map(|name| server.dir().join(name));
    fs::write(&query, walscan("catalog sql").run().exits(0).stdout).unwrap();
    fs::write(&by_sql, server.run("psql", &["-XAtqf", query.to_str().unwrap()])).unwrap();
    walscan("catalog export --output").arg(&exported).arg(server.data_dir()).run().exits(0);
    server.sql("INSERT INTO t VALUES (1, 'A'), (2, 'Z'), (3, md5('1'))");
    let wal = server.dir().join("wal");
    copy_tree(&server.wal_dir(), &wal);
    for catalog in [by_sql, exported] {
        let words = format!("changes --format json --publication p --start {start} --catalog");
        let found = walscan(&words).arg(catalog).arg(&wal).run().exits(0);
        assert_eq!(rows_of(&found), subscriber.rows("p"));
    }
}

#[test]
fn random_filters_choose_the_rows_that_pgoutput_sends() {
    for_each_major_with_filters(|mut server| {
        for seed in seeds(1) {
            let seed = seed * 100 + u64::from(server.major());
            use_new_database(&mut server, &format!("seed_{seed}"), "");
            let (subscriber, start) = (Subscriber::new(&server), server.lsn());
            let filters = publish_random(&server, seed, 200, 16);
            let filter_of = |line: &str| {
                let number: usize = line.split(' ').nth(1)?[1..].parse().ok()?;
                Some(&filters[number])
            };
            let found = rows_of(&published(&server, start, "random").exits(0));
            let expected = subscriber.rows("random");
            for (found, expected) in found.lines().zip(expected.lines()) {
                let filters = [found, expected].map(filter_of);
                assert_eq!(found, expected, "seed {seed}: {filters:#?}");
            }
            assert_same_text(&found, &expected);

            let raising = rows_of(&published(&server, start, "raising").exits(3));
            let guessed = raising.lines().find(|line| *line != "B");
            assert_eq!(guessed, None, "seed {seed}: {:#?}", guessed.and_then(filter_of));
            server.sql("SELECT pg_drop_replication_slot(current_database())");
        }
    });
}

#[test]
fn a_script_leaves_the_rows_that_pass_the_filter() {
    let server = Server::started(17);
    server.sql("CREATE TABLE t (id int PRIMARY KEY, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL");
    copy_database(&server, "replica");
    server.sql(
        "CREATE PUBLICATION p FOR TABLE t WHERE (id > 0); ALTER TABLE t REPLICA IDENTITY FULL",
    );
    let start = server.lsn();
    server.each(&[
        "INSERT INTO t SELECT id, repeat(id::text, 3000) FROM unnest('{-5,-2,1,3,4}'::int[]) id",
        "UPDATE t SET id = -id WHERE id <> 3",
        "DELETE FROM t WHERE id = 5",
    ]);
    let script = |words| changes(&server, start, words).words("--database postgres").run();
    apply(&server, "replica", &script("--publication p").exits(0));
    let updated = script("--publication p --operation update --format json").exits(0);
    let deleted = script("--publication p --operation delete --format json").exits(0);
    assert_eq!([updated, deleted].map(|it| rows_of(&it).matches(" t ").count()), [0, 3]);
    let undo = script("--publication p --format undo --operation update").exits(0);
    assert_eq!(undo.stdout.matches("\nUPDATE ").count(), 4, "{undo}");

    // With only the key logged, the body of a row that comes into the filter is not in the WAL.
    server.sql("ALTER TABLE t REPLICA IDENTITY DEFAULT; DELETE FROM t WHERE id = -1");
    let later = server.lsn();
    server.each(&["UPDATE t SET id = 4 WHERE id = -4"]);
    let outcome = changes(&server, later, "--publication p").run().exits(3);
    assert!(!outcome.stdout.lines().any(|line| line.starts_with("INSERT")), "{outcome}");

    server.sql("DELETE FROM t WHERE id = 4");
    assert_same_text(&contents(&server, "replica"), &contents(&server, "postgres"));
}

#[test]
fn what_cannot_be_evaluated_is_named_before_any_output() {
    // The older majors may be built without ICU.
    let mut server = Server::started(majors().into_iter().fold(17, u8::max));
    use_new_database(&mut server, "icu", "LOCALE_PROVIDER icu ICU_LOCALE 'en'");
    server.sql("CREATE TABLE plain (id int); CREATE TABLE t (id int, name text, body jsonb)");
    let mut refused = vec![
        ("md5(name) = ''", "the function md5()"),
        ("name ~ 'a'", "the operator ~ (textregexeq)"),
        ("body ->> 'a' = 'b'", "the operator ->>"),
        ("name < 'b'", "orders text by the collation of the database (ICU en)"),
        ("GREATEST(name, 'b' COLLATE \"fr-x-icu\") = 'b'", "the collation \"fr-x-icu\""),
        ("name ILIKE 'A'", "letter case in the collation of the database"),
        ("id > 0 OR 1 / 0 = 1", "raises an error on the server (division by zero)"),
    ];
    let mut exact = "name IN ('a', 'B') AND name LIKE '_' AND name < 'a' COLLATE \"C\"".to_owned();
    if server.major() >= 18 {
        server.sql("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) VIRTUAL");
        refused.push(("lower(name COLLATE pg_unicode_fast) = 'a'", "pg_unicode_fast"));
        exact += " AND twice = 4 AND (-id)::int2::bytea::int4 = 65534 AND (-id)::bytea::int4 = -2";
        exact += " AND 'infinity'::interval::interval day > '178000000 years'";
    }
    for (n, filter) in refused.iter().map(|pair| pair.0).chain([&*exact]).enumerate() {
        server.sql(&format!(
            "CREATE PUBLICATION p{n} FOR TABLE plain, t WHERE ({filter}) WITH (publish = insert)"
        ));
    }
    let (subscriber, start) = (Subscriber::new(&server), server.lsn());
    server.sql("INSERT INTO plain VALUES (1)");
    let between = server.lsn();
    server.sql("INSERT INTO t VALUES (1, 'a'), (2, 'B')");

    // Each is named before the table's first row is reached.
    for (n, (_, name)) in refused.iter().enumerate() {
        let early = changes(&server, start, &format!("--publication p{n} --end {between}"));
        let early = early.run().exits(0);
        let subject = format!("public.t: the row filter of the publication p{n} ");
        assert!(early.stderr.contains(&subject) && early.stderr.contains(name), "{early}");
    }
    for words in ["--publication p0", "--publication p0 --strict"] {
        let outcome = changes(&server, start, words).run().exits(3);
        let inserts: Vec<_> =
            outcome.stdout.lines().filter(|line| line.starts_with("INSERT")).collect();
        assert!(matches!(inserts[..], [only] if only.contains("plain")), "{outcome}");
    }
    let words = format!("find-restart --route replay --publication p0 --lsn {start}");
    let verdict = walscan(&words).arg(server.data_dir()).run();
    assert!(verdict.status != 0 && verdict.stdout.contains("md5()"), "{verdict}");
    let exact = format!("p{}", refused.len());
    assert_eq!(rows_of(&published(&server, start, &exact).exits(0)), subscriber.rows(&exact));
}

#[test]
fn letters_and_characters_are_the_servers() {
    for_each_major_with_filters(|mut server| {
        let mut cases = vec![
            ("ENCODING 'LATIN1'", "chr(n)", 255, "length(a || a) = size * 2 AND a LIKE '_'"),
            ("ENCODING 'SQL_ASCII'", "repeat('é', n)", 3, "length(a) = size AND a NOT LIKE '_'"),
            ("ENCODING 'EUC_JP'", "repeat('日ｱ丂', n)", 30, "length(a) = size AND a LIKE '___%'"),
        ];
        if server.major() >= 17 {
            let every_letter =
                "(SELECT string_agg(chr(c), '') FROM generate_series(n * 512 - 511, n * 512) c
                                 WHERE c NOT BETWEEN 55296 AND 57343)";
            let locale = "LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'";
            cases.push((locale, every_letter, 256, "a ILIKE low ESCAPE ''"));
        }
        for (n, (options, text, count, filter)) in cases.into_iter().enumerate() {
            use_new_database(&mut server, &format!("d{n}"), options);
            server.sql(&format!(
                "CREATE TABLE t (id int, a text, size int, low text, up text, least text);
                 CREATE PUBLICATION p FOR TABLE t (id) WHERE
                     (({filter}) AND lower(a) = low AND upper(a) = up AND least(low, up) = t.least)"
            ));
            let (subscriber, start) = (Subscriber::new(&server), server.lsn());
            server.sql(&format!(
                "INSERT INTO t SELECT n, a, length(a), lower(a), upper(a), least(lower(a), upper(a))
                 FROM (SELECT n, {text} AS a FROM generate_series(1, {count}) n) texts"
            ));
            let expected = subscriber.rows("p");
            assert!(expected.lines().count() > count * 9 / 10, "{options}: {expected}");
            assert_same_text(&rows_of(&published(&server, start, "p").exits(0)), &expected);
        }
    });
}
