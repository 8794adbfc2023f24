//! A plan's numbered steps.

use std::fmt;

use serde::Serialize;

use crate::pg::quote;

/// Something to do, and the lines that do it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Step {
    number: usize,
    description: String,
    /// `None` where the step has no commands.
    language: Option<Language>,
    commands: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Language {
    Sql,
    Shell,
}

/// Numbers steps as they are added.
#[derive(Default)]
pub(super) struct Steps(pub(super) Vec<Step>);

impl Steps {
    pub(super) fn sql(&mut self, description: impl Into<String>, statements: Vec<String>) {
        self.add(description.into(), Some(Language::Sql), statements);
    }

    pub(super) fn shell(&mut self, description: impl Into<String>, command: String) {
        self.add(description.into(), Some(Language::Shell), vec![command]);
    }

    pub(super) fn manual(&mut self, description: impl Into<String>) {
        self.add(description.into(), None, Vec::new());
    }

    fn add(&mut self, description: String, language: Option<Language>, commands: Vec<String>) {
        self.0.push(Step { number: self.0.len() + 1, description, language, commands });
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}. {}", self.number, quote::terminal(&self.description))?;
        (self.commands.iter()).try_for_each(|line| writeln!(f, "       {}", quote::terminal(line)))
    }
}
