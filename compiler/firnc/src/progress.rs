//! One line on standard error that says what firnc is doing. It shows only on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use std::time::Duration;

pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    pub(crate) fn on_terminal() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    pub(crate) fn show(&self, doing: impl std::fmt::Display) {
        self.0.set_message(doing.to_string());
    }

    /// Removes the line for good, to make way for output.
    pub(crate) fn finish(&self) {
        self.0.finish_and_clear();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}
