//! The two streams of a run: warnings, colour and the progress bar.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::builder::StyledStr;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::output::Output;
use super::{Error, Status};
use crate::pg::quote;

/// Work that ends sooner shows no bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

struct Stream {
    writer: RefCell<Box<dyn Write>>,
    is_terminal: bool,
}

impl Stream {
    fn new(writer: impl Write + IsTerminal + 'static) -> Self {
        Self { is_terminal: writer.is_terminal(), writer: RefCell::new(Box::new(writer)) }
    }

    fn palette(&self) -> Palette {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Palette { has_color: self.is_terminal && !is_set("NO_COLOR") && !is_dumb }
    }
}

/// Colours text, unless it goes to a file or the user has set `NO_COLOR`.
#[derive(Clone, Copy, Default)]
pub(super) struct Palette {
    has_color: bool,
}

impl Palette {
    pub(super) fn paint(self, color: AnsiColor, text: impl Display) -> impl Display {
        let style = if self.has_color { color.on_default().bold() } else { Style::new() };
        std::fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
    }

    fn render(self, text: &StyledStr) -> String {
        if self.has_color { text.ansi().to_string() } else { text.to_string() }
    }
}

pub(super) struct Console {
    stdout: Stream,
    stderr: Stream,
    bar: ProgressBar,
}

impl Console {
    pub(super) fn new(
        stdout: impl Write + IsTerminal + 'static,
        stderr: impl Write + IsTerminal + 'static,
    ) -> Self {
        let template = "{wide_bar} {binary_bytes}/{binary_total_bytes}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style);
        Self { stdout: Stream::new(stdout), stderr: Stream::new(stderr), bar }
    }

    /// Something that the user should know in order to read the result.
    pub(super) fn note(&self, message: impl Display) {
        self.tell(AnsiColor::Cyan, "note", &message.to_string());
    }

    /// Something that makes the result less than was asked for.
    pub(super) fn warn(&self, message: impl Display) {
        self.tell(AnsiColor::Yellow, "warning", &message.to_string());
    }

    pub(super) fn error(&self, message: impl Display) {
        self.bar.finish_and_clear();
        self.tell(AnsiColor::Red, "error", &message.to_string());
    }

    /// Later lines are indented, so that a name with a newline cannot pose as a message.
    fn tell(&self, color: AnsiColor, label: &str, message: &str) {
        let lines: Vec<_> = message.split('\n').map(quote::terminal).collect();
        let label = self.stderr.palette().paint(color, label);
        self.write_stderr(&format!("{label}: {}\n", lines.join("\n  ")));
    }

    fn write_stderr(&self, text: &str) {
        // With stderr gone there is nowhere left to report that.
        let _ = self.bar.suspend(|| self.stderr.writer.borrow_mut().write_all(text.as_bytes()));
    }

    /// Prints help, the version, or what is wrong with the arguments.
    pub(super) fn explain_usage(&self, usage: &clap::Error) -> Result<Status, Error> {
        if usage.use_stderr() {
            // It repeats the bad argument, so it is not coloured: no control in it is trusted.
            let text = usage.render().to_string();
            self.write_stderr(
                &text.split('\n').map(quote::terminal).collect::<Vec<_>>().join("\n"),
            );
            return Ok(Status::CouldNotRun);
        }
        let text = self.stdout.palette().render(&usage.render());
        Output::stdout(self).write_report(|out| out.write_all(text.as_bytes()))?;
        Ok(Status::Yes)
    }

    pub(super) fn stdout_palette(&self) -> Palette {
        self.stdout.palette()
    }

    pub(super) fn stdout_is_terminal(&self) -> bool {
        self.stdout.is_terminal
    }

    /// A function of the bytes done and the bytes in all, if there is a terminal to show them on.
    pub(super) fn progress(&self) -> Option<Arc<dyn Fn(u64, u64) + Send + Sync>> {
        let bar = self.stderr.is_terminal.then(|| self.bar.clone())?;
        Some(Arc::new(move |done, total| {
            if bar.is_finished() {
                return;
            }
            if bar.is_hidden() && bar.elapsed() >= PROGRESS_DELAY {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            // A command may scan more than once.
            if done < bar.position() {
                bar.reset_eta();
            }
            bar.set_length(total);
            bar.set_position(done);
        }))
    }
}

/// Writes to stdout. Commands go through [`Output`].
impl Write for &Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Results that scroll by take the bar's place.
        if !self.bar.is_finished() && self.stdout.is_terminal {
            self.bar.finish_and_clear();
        }
        self.stdout.writer.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.writer.borrow_mut().flush()
    }
}
