//! One history on trial: walscan's verdicts, real rewinds, and the witness's streams.

use std::path::Path;

use fastrand::Rng;
use walscan::Lsn;

use super::bystander::Stalled;
use super::history::{Player, TARGET};
use super::rewind::{Comparison, Rewind, difference};
use super::snapshot_files::SavedSnapshots;
use super::stream::{Consumer, PLUGINS, Stream, WITNESS};
use crate::support::{
    Report, Server, SqlError, Verdict, copy_tree, files_in, scratch_dir, walscan,
};

/// A slot's `catalog_xmin` has to protect it from this.
const VACUUM_CATALOGS: &str = "VACUUM (FREEZE, TRUNCATE false, SKIP_LOCKED) pg_class, pg_attribute, pg_type, \
    pg_namespace, pg_enum, pg_index, pg_inherits, pg_publication, pg_publication_rel, pg_policy, pg_auth_members";

const MOST_RECONNECTS: usize = 3;

pub struct Trial<'a> {
    /// The arguments that choose the tables.
    pub tables: &'a str,
    pub consumer: Consumer,
    /// Whether the consumer stops and starts again on the way.
    pub reconnects: bool,
    /// Chooses how far the bystanders get before a rewound slot is read. Without it they stop just
    /// after its restart point.
    pub chance: Option<Rng>,
}

/// [`Trial::hold`], for a superuser who reads in one go.
pub fn hold_trial(player: &mut Player, tables: &str) -> Vec<Rewind> {
    Trial::choosing(tables).hold(player)
}

impl<'a> Trial<'a> {
    pub fn choosing(tables: &'a str) -> Self {
        Self { tables, consumer: Consumer::SUPERUSER, reconnects: false, chance: None }
    }

    /// Judges and rewinds to each target that `player` has marked, and to the earliest safe target
    /// that walscan then suggests.
    pub fn hold(mut self, player: &mut Player) -> Vec<Rewind> {
        player.play("SELECT pg_logical_emit_message(true, 'end', '')");
        player.stop();
        if let Some(dir) = std::env::var_os("WALSCAN_KEEP") {
            copy_tree(&player.server.data_dir(), Path::new(&dir));
        }
        let mut rewinds = self.judge_all(player);
        let slots: Vec<_> =
            (0..).zip(&rewinds).map(|(n, it)| self.write_slot(&player.server, n, it)).collect();

        let mut twin = player.replay_with_witness();
        carry_on(&twin.server);
        let snapshots = SavedSnapshots::of(&player.server);
        player.server.start();
        carry_on(&player.server);
        let undisturbed = Stalled::after(&player.server, &player.bystanders, &[]).resume(&[]);
        // Oldest first, so that each slot is at last protected by its own `catalog_xmin` alone.
        for (slot, rewind) in slots.into_iter().zip(&mut rewinds) {
            let Some(slot) = slot else { continue };
            player.server.sql(VACUUM_CATALOGS);
            twin.server.sql(&format!(
                "SELECT pg_replication_slot_advance(slot_name, greatest('{}', confirmed_flush_lsn))
                 FROM pg_replication_slots",
                twin.start_of(rewind.step)
            ));
            for plugin in PLUGINS {
                let is_covered = self.covers(plugin);
                if !is_covered && rewind.from_wal_alone != Verdict::Safe {
                    continue;
                }
                // What an earlier reading saved would make a bad restart point look good.
                snapshots.put_back(&player.server);
                let rewound = match plugin {
                    "pgoutput" => self.read_among_bystanders(player, &slot, rewind, &undisturbed),
                    _ => self.read(player, &slot, plugin, rewind.step),
                };
                let witness = self.read(&mut twin, WITNESS, plugin, rewind.step);
                rewind.comparisons.push(Comparison { plugin, is_covered, rewound, witness });
            }
            player.server.sql(&format!("SELECT pg_drop_replication_slot('{slot}')"));
        }
        rewinds
    }

    /// A verdict for a publication speaks for pgoutput alone.
    fn covers(&self, plugin: &str) -> bool {
        plugin == "pgoutput" || !self.tables.contains("--publication")
    }

