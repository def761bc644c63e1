//! Progress bars.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error, which stays hidden where that is no terminal.
pub fn bar(what: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:>9} {wide_bar:.cyan/8} {pos}/{len} {msg} {eta:>4}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─");
    ProgressBar::new(total).with_style(style).with_prefix(what).with_finish(ProgressFinish::AndClear)
}
