//! The forms that values take as text, read within limits and written back exactly.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;

use super::Rate;

const MAX_NAME_BYTES: usize = 128;
const MAX_LINE_BYTES: usize = 1_000;
const MAX_RATES: usize = 100;
const RATES: RangeInclusive<u64> = 1..=1_000_000_000;
const SEARCH_PREFIX: &str = "p99:";
const SEARCH_P99S: RangeInclusive<Duration> = Duration::from_micros(1)..=Duration::from_secs(60);

pub(super) fn count<T>(text: &str, limits: RangeInclusive<T>) -> Result<T>
where
    T: std::str::FromStr + PartialOrd + Display,
{
    let count = text.replace('_', "").parse().ok().filter(|count| limits.contains(count));
    let (least, most) = limits.into_inner();
    count.with_context(|| format!("it must be a whole number from {least} to {most}"))
}

pub(super) fn share(text: &str) -> Result<f64> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.context("it must be a number from 0 to 1")
}

pub(super) fn size<T: TryFrom<u64>>(text: &str, limits: RangeInclusive<u64>) -> Result<T> {
    let Ok(ByteSize(bytes)) = text.replace('_', "").parse() else {
        bail!("it must be a size, such as 100 or 128KiB");
    };
    let size = T::try_from(bytes).ok().filter(|_| limits.contains(&bytes));
    let (least, most) = (show_size(limits.start()), show_size(limits.end()));
    size.with_context(|| format!("it must be from {least} to {most}"))
}

/// In the largest unit that needs no rounding.
pub(super) fn show_size<T: Copy + TryInto<u64>>(bytes: &T) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let bytes = (*bytes).try_into().unwrap_or(u64::MAX);
    let unit = if bytes == 0 { 0 } else { bytes.trailing_zeros() as usize / 10 };
    format!("{} {}", bytes >> (10 * unit), UNITS[unit])
}

pub(super) fn duration(text: &str, limits: RangeInclusive<Duration>) -> Result<Duration> {
    let duration =
        humantime::parse_duration(text).context("it must be a duration, such as 5ms or 2s")?;
    let (least, most) = (show_duration(limits.start()), show_duration(limits.end()));
    ensure!(limits.contains(&duration), "it must be from {least} to {most}");
    Ok(duration)
}

pub(super) fn show_duration(duration: &Duration) -> String {
    humantime::format_duration(*duration).to_string()
}

pub(super) fn choice<T: Copy>(text: &str, choices: &[(impl AsRef<str>, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.as_ref().eq_ignore_ascii_case(text));
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| name.as_ref()).collect();
        anyhow!("it must be one of {}", names.join(", "))
    })
}

pub(super) fn rate(text: &str) -> Result<Rate> {
    if text.eq_ignore_ascii_case("max") {
        return Ok(Rate::Max);
    }
    if let Some(p99) = text.strip_prefix(SEARCH_PREFIX) {
        return Ok(Rate::Search { p99: duration(p99.trim(), SEARCH_P99S)? });
    }
    let bracketed = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let items: Vec<_> = bracketed.unwrap_or(text).split(',').collect();
    let is_thousands = |pair: &[&str]| {
        pair[0].trim().len() <= 3 && pair[1].len() == 3 && !pair[1].starts_with(' ')
    };
    ensure!(
        bracketed.is_some() || !items.windows(2).any(is_thousands),
        "a comma here could mark thousands or a list; write 12500 for one rate, or [12,500] for two"
    );
    ensure!(items.len() <= MAX_RATES, "there can be at most {MAX_RATES} rates");
    let mut rates = Vec::new();
    for item in items {
        let rate = count(item.trim(), RATES).context(
            "a rate is max, records a second, a list of those, or a search such as p99:10ms",
        )?;
        // Reports tell one run from another by its rate.
        ensure!(!rates.contains(&rate), "{rate} is listed twice");
        rates.push(rate);
    }
    Ok(Rate::Fixed(rates))
}

pub(super) fn show_rate(rate: &Rate) -> String {
    match rate {
        Rate::Max => "max".to_owned(),
        Rate::Fixed(rates) => rates.iter().map(u64::to_string).collect::<Vec<_>>().join(", "),
        Rate::Search { p99 } => format!("{SEARCH_PREFIX}{}", show_duration(p99)),
    }
}

/// Fit to be part of a file's name or a page as it is.
pub(super) fn name(text: &str) -> Result<String> {
    ensure!(
        text.starts_with(char::is_alphanumeric) && text.chars().all(is_plain),
        "a name must start with a letter or a digit, and have only those, '.', '-' and '_'"
    );
    ensure!(text.len() <= MAX_NAME_BYTES, "a name must be at most {MAX_NAME_BYTES} bytes");
    Ok(text.to_owned())
}

/// The nearest thing to `text` that [`name`] takes.
pub(super) fn to_name(text: &str) -> String {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = text.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
    let mut name = if words.is_empty() { "workload".to_owned() } else { words.join("-") };
    name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    name
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '.' | '-' | '_')
}

/// Text that was wrapped in its file becomes one line.
pub(super) fn line(text: &str) -> Result<String> {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(!line.contains(char::REPLACEMENT_CHARACTER), "it is not UTF-8; save the file as that");
    ensure!(!line.contains(char::is_control), "it must have no control characters");
    ensure!(line.len() <= MAX_LINE_BYTES, "it must be at most {MAX_LINE_BYTES} bytes");
    Ok(line)
}
