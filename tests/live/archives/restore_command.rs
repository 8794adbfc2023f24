//! An encrypted pgBackRest repository, read through `pgbackrest archive-get`.

use super::history::History;
use super::{ARCHIVERS_MAJOR, pgbackrest_repository};
use crate::support::{Walscan, files_in, walscan};

#[test]
fn an_encrypted_repository_gives_the_plain_folders_answers_and_restores_a_slots_wal() {
    let history = History::write(ARCHIVERS_MAJOR);
    let settings =
        "repo1-cipher-type=aes-256-cbc\nrepo1-cipher-pass=open-sesame\ncompress-type=lz4";
    // A command cannot list, so backup labels are not found through it.
    let is_label = |file: &std::path::PathBuf| file.extension().is_some_and(|it| it == "backup");
    let (labels, files): (Vec<_>, Vec<_>) =
        files_in(&history.archive).into_iter().partition(is_label);
    labels.iter().for_each(|label| std::fs::remove_file(label).unwrap());
    let (repo, config) = pgbackrest_repository(&history.server, "repo", settings, &files);
    walscan("verify").arg(repo).run().refuses(&["encrypted", "--restore-command"]);

    let command = format!("pgbackrest {config} --stanza=main archive-get %f \"%p\"");
    history.assert_same_from(|walscan: Walscan| walscan.arg("--restore-command").arg(&command));

    let wrong = walscan("verify --restore-command").arg(&command);
    let refusal = wrong.env("PGBACKREST_REPO1_CIPHER_PASS", "wrong-sesame").run();
    assert!(!refusal.refuses(&["found no WAL", "said: ERROR"]).stderr.contains("sesame"));

    history.assert_rewinds_from(|walscan| walscan, &["--restore-command", &command]);
}
