//! The route that stops the server and writes a new slot with `walscan slot create`.

use std::path::{Path, PathBuf};

use super::site::{Site, segment_span, shell_path};
use super::step::Steps;
use super::{Plan, Route};
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, quote};

const KEEP_SETTING: &str = "wal_keep_size";

/// The setting counts back from wherever the WAL ends at shutdown, so no finite guess is safe.
const KEEP_EVERYTHING: &str = "100TB";

pub(super) fn plan(site: &Site<'_>, restart: Lsn) -> Plan {
    let mut steps = Steps::default();
    if !site.is_stopped() {
        steps.sql(
            "Keep the WAL, which the next checkpoint or the shutdown would remove.",
            set_keep_size(Some(KEEP_EVERYTHING)),
        );
        if site.directory.is_some_and(DataDirectory::is_standby) {
            steps.manual("Promote this standby: a slot can be written only on a primary.");
        }
        steps.shell(
            "Stop the server cleanly, with its service manager if it has one.",
            format!("pg_ctl stop -D {} -m fast", site.pgdata()),
        );
    }
    let missing = site.missing_segments();
    let description = match missing.as_slice() {
        [] => "Judge again, and write the slot.".to_owned(),
        names => format!("Judge again, restore {}, and write the slot.", segment_span(names)),
    };
    steps.shell(description, slot_create_command(site));
    site.start_server(&mut steps);
    site.check_and_resume(&mut steps);
    let altered = site.settings.as_ref().and_then(|settings| settings.altered(KEEP_SETTING));
    if !site.is_stopped() || altered == Some(KEEP_EVERYTHING) {
        steps.sql(
            format!("Put {KEEP_SETTING} back, or pg_wal will grow until the disk is full."),
            set_keep_size(altered.filter(|&value| value != KEEP_EVERYTHING)),
        );
    }

    let summary = "write a new slot while the server is stopped.".to_owned();
    let mut plan = site.plan(Route::WriteSlot, summary, steps, restart);
    plan.warnings.extend(unkeepable_wal(site));
    if !missing.is_empty() && archives(site).next().is_none() {
        plan.warnings.push("no archive was given; add --restore-from with one".to_owned());
    }
    Plan { segments_to_restore: missing, ..plan }
}

fn set_keep_size(value: Option<&str>) -> Vec<String> {
    let alter = match value {
        Some(value) => format!("ALTER SYSTEM SET {KEEP_SETTING} = {};", quote::literal(value)),
        None => format!("ALTER SYSTEM RESET {KEEP_SETTING};"),
    };
    vec![alter, "SELECT pg_reload_conf();".to_owned()]
}

fn unkeepable_wal(site: &Site<'_>) -> Option<String> {
    let is_fixed = site.settings.as_ref()?.is_on_command_line(KEEP_SETTING);
    (is_fixed && !site.is_stopped()).then(|| {
        format!(
            "{KEEP_SETTING} is set on the server's command line, so step 1 has no effect; \
             before stopping, be sure of an archive to give to --restore-from"
        )
    })
}

fn slot_create_command(site: &Site<'_>) -> String {
    let request = site.request;
    let mut words = vec![
        format!("walscan slot create {}", site.slot_name()),
        option("plugin", site.plugin()),
        database_option(site),
        format!("--lsn {}", request.target),
    ];
    words.extend(request.tables.iter().map(|table| option("table", table)));
    words.extend(request.publications.iter().map(|name| option("publication", name)));
    words.extend(archives(site).map(|path| format!("--restore-from {}", shell_path(path))));
    words.push(site.pgdata());
    words.join(" ")
}

fn option(name: &str, value: &str) -> String {
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{separator}{}", quote::shell(value))
}

/// A name that needs quoting gives way to the OID, which cannot be misread.
fn database_option(site: &Site<'_>) -> String {
    let plain_name = site.request.database_name.filter(|&name| quote::identifier(name) == name);
    match (plain_name, site.request.database) {
        (Some(name), _) => option("database", name),
        (None, Some(oid)) => option("database", &oid.to_string()),
        (None, None) => "--database \"${PGDATABASE:?}\"".to_owned(),
    }
}

fn archives<'a>(site: &'a Site<'_>) -> impl Iterator<Item = &'a PathBuf> {
    site.request.paths.iter().filter(|path| !is_in_data_directory(site, path))
}

/// `pg_wal` is often a link to another disk, so both real places are compared.
fn is_in_data_directory(site: &Site<'_>, path: &Path) -> bool {
    let (Some(directory), Ok(path)) = (site.directory, path.canonicalize()) else { return false };
    directory.path().canonicalize().is_ok_and(|root| path == root)
        || directory.wal_path().canonicalize().is_ok_and(|pg_wal| path.starts_with(pg_wal))
}
