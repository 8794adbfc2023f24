//! `walscan report` on a real incident, in a real browser.

mod browser;
mod remedies;

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use self::browser::Browser;
use crate::support::{Server, majors, walscan};

const HOSTILE: &str = r#""</script><img src=x onerror=""hacked=1"">&amp;'""#;

fn report(server: &Server, flags: &str) -> PathBuf {
    let page = server.dir().join("incident.html");
    walscan("report").words(flags).arg("--output").arg(&page).arg(server.data_dir()).run().exits(0);
    page
}

#[test]
fn the_page_can_be_zoomed_pointed_at_filtered_and_printed() {
    let server = Server::started(*majors().last().unwrap());
    server.sql(&format!(
        "CREATE TABLE orders (id int PRIMARY KEY, note text); CREATE TABLE {HOSTILE} AS SELECT 1 AS id"
    ));
    server.each(&["SELECT pg_create_logical_replication_slot('first', 'pgoutput')", "CHECKPOINT"]);
    let start = server.lsn();
    let mut slow = server.session();
    slow.sql("BEGIN; CREATE TABLE slow AS SELECT 1 AS id");
    let slow_xid = slow.xid();
    let pause = "SELECT pg_sleep(0.7)";
    server.each(&["INSERT INTO orders SELECT generate_series(1, 3000), 'a secret'", pause]);
    server.each(&[
        "DELETE FROM orders WHERE id > 1000",
        pause,
        "CHECKPOINT",
        "CREATE INDEX ON orders (note)",
    ]);
    slow.sql("COMMIT");
    server.each(&["SELECT pg_create_logical_replication_slot('cdc', 'pgoutput')", pause]);
    server.sql(&format!("DROP TABLE {HOSTILE}"));
    let page = report(&server, &format!("--start {start}"));
    assert!(!fs::read_to_string(&page).unwrap().contains("secret"));

    let browser = Browser::open(&page);
    let summary = browser.texts("#summary li");
    let endings = [
        "deleted 2,000 rows from public.orders.".to_owned(),
        format!("dropped the table public.{HOSTILE}."),
    ];
    assert!(
        summary.len() == 2 && summary.iter().zip(&endings).all(|(it, end)| it.ends_with(end)),
        "{summary:?}"
    );
    assert_eq!(browser.texts("#longest td.number")[0], slow_xid.to_string());
    assert!(browser.texts("#largest td.wide")[0].contains("public.orders: 3,000"));
    for kind in ["loss", "delete", "ddl", "checkpoint", "slot"] {
        assert!(!browser.texts(&format!("#chart .mark.{kind}")).is_empty(), "{kind}");
    }

    browser.place("#chart");
    browser.hover(browser.place("#chart .mark.loss"));
    assert!(browser.texts("#tooltip")[0].contains(HOSTILE));
    let [x, y] = browser.place("#chart .mark.delete");
    browser.hover([x, y + 150]);
    assert!(browser.texts("#tooltip")[0].contains("deleted 2,000 rows"));

    let commands = || {
        browser.texts("#destructive pre").iter().map(|it| it[8..15].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(commands(), ["changes", "extract"]);
    browser.drag([x - 120, y + 150], [x + 120, y + 150]);
    assert_eq!(
        (commands(), browser.texts("#chart .mark.loss").len()),
        (vec!["changes".to_owned()], 0)
    );
    browser.click("//button[@id='reset']");
    browser.click("//option[contains(., 'hacked')]");
    assert_eq!(commands(), ["extract"]);
    browser.click("//option[.='public.orders']");
    assert_eq!(
        (browser.texts("#chart .layer").len(), browser.texts("#tables td.name")),
        (1, vec!["public.orders".to_owned()])
    );
    browser.click("//button[@id='reset']");

    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": true});
    browser.devtools("Emulation.setDeviceMetricsOverride", &phone);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360);
    browser.devtools("Emulation.setEmulatedMedia", &json!({"media": "print"}));
    assert!(browser.texts("button").is_empty() && !browser.texts("#chart .layer").is_empty());

    // No name became markup, nothing was loaded, and the script met no error.
    let state =
        "[window.hacked, document.images.length, performance.getEntriesByType('resource').length]";
    assert_eq!(browser.evaluate(state), json!([null, 0, 0]));
    assert_eq!(browser.post("/se/log", &json!({"type": "browser"})), json!([]));
}

#[test]
fn thousands_of_events_with_the_worst_names_fit_and_bury_nothing() {
    let server = Server::started(*majors().last().unwrap());
    server.each(&[
        "CREATE TABLE precious (); CREATE TABLE job (); CHECKPOINT",
        "DROP TABLE precious",
    ]);
    server.sql(
        r#"DO $$ BEGIN
             FOR n IN 1..600 LOOP TRUNCATE job; COMMIT; END LOOP;
           END $$"#,
    );
    server.sql("CHECKPOINT");
    let page = fs::read_to_string(report(&server, "")).unwrap();
    assert!(
        page.contains("dropped the table public.precious")
            && page.contains("the last of 600 times")
    );

    server.sql(
        r#"DO $$ DECLARE schema text := repeat('"', 63); name text; BEGIN
             EXECUTE format('CREATE SCHEMA %I', schema);
             FOR n IN 1..450 LOOP
               name := format('%I.%I', schema, n || repeat('"', 60));
               EXECUTE format('CREATE TABLE %s AS SELECT 1 AS id', name); COMMIT;
               EXECUTE format('DELETE FROM %s', name); COMMIT;
               EXECUTE format('DROP TABLE %s', name); COMMIT;
             END LOOP;
           END $$"#,
    );
    server.sql("CHECKPOINT");
    let size = fs::metadata(report(&server, "--min-rows 1")).unwrap().len();
    assert!((500_000..5_000_000).contains(&size), "{size}");
}