    fn judge_all(&self, player: &Player) -> Vec<Rewind> {
        let wal_alone = scratch_dir();
        for file in files_in(&player.server.wal_dir()) {
            std::fs::hard_link(&file, wal_alone.path().join(file.file_name().unwrap())).unwrap();
        }
        let judge = |target: Lsn, step, is_suggested| {
            let find_restart = || walscan(&format!("find-restart --format json --lsn {target}"));
            let on_server = find_restart().words("--database postgres").words(self.tables);
            let report = on_server.arg(player.server.data_dir()).run().report();
            let from_wal_alone = find_restart().arg(wal_alone.path()).run().report().verdict;
            let (comparisons, harm) = Default::default();
            Rewind { target, is_suggested, report, from_wal_alone, step, comparisons, harm }
        };
        let targets = player.played.iter().enumerate().filter(|(_, step)| step.line == TARGET);
        let mut rewinds: Vec<_> =
            targets.map(|(step, played)| judge(played.lsn, step, false)).collect();
        let mut refused = rewinds.iter().filter(|rewind| rewind.report.verdict != Verdict::Safe);
        if let Some(lsn) = refused.find_map(|rewind| rewind.report.earliest_safe_lsn) {
            rewinds.push(judge(lsn, first_step_delivered(player, lsn), true));
        }
        rewinds.sort_by_key(|rewind| rewind.target);
        rewinds
    }

    /// Returns the slot's name, unless not even `--force` can write it.
    fn write_slot(&self, server: &Server, number: usize, rewind: &Rewind) -> Option<String> {
        let Rewind { target, report, .. } = rewind;
        let slot = format!("rewound_{number}");
        let plugin = Some(PLUGINS[number % 2]).filter(|it| self.covers(it)).unwrap_or("pgoutput");
        let force = if report.verdict == Verdict::Safe { "" } else { "--force" };
        let create =
            walscan(&format!("slot create {slot} --plugin {plugin} --lsn {target} {force}"));
        let created =
            create.words("--database postgres").words(self.tables).arg(server.data_dir()).run();
        let cannot_be_forced = report.restart_lsn.is_none() || report.has("wal-level");
        assert!(created.status == 0 || cannot_be_forced, "{created}");
        (created.status == 0).then_some(slot)
    }

    /// Reconnects at the same steps in both runs, since a new session describes tables anew.
    fn read(&self, player: &mut Player, slot: &str, plugin: &str, first_step: usize) -> Stream {
        let steps =
            player.steps_after_snapshots().filter(|&step| self.reconnects && step > first_step + 1);
        let stops: Vec<_> = steps.take(MOST_RECONNECTS).map(|step| player.start_of(step)).collect();
        self.consumer.read(&mut player.server, slot, plugin, &stops)
    }

    /// Where the bystanders stall: a little after the restart point, or later in the WAL in which
    /// the rewound slot builds its snapshot. The result is an index into `stops`.
    fn choose_stall(&mut self, stops: &[Lsn], report: &Report) -> usize {
        let first_after = |lsn: Option<Lsn>| stops.partition_point(|&stop| Some(stop) <= lsn);
        let (first, last) = (first_after(report.restart_lsn), first_after(report.consistent_lsn));
        let Some(rng) = &mut self.chance else { return first };
        if rng.bool() { first } else { rng.usize(first..=last + 1) }
    }

    /// Reads the rewound slot while the bystanders stall, and notes what that does to their streams.
    fn read_among_bystanders(
        &mut self,
        player: &mut Player,
        slot: &str,
        rewind: &mut Rewind,
        undisturbed: &[Stream],
    ) -> Stream {
        let stops: Vec<_> =
            player.steps_after_snapshots().map(|step| player.start_of(step)).collect();
        let stall = self.choose_stall(&stops, &rewind.report);
        let (before, after) = stops.split_at(stops.len().min(stall + 1));
        let snapshots = SavedSnapshots::of(&player.server);
        let stalled = Stalled::after(&player.server, &player.bystanders, before);
        let stream = self.read(player, slot, "pgoutput", rewind.step);
        // A crash ends their sessions, and is not a silent harm.
        if stream.as_ref().is_err_and(SqlError::is_lost_connection) {
            return stream;
        }
        let beside = stalled.resume(after);
        if beside != undisturbed {
            // Before 16 any slot can lose prepared DDL when it restarts, so try the same stops alone.
            snapshots.put_back(&player.server);
            let alone = Stalled::after(&player.server, &player.bystanders, before).resume(after);
            let pairs = player.bystanders.iter().zip(beside.iter().zip(&alone));
            for (bystander, (got, wanted)) in pairs.filter(|(_, (got, wanted))| got != wanted) {
                rewind.harm.push(format!("slot {}: {}", bystander.name, difference(got, wanted)));
            }
        }
        stream
    }
}

/// The step to advance the witness to, for a target that may lie inside a step.
fn first_step_delivered(player: &Player, target: Lsn) -> usize {
    let next = player.played.partition_point(|step| step.lsn < target);
    let end = player.start_of(next);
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

/// The slot has to deliver what comes after the verdict too: transactions that were still prepared,
/// and a new row in any table.
fn carry_on(server: &Server) {
    // Not the view, whose definition is in a TOAST table that one of them may have locked.
    for gid in server.column("SELECT gid FROM pg_prepared_xact() ORDER BY gid") {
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
