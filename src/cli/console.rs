//! Results go to stdout; progress, notes and errors to stderr.

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::model::text::printable;
use crate::model::{Error, Progress, Result};

/// Work that is over sooner than this shows no bar.
const QUIET_FOR: Duration = Duration::from_millis(400);

pub struct Console {
    started: Instant,
    bar: Mutex<Option<ProgressBar>>,
}

impl Console {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            bar: Mutex::new(None),
        }
    }

    fn bar(&self) -> std::sync::MutexGuard<'_, Option<ProgressBar>> {
        self.bar
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn clear(&self) {
        self.bar().take().inspect(|bar| bar.finish_and_clear());
    }

    fn say(&self, label: &str, style: Style, text: &str) {
        self.clear();
        let lines: Vec<String> = text.lines().map(printable).collect();
        // With nobody to hear it, there is nobody to tell.
        let _ = writeln!(
            anstream::stderr(),
            "{style}{label}{style:#}{}",
            lines.join("\n")
        );
    }

    pub fn note(&self, text: &str) {
        self.say("", Style::new(), text);
    }

    pub fn warn(&self, text: &str) {
        self.say("note: ", AnsiColor::Yellow.on_default().bold(), text);
    }

    pub fn error(&self, text: &str) {
        self.say("error: ", AnsiColor::Red.on_default().bold(), text);
    }

    /// Styled text that must stay out of a redirected result.
    pub fn aside(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.clear();
        let _ = write(&mut anstream::stderr());
    }

    /// Bytes, just as they are.
    pub fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.clear();
        let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
        write(&mut out)
            .and_then(|()| out.flush())
            .map_err(|cause| Error::writing("to standard output", cause))
    }

    /// Text with styles, which are dropped in a pipe or under NO_COLOR.
    pub fn print_styled(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut text =
            anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stdout()));
        self.print(|out| write(&mut text).and_then(|()| out.write_all(&text.into_inner())))
    }
}

impl Progress for Console {
    fn stage(&self, name: &str, total: u64) {
        self.clear();
        let template = if total == 0 {
            "{spinner} {msg}"
        } else {
            "{msg} [{bar:40}] {percent}%, about {eta} left"
        };
        let style = ProgressStyle::with_template(template)
            .expect("the template is valid")
            .progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        *self.bar() = Some(bar.with_style(style).with_message(name.to_owned()));
        self.advance(0);
    }

    fn advance(&self, steps: u64) {
        let Some(bar) = &*self.bar() else { return };
        if bar.is_hidden() && self.started.elapsed() > QUIET_FOR {
            // This target stays hidden unless stderr is a terminal.
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(steps);
    }
}
