//! Which databases to judge. A slot serves one, so each is judged by itself.

use crate::catalog::rows::Name;
use crate::catalog::{Base, Choice, DatabaseName};
use crate::cluster::{self, DataDirectory};
use crate::pg::Oid;

const TEMPLATES: [&str; 2] = ["template0", "template1"];

/// The user's choice if there is one. Otherwise the databases that have a logical slot, or with
/// none all but the templates. From the WAL alone, the cluster is judged as a whole.
pub(super) fn choices(choice: &Choice, base: Base<'_>) -> Result<Vec<Choice>, cluster::Error> {
    let mut databases = match base {
        _ if *choice != Choice::default() => Vec::new(),
        Base::None => Vec::new(),
        Base::File(snapshot) => {
            let is_template = |name: &Name| TEMPLATES.iter().any(|template| name == *template);
            let covered = snapshot.covered().filter(|it| !is_template(&it.name));
            covered.map(|database| database.oid).collect()
        }
        Base::Directory(directory) => in_directory(directory)?,
    };
    if databases.is_empty() {
        return Ok(vec![choice.clone()]);
    }
    databases.sort_unstable();
    databases.dedup();
    let only = |oid| Choice { database: Some(DatabaseName::Oid(oid)), ..Choice::default() };
    Ok(databases.into_iter().map(only).collect())
}

fn in_directory(directory: &DataDirectory) -> Result<Vec<Oid>, cluster::Error> {
    let slots = directory.each_slot()?.into_iter().flatten();
    let with_slots: Vec<_> = slots.filter_map(|slot| slot.database).collect();
    if !with_slots.is_empty() {
        return Ok(with_slots);
    }
    let names = directory.database_names()?;
    let is_template = |oid: &Oid| names.get(oid).is_some_and(|name| TEMPLATES.contains(&&**name));
    let all = directory.databases()?.into_iter().map(|folder| folder.database);
    Ok(all.filter(|oid| !is_template(oid)).collect())
}
