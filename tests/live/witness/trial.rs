//! One history on trial: walscan's verdicts, real rewinds, and the witness's streams.

use std::fmt;
use std::path::Path;

use walscan::Lsn;

use super::history::{Player, TARGET, WITNESS};
use super::stream::{PLUGINS, Stream, read_streams};
use crate::support::{Report, Server, Verdict, copy_tree, files_in, scratch_dir, walscan};

/// A slot's `catalog_xmin` has to protect it from this.
const VACUUM_CATALOGS: &str = "VACUUM (FREEZE, TRUNCATE false, SKIP_LOCKED) pg_class, pg_attribute, pg_type, \
    pg_namespace, pg_enum, pg_index, pg_inherits, pg_publication, pg_publication_rel";

/// What happened to one target.
pub struct Rewind {
    pub target: Lsn,
    /// Whether the target is another's `earliest_safe_lsn`.
    pub is_suggested: bool,
    /// The verdict on the stopped server's data directory.
    pub report: Report,
    /// The verdict with the WAL alone.
    pub from_wal_alone: Verdict,
    /// The first step whose commits the slot must deliver.
    step: usize,
    /// `None` if not even `--force` could write the slot.
    rewound: Option<[Stream; 2]>,
    witness: Option<[Stream; 2]>,
}

impl Rewind {
    /// Whether the rewound slot delivered what the witness did, with both plugins.
    pub fn works(&self) -> bool {
        self.rewound == self.witness && self.witness.iter().flatten().all(Result::is_ok)
    }

    pub fn is_wrongly_safe(&self) -> bool {
        // The WAL alone is judged with no publication chosen, which the witness too may not find.
        let mut streams = self.witness.iter().flatten().enumerate();
        let differs = streams.any(|(plugin, wanted)| {
            wanted.is_ok() && self.rewound.as_ref().is_none_or(|got| got[plugin] != *wanted)
        });
        (self.report.verdict == Verdict::Safe && !self.works())
            || (self.from_wal_alone == Verdict::Safe && differs)
    }

    /// How many messages the witness delivered with each plugin.
    pub fn witnessed(&self) -> Vec<usize> {
        self.witness.iter().flatten().map(|stream| stream.as_ref().map_or(0, Vec::len)).collect()
    }
}

