//! The `walscan` command.

fn main() {}
