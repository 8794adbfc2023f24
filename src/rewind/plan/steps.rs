//! A plan's numbered steps.

use std::fmt;

use serde::Serialize;

use crate::pg::quote::terminal;

/// Something to do, and the lines that do it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct PlanStep {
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub(super) struct PlanSteps(Vec<PlanStep>);

impl PlanSteps {
    pub(super) fn sql(
        &mut self,
        description: impl Into<String>,
        statements: impl IntoIterator<Item: Into<String>>,
    ) {
        let statements = statements.into_iter().map(Into::into).collect();
        self.add(description.into(), Some(Language::Sql), statements);
    }

    pub(super) fn shell(&mut self, description: impl Into<String>, command: impl fmt::Display) {
        self.add(description.into(), Some(Language::Shell), vec![command.to_string()]);
    }

    pub(super) fn manual(&mut self, description: impl Into<String>) {
        self.add(description.into(), None, Vec::new());
    }

    fn add(&mut self, description: String, language: Option<Language>, commands: Vec<String>) {
        self.0.push(PlanStep { number: self.0.len() + 1, description, language, commands });
    }
}

impl fmt::Display for PlanSteps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for PlanStep { number, description, commands, .. } in &self.0 {
            writeln!(f, "  {number}. {}", terminal(description))?;
            commands.iter().try_for_each(|line| writeln!(f, "       {}", terminal(line)))?;
        }
        Ok(())
    }
}