impl fmt::Display for Rewind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suggested = if self.is_suggested { " (earliest safe)" } else { "" };
        writeln!(f, "target {}{suggested}, {:?} from WAL alone", self.target, self.from_wal_alone)?;
        write!(f, "{}", self.report)?;
        let (Some(rewound), Some(witness)) = (&self.rewound, &self.witness) else {
            return writeln!(f, "  no slot could be written");
        };
        for (plugin, streams) in PLUGINS.iter().zip(rewound.iter().zip(witness)) {
            match streams {
                (_, Err(error)) => writeln!(f, "  {plugin}: the witness failed: {error}")?,
                (Err(error), _) => writeln!(f, "  {plugin}: failed: {error}")?,
                (Ok(got), Ok(wanted)) if got == wanted => {
                    writeln!(f, "  {plugin}: the same {} messages", got.len())?
                }
                (Ok(got), Ok(wanted)) => {
                    let at =
                        got.iter().zip(wanted).take_while(|(got, wanted)| got == wanted).count();
                    let [got, wanted] = [got, wanted]
                        .map(|stream| stream.get(at).map_or("nothing", String::as_str));
                    writeln!(
                        f,
                        "  {plugin}: message {at} is\n    {got:.300}\n  and should be\n    {wanted:.300}"
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// Judges and rewinds to each target that `player` has marked, and to the earliest safe target
/// that walscan then suggests. `tables` are the arguments that choose the tables.
pub fn hold_trial(player: &mut Player, schema: &str, tables: &str) -> Vec<Rewind> {
    player.play("SELECT pg_logical_emit_message(true, 'end', '')");
    player.stop();
    if let Some(dir) = std::env::var_os("WALSCAN_KEEP") {
        copy_tree(&player.server.data_dir(), Path::new(&dir));
    }

    let targets = player.played.iter().enumerate().filter(|(_, step)| step.line == TARGET);
    let mut rewinds: Vec<_> =
        targets.map(|(step, played)| judge(&player.server, played.lsn, step, tables)).collect();
    let unsafe_reports = rewinds
        .iter()
        .map(|rewind| &rewind.report)
        .filter(|report| report.verdict != Verdict::Safe);
    if let Some(lsn) = unsafe_reports.filter_map(|report| report.earliest_safe_lsn).next() {
        let step = first_step_delivered(player, lsn);
        rewinds.push(Rewind { is_suggested: true, ..judge(&player.server, lsn, step, tables) });
    }
    rewinds.sort_by_key(|rewind| rewind.target);

    rewind_all(&mut player.server, &mut rewinds, tables);
    let mut twin = player.replay_with_witness(schema);
    twin.stop();
    twin.server.start();
    carry_on(&twin.server);
    for rewind in &mut rewinds {
        let lsn = twin.played.get(rewind.step).map_or(twin.end, |step| step.lsn);
        twin.server.sql(&format!(
            "SELECT pg_replication_slot_advance(slot_name, greatest('{lsn}', confirmed_flush_lsn)) FROM pg_replication_slots"
        ));
        rewind.witness = Some(read_streams(&mut twin.server, WITNESS));
    }
    rewinds
}

fn judge(server: &Server, target: Lsn, step: usize, tables: &str) -> Rewind {
    let find_restart = format!("find-restart --format json --lsn {target}");
    let report = walscan(&find_restart)
        .words("--database postgres")
        .words(tables)
        .arg(server.data_dir())
        .run()
        .report();

    let wal_alone = scratch_dir();
    for file in files_in(&server.wal_dir()) {
        std::fs::hard_link(&file, wal_alone.path().join(file.file_name().unwrap())).unwrap();
    }
    let from_wal_alone = walscan(&find_restart).arg(wal_alone.path()).run().report().verdict;
    Rewind {
        target,
        is_suggested: false,
        report,
        from_wal_alone,
        step,
        rewound: None,
        witness: None,
    }
}

/// The step to advance the witness to, for a target that may lie inside a step.
fn first_step_delivered(player: &Player, target: Lsn) -> usize {
    let next = player.played.partition_point(|step| step.lsn < target);
    let end = player.played.get(next).map_or(player.end, |step| step.lsn);
    let mut waldump = player.server.command("pg_waldump");
    let timeline = 1 + player.played[..next].iter().filter(|step| step.line == "failover").count();
    waldump.args([
        format!("--start={target}"),
        format!("--end={end}"),
        format!("--timeline={timeline}"),
    ]);
    let rest_of_step = waldump.output().unwrap().stdout;
    // No step has rows in more than one commit.
    next - usize::from(
        target < end && String::from_utf8_lossy(&rest_of_step).contains("desc: COMMIT"),
    )
}

fn rewind_all(server: &mut Server, rewinds: &mut [Rewind], tables: &str) {
    let mut slots = Vec::new();
    for (index, rewind) in rewinds.iter_mut().enumerate() {
        let is_safe = rewind.report.verdict == Verdict::Safe;
        let (slot, plugin) = (format!("rewound_{index}"), PLUGINS[index % PLUGINS.len()]);
        let created = walscan(&format!("slot create {slot} --plugin {plugin} --database postgres"))
            .words(&format!(
                "--lsn {} {tables} {}",
                rewind.target,
                if is_safe { "" } else { "--force" }
            ))
            .arg(server.data_dir())
            .run();
        if created.status == 0 {
            slots.push((slot, rewind));
        } else {
            assert!(
                rewind.report.restart_lsn.is_none() || rewind.report.has("wal-level"),
                "{created}"
            );
        }
    }
    server.start();
    carry_on(server);
    // Oldest first, so that each slot is at last protected by its own `catalog_xmin` alone.
    for (slot, rewind) in slots {
        server.sql(VACUUM_CATALOGS);
        rewind.rewound = Some(read_streams(server, &slot));
        server.sql(&format!("SELECT pg_drop_replication_slot('{slot}')"));
    }
}

/// The slot has to deliver what comes after the verdict too: transactions that were still prepared,
/// and a new row in any table.
fn carry_on(server: &Server) {
    for gid in server.column("SELECT gid FROM pg_prepared_xacts ORDER BY gid") {
        server.sql(&format!("COMMIT PREPARED '{gid}'"));
    }
    server.sql(
        "DO $$ DECLARE t text; BEGIN
             FOR t IN SELECT oid::regclass::text FROM pg_class
                      WHERE oid > 16383 AND relkind = 'r' AND relpersistence = 'p' ORDER BY 1 LOOP
                 BEGIN EXECUTE format('INSERT INTO %s VALUES (999999)', t);
                 EXCEPTION WHEN integrity_constraint_violation THEN END;
             END LOOP;
         END $$",
    );
}
