//! `walscan slot`: the replication slots of a data directory.

mod create;
mod list;
mod receipt;

use clap::{Args, Subcommand};

use super::console::Console;
use super::status::{Error, Status};

/// List a data directory's replication slots, or write a rewound one
#[derive(Args)]
pub(super) struct SlotCommand {
    #[command(subcommand)]
    action: SlotAction,
}

#[derive(Subcommand)]
enum SlotAction {
    List(list::ListSlots),
    Create(Box<create::Create>),
}

impl SlotCommand {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        match self.action {
            SlotAction::List(command) => command.run(console),
            SlotAction::Create(command) => command.run(console),
        }
    }
}
