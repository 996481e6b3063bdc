//! Figures for people to read.

use std::fmt::Write;

/// Lines up `rows` under `titles`. A title that starts with `>` heads a column of numbers.
pub(super) fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let head = titles.map(|title| title.trim_start_matches('>').to_owned());
    // Cells can hold text from a model, which must not steer the terminal.
    let plain = |row: [String; N]| row.map(|cell| cell.replace(char::is_control, "\u{fffd}"));
    let rows = Vec::from_iter(std::iter::once(head).chain(rows).map(plain));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0).min(200));

    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for ((cell, width), title) in row.iter().zip(widths).zip(titles) {
            let _ = match title.starts_with('>') {
                true => write!(line, "{cell:>width$}  "),
                false => write!(line, "{cell:<width$}  "),
            };
        }
        text = text + line.trim_end() + "\n";
    }
    text
}

/// Three digits and a unit, such as `12.3 µs`.
pub(super) fn duration(seconds: f64) -> String {
    scaled(seconds * 1e9, &[" ns", " µs", " ms", " s"])
}

/// Three digits and a prefix, such as `12.3M`.
pub(super) fn amount(count: f64) -> String {
    if count < 1000.0 { format!("{count:.0}") } else { scaled(count, &["", "k", "M", "G", "T"]) }
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}{}", units[unit])
}

/// The first words of a long schedule. `firnc kernels` and `--json` give all of it.
pub(super) fn abridged(schedule: &str) -> String {
    const MOST_BYTES: usize = 72;
    if schedule.len() <= MOST_BYTES {
        return schedule.into();
    }
    let start = &schedule[..schedule.floor_char_boundary(MOST_BYTES)];
    format!("{} …", start.rsplit_once(' ').map_or(start, |(words, _)| words))
}

pub(super) fn json(value: impl serde::Serialize) -> String {
    serde_json::to_string_pretty(&value).expect("figures are plain data") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits() {
        assert_eq!([0.9996e-6, 12.34e-3, 2000.0].map(duration), ["1.00 µs", "12.3 ms", "2000 s"]);
        assert_eq!([7.0, 123_456.0].map(amount), ["7", "123k"]);
    }

    #[test]
    fn only_long_schedules_are_cut_and_between_words() {
        assert_eq!(abridged("threads=off [10]"), "threads=off [10]");
        assert_eq!(abridged(&"rows=a:16 ".repeat(9)), "rows=a:16 ".repeat(7) + "…");
    }
}
