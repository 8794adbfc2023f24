//! `walscan slot`: the replication slots of a data directory.

mod create;
mod list;
mod receipt;

use clap::{Args, Subcommand};

use super::{Console, Error, Status};

/// List a data directory's replication slots, or write a rewound one
#[derive(Args)]
pub(super) struct Slot {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    List(list::List),
    Create(Box<create::Create>),
}

impl Slot {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        match self.action {
            Action::List(command) => command.run(console),
            Action::Create(command) => command.run(console),
        }
    }
}
