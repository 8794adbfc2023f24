//! The two streams of a run: warnings, colour and the progress bar.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use clap::builder::StyledStr;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::pg::quote;
use crate::source::BadCopies;

/// Work that ends sooner shows no bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

struct ConsoleStream {
    writer: RefCell<Box<dyn Write>>,
    is_terminal: bool,
    palette: Palette,
}

impl ConsoleStream {
    /// anstream judges only its own types of stream, so a terminal goes by `process_stream`.
    fn new(writer: impl Write + IsTerminal + 'static, process_stream: impl RawStream) -> Self {
        let is_terminal = writer.is_terminal();
        let has_color = is_terminal && AutoStream::choice(&process_stream) != ColorChoice::Never;
        Self { is_terminal, palette: Palette { has_color }, writer: RefCell::new(Box::new(writer)) }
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

    pub(super) fn render(self, text: &StyledStr) -> String {
        if self.has_color { text.ansi().to_string() } else { text.to_string() }
    }
}

pub(super) struct Console {
    stdout: ConsoleStream,
    stderr: ConsoleStream,
    bar: ProgressBar,
    /// Those of the archive that is being read.
    bad_copies: RefCell<BadCopies>,
    /// An archive may be opened many times, but each file is warned of once.
    warned_of: RefCell<HashSet<String>>,
}

impl Console {
    pub(super) fn new(
        stdout: impl Write + IsTerminal + 'static,
        stderr: impl Write + IsTerminal + 'static,
    ) -> Self {
        let template = "{wide_bar} {binary_bytes}/{binary_total_bytes}, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style);
        Self {
            stdout: ConsoleStream::new(stdout, io::stdout()),
            stderr: ConsoleStream::new(stderr, io::stderr()),
            bar,
            bad_copies: RefCell::default(),
            warned_of: RefCell::default(),
        }
    }

    /// Something that the user should know in order to read the result.
    pub(super) fn note(&self, message: impl Display) {
        self.tell(AnsiColor::Cyan, "note", &message.to_string());
    }

    /// Something that makes the result less than was asked for.
    pub(super) fn warn(&self, message: impl Display) {
        self.tell(AnsiColor::Yellow, "warning", &message.to_string());
    }

    /// Worker threads find bad copies of segments while they read, and cannot print.
    pub(super) fn watch(&self, bad_copies: &BadCopies) {
        self.warn_of_bad_copies();
        self.bad_copies.replace(bad_copies.clone());
    }

    /// Warns of those that have been found since the last call.
    pub(super) fn warn_of_bad_copies(&self) {
        for copy in self.bad_copies.borrow().list() {
            if self.warned_of.borrow_mut().insert(copy.file.clone()) {
                self.warn(copy);
            }
        }
    }

    pub(super) fn error(&self, message: impl Display) {
        self.bar.finish_and_clear();
        self.tell(AnsiColor::Red, "error", &message.to_string());
    }

    /// Later lines are indented, so that a name with a newline cannot pose as a message.
    fn tell(&self, color: AnsiColor, label: &str, message: &str) {
        let lines: Vec<_> = message.split('\n').map(quote::terminal).collect();
        let label = self.stderr.palette.paint(color, label);
        self.write_stderr(&format!("{label}: {}\n", lines.join("\n  ")));
    }

    pub(super) fn write_stderr(&self, text: &str) {
        // With stderr gone there is nowhere left to report that.
        let _ = self.bar.suspend(|| self.stderr.writer.borrow_mut().write_all(text.as_bytes()));
    }

    pub(super) fn stdout_palette(&self) -> Palette {
        self.stdout.palette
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

/// Writes to stdout. Commands go through `Output`.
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
