//! Progress on standard error. It is drawn only on a terminal, and erased when it is dropped.

use std::{borrow::Cow, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for work of a known size.
pub fn bar(message: impl Into<Cow<'static, str>>, length: u64) -> ProgressBar {
    start(
        ProgressBar::new(length).with_message(message),
        "{msg} [{wide_bar:.cyan}] {percent:>3}%, {eta} left",
    )
}

/// A count of bytes, for a download of unknown size.
pub fn download(message: impl Into<Cow<'static, str>>) -> ProgressBar {
    start(ProgressBar::no_length().with_message(message), "{spinner:.cyan} {msg} {bytes} ({bytes_per_sec})")
}

/// "1 row", "1,000 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

fn start(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
