//! The two ways to name a moment. Each gives milliseconds since 1970.

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp};

/// A time with no offset is in UTC, as in Kafka's tool.
pub(super) fn at(text: &str) -> Result<i64, String> {
    let expected = |cause| format!("expected a time such as 2026-01-31T09:30:00+01:00: {cause}");
    let pieces = Pieces::parse(text).map_err(expected)?;
    let offset = match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
        (None, Some(_)) => return Err("give the zone as an offset, such as +01:00".into()),
        (offset, _) => offset.unwrap_or(Offset::UTC),
    };
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Ok(millis(offset.to_timestamp(civil).map_err(expected)?))
}

pub(super) fn ago(text: &str) -> Result<i64, String> {
    let expected = |cause| format!("expected a duration such as P1DT12H or 90m: {cause}");
    let span: Span = text.parse().map_err(expected)?;
    if span.is_negative() {
        return Err("the duration is counted back from now, so it cannot be negative".into());
    }
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err("months and years vary in length: use days, or PT5M for minutes".into());
    }
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).map_err(expected)?;
    Ok(millis(Timestamp::now().checked_sub(duration).map_err(expected)?))
}

/// On the wire a negative time is no time, but a code such as "the latest offset".
fn millis(moment: Timestamp) -> i64 {
    moment.as_millisecond().max(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_utc_unless_it_has_an_offset() {
        for text in [
            "2020-01-02T00:00:00.000",
            "2020-01-02T00:00:00Z",
            "2020-01-02T01:30:00.000+01:30",
            "2020-01-01 19:00-05",
            "2020-01-02",
        ] {
            assert_eq!(at(text), Ok(1_577_923_200_000), "{text}");
        }
        assert_eq!(at("1969-12-31T23:59:59.999"), Ok(0));
    }

    #[test]
    fn an_unclear_time_or_duration_is_refused() {
        for text in ["01/02/2020", "2020-02-30T00:00", "2020-01-02T00:00[Europe/Paris]", ""] {
            assert!(at(text).is_err(), "{text}");
        }
        for text in ["P5M", "-PT5M", "5", "P7000000D", ""] {
            assert!(ago(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_counts_back_from_now() {
        for (text, minutes) in [("P1DT1H", 1500), ("PT5M", 5), ("90m", 90)] {
            let before = Timestamp::now().as_millisecond();
            let now = ago(text).unwrap() + minutes * 60_000;
            assert!((before..=Timestamp::now().as_millisecond()).contains(&now), "{text}");
        }
    }
}
