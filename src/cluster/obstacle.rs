//! The settings that would keep a new logical slot from loading, streaming or lasting.

use super::error::Error;
use super::settings::Settings;
use super::slot::Slot;
use crate::pg::WalLevel;

/// What `output_plugin_libraries` allows by default, in the minor releases that have it.
const BUNDLED_PLUGINS: [&str; 2] = ["pgoutput", "test_decoding"];

/// A setting in the way of a new slot. It prints as the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error(
        "wal_level is {level} in {origin}, and a server with a logical slot does not start \
         below logical; set wal_level = logical"
    )]
    WalLevel { level: WalLevel, origin: String },
    #[error(
        "max_replication_slots is {limit} in {origin}, and the new slot would make {needed}; \
         raise it, which takes a restart, or drop a slot"
    )]
    NoFreeSlot { limit: usize, needed: usize, origin: String },
    #[error(
        "{name} is high enough only on the server's command line; \
         with the new slot, the server will not start without that option"
    )]
    OnlyOnCommandLine { name: &'static str },
    #[error(
        "max_slot_wal_keep_size is {limit_mb} MB in {origin}, and the slot needs {needed_mb} MB \
         of WAL already, so a checkpoint can invalidate it; raise the limit, or set it to -1, \
         until the consumer has caught up"
    )]
    KeepSize { limit_mb: u64, needed_mb: u64, origin: String },
    #[error(
        "output_plugin_libraries in {origin} does not list {plugin}, so the slot will not \
         stream; add it"
    )]
    PluginNotListed { plugin: String, origin: String },
    #[error(
        "if `SHOW output_plugin_libraries` works on this server, add {plugin} to that setting, \
         or the slot will not stream"
    )]
    PluginNotBundled { plugin: String },
    #[error(
        "idle_replication_slot_timeout is {seconds} s in {origin}; the slot is invalidated \
         unless its consumer connects that soon"
    )]
    IdleTimeout { seconds: u32, origin: String },
}

impl Obstacle {
    /// Whether the server would refuse to start with the slot in place.
    pub(crate) fn stops_the_server(&self) -> bool {
        matches!(self, Self::WalLevel { .. } | Self::NoFreeSlot { .. })
    }
}

impl Settings {
    /// What is in the way of one more slot beside `slots`, which must keep `wal_bytes` of WAL.
    pub(crate) fn obstacles(
        &self,
        slots: &[Slot],
        plugin: &str,
        wal_bytes: u64,
    ) -> Result<Vec<Obstacle>, Error> {
        // A start drops the temporary slots, but invalidated ones still take a place.
        let needed = slots.iter().filter(|slot| slot.is_persistent).count() + 1;
        let in_files = self.without_command_line();
        let at_any_start = |name, now: Option<Obstacle>, without_options: Option<Obstacle>| {
            now.or(without_options.map(|_| Obstacle::OnlyOnCommandLine { name }))
        };
        let obstacles = [
            at_any_start("wal_level", self.low_wal_level()?, in_files.low_wal_level()?),
            at_any_start("max_replication_slots", self.no_room(needed)?, in_files.no_room(needed)?),
            self.low_keep_size(wal_bytes)?,
            self.forbidden_plugin(plugin),
            self.idle_replication_slot_timeout()?.map(|seconds| Obstacle::IdleTimeout {
                seconds,
                origin: self.origin("idle_replication_slot_timeout"),
            }),
        ];
        Ok(obstacles.into_iter().flatten().collect())
    }

    fn low_wal_level(&self) -> Result<Option<Obstacle>, Error> {
        let (level, origin) = (self.wal_level()?, self.origin("wal_level"));
        Ok((level < WalLevel::Logical).then_some(Obstacle::WalLevel { level, origin }))
    }

    fn no_room(&self, needed: usize) -> Result<Option<Obstacle>, Error> {
        let (limit, origin) = (self.max_replication_slots()?, self.origin("max_replication_slots"));
        Ok((limit < needed).then_some(Obstacle::NoFreeSlot { limit, needed, origin }))
    }

    /// Warns from half the limit on, since the WAL goes on growing while the consumer catches up.
    fn low_keep_size(&self, wal_bytes: u64) -> Result<Option<Obstacle>, Error> {
        let limit = self.max_slot_wal_keep_size()?.filter(|limit| wal_bytes >= limit / 2);
        Ok(limit.map(|limit| Obstacle::KeepSize {
            limit_mb: limit >> 20,
            needed_mb: wal_bytes.div_ceil(1 << 20),
            origin: self.origin("max_slot_wal_keep_size"),
        }))
    }

    fn forbidden_plugin(&self, plugin: &str) -> Option<Obstacle> {
        let (plugin, origin) = (plugin.to_owned(), self.origin("output_plugin_libraries"));
        match self.output_plugin_libraries() {
            Some(allowed) if allowed.contains(&plugin) => None,
            Some(_) => Some(Obstacle::PluginNotListed { plugin, origin }),
            None if BUNDLED_PLUGINS.contains(&plugin.as_str()) => None,
            None => Some(Obstacle::PluginNotBundled { plugin }),
        }
    }
}
