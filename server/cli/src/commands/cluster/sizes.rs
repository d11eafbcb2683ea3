//! Amounts of bytes, as people write them.

const UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

/// Such as `512` or `1.5G`.
pub(super) fn show(bytes: u64) -> String {
    match (bytes.checked_ilog(1024).unwrap_or(0) as usize).min(UNITS.len() - 1) {
        0 => bytes.to_string(),
        power => format!("{:.1}{}", bytes as f64 / (1u64 << (10 * power)) as f64, UNITS[power]),
    }
}

pub(super) fn parse(text: &str) -> Result<u64, &'static str> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit));
    let number = digits.parse::<i64>().ok().filter(|&number| number > 0);
    let bytes = number.zip(power).and_then(|(number, power)| number.checked_mul(1 << (10 * power)));
    bytes.map(i64::cast_unsigned).ok_or("expected a positive number of bytes, as in 500000 or 50M")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_powers_of_1024() {
        assert_eq!(["7", "2k", "50M"].map(parse), [Ok(7), Ok(2048), Ok(50 << 20)]);
        assert_eq!([0, 1023, 1536, 5 << 50].map(show), ["0", "1023", "1.5K", "5120.0T"]);
        for text in ["", "0", "-1", "M", "1.5M", "5 M", "5Mb", "9999999999T", "５"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
