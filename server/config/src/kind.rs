//! The types of settings, and how text becomes a value of one.

use crate::value::{Secret, Value};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Boolean,
    Integer(Integer),
    Double,
    /// A double from 0 to 1.
    Ratio,
    Choice(&'static [&'static str]),
    Form(Form),
    Text,
    Path,
    /// The name of a Java class.
    Class,
    Secret,
    List(&'static Kind),
}

/// Text with a syntax of its own, such as an address.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub(crate) looks_like: &'static str,
    pub(crate) accepts: fn(&str) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Integer {
    pub width: Width,
    pub min: i64,
    pub max: i64,
    /// Valid although it is out of range.
    special: Option<i64>,
    step: i64,
    unit: Unit,
}

/// Kafka's three integer types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Short,
    Int,
    Long,
}

#[derive(Clone, Copy, Debug)]
enum Unit {
    None,
    Bytes,
    Time { name: &'static str, ms: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// What people write in files: units, trailing remarks and any letter case.
    Operator,
    /// What Kafka takes over the wire, so that a topic made here can be made there.
    Kafka,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mismatch {
    Syntax,
    Below(i64),
    Above(i64),
}

pub(crate) const KIB: i64 = 1 << 10;
pub(crate) const MIB: i64 = 1 << 20;
pub(crate) const GIB: i64 = 1 << 30;
pub(crate) const MINUTE_MS: i64 = 60_000;
pub(crate) const HOUR_MS: i64 = 60 * MINUTE_MS;

pub(crate) const SHORT: Integer = Integer::new(Width::Short, i16::MAX as i64);
pub(crate) const INT: Integer = Integer::new(Width::Int, i32::MAX as i64);
pub(crate) const LONG: Integer = Integer::new(Width::Long, i64::MAX);

impl Kind {
    pub(crate) fn parse(&self, text: &str, dialect: Dialect) -> Result<Value, Mismatch> {
        let text = match text.split_once('#') {
            Some((value, _)) if dialect == Dialect::Operator && !self.is_free_text() => value,
            _ => text,
        };
        let text = text.trim();
        let value = match self {
            Self::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Boolean),
            Self::Integer(integer) => Some(Value::Integer(integer.parse(text, dialect)?)),
            Self::Double => text.parse().ok().filter(|n: &f64| !n.is_nan()).map(Value::Double),
            Self::Ratio => match text.parse::<f64>() {
                Ok(ratio) if ratio < 0.0 => return Err(Mismatch::Below(0)),
                Ok(ratio) if ratio > 1.0 => return Err(Mismatch::Above(1)),
                parsed => parsed.ok().filter(|ratio| !ratio.is_nan()).map(Value::Double),
            },
            Self::Choice(choices) => choices
                .iter()
                .find(|choice| match dialect {
                    Dialect::Operator => choice.eq_ignore_ascii_case(text),
                    Dialect::Kafka => **choice == text,
                })
                .map(|choice| Value::Text((*choice).to_owned())),
            Self::Form(form) => (form.accepts)(text).then(|| Value::Text(text.to_owned())),
            Self::Text | Self::Path | Self::Class => Some(Value::Text(text.to_owned())),
            Self::Secret => Some(Value::Secret(Secret(text.to_owned()))),
            Self::List(_) if text.is_empty() => Some(Value::List(Vec::new())),
            Self::List(_) => Some(self.parse_items(text.split(','), dialect)?),
        };
        value.ok_or(Mismatch::Syntax)
    }

    pub(crate) fn parse_items<'a>(
        &self,
        items: impl Iterator<Item = &'a str>,
        dialect: Dialect,
    ) -> Result<Value, Mismatch> {
        let Self::List(kind) = self else { return Err(Mismatch::Syntax) };
        items
            .filter(|item| dialect == Dialect::Kafka || !item.trim().is_empty())
            .map(|item| Ok(kind.parse(item, dialect)?.to_string()))
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    /// Whether any character, `#` included, may be part of a value.
    pub(crate) fn is_free_text(&self) -> bool {
        match self {
            Self::List(item) => item.is_free_text(),
            _ => matches!(self, Self::Text | Self::Path | Self::Class | Self::Secret),
        }
    }

    /// Completes "expected ...".
    pub(crate) fn expected(&self) -> String {
        match self {
            Self::Boolean => "true or false".to_owned(),
            Self::Integer(integer) => integer.expected(),
            Self::Double => "a number".to_owned(),
            Self::Ratio => "a number from 0 to 1".to_owned(),
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
            Self::Form(form) => form.looks_like.to_owned(),
            Self::Text | Self::Class | Self::Secret => "text".to_owned(),
            Self::Path => "a path".to_owned(),
            Self::List(item) => format!("a list, each item {}", item.expected()),
        }
    }
}

impl From<Integer> for Kind {
    fn from(integer: Integer) -> Self {
        Self::Integer(integer)
    }
}

impl Integer {
    const fn new(width: Width, max: i64) -> Self {
        Self { width, min: -max - 1, max, special: None, step: 1, unit: Unit::None }
    }

    pub(crate) fn at_least(self, min: i64) -> Self {
        Self { min, ..self }
    }

    pub(crate) fn between(self, min: i64, max: i64) -> Self {
        Self { min, max, ..self }
    }

    pub(crate) fn or(self, special: i64) -> Self {
        Self { special: Some(special), ..self }
    }

    pub(crate) fn multiple_of(self, step: i64) -> Self {
        Self { step, ..self }
    }

    pub(crate) fn bytes(self) -> Self {
        Self { unit: Unit::Bytes, ..self }
    }

    pub(crate) fn milliseconds(self) -> Self {
        Self { unit: Unit::Time { name: "milliseconds", ms: 1 }, ..self }
    }

    pub(crate) fn minutes(self) -> Self {
        Self { unit: Unit::Time { name: "minutes", ms: MINUTE_MS }, ..self }
    }

    pub(crate) fn hours(self) -> Self {
        Self { unit: Unit::Time { name: "hours", ms: HOUR_MS }, ..self }
    }

    fn parse(&self, text: &str, dialect: Dialect) -> Result<i64, Mismatch> {
        let value = match dialect {
            Dialect::Operator => self.unit.parse(text),
            Dialect::Kafka => text.parse().ok(),
        };
        let fits = |value: &i64| match self.width {
            Width::Short => i16::try_from(*value).is_ok(),
            Width::Int => i32::try_from(*value).is_ok(),
            Width::Long => true,
        };
        match value.filter(fits).ok_or(Mismatch::Syntax)? {
            value if Some(value) == self.special => Ok(value),
            value if value < self.min => Err(Mismatch::Below(self.min)),
            value if value > self.max => Err(Mismatch::Above(self.max)),
            value if value % self.step != 0 => Err(Mismatch::Syntax),
            value => Ok(value),
        }
    }

    fn expected(&self) -> String {
        let noun = match self.unit {
            Unit::None => "a whole number".to_owned(),
            Unit::Bytes => "a size in bytes".to_owned(),
            Unit::Time { name, .. } => format!("a time in whole {name}"),
        };
        let range = match (self.min, self.max) {
            (i64::MIN, _) => String::new(),
            (min, i64::MAX) => format!(", at least {min}"),
            (min, max) => format!(" from {min} to {max}"),
        };
        let step = (self.step > 1).then(|| format!(", a multiple of {}", self.step));
        let special = self.special.map(|special| format!(", or {special}"));
        [noun, range].into_iter().chain(step).chain(special).collect()
    }
}

impl Unit {
    /// Reads a number and an optional suffix, which must come to a whole number of this unit.
    fn parse(self, text: &str) -> Option<i64> {
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let suffix = text[number.len()..].to_ascii_lowercase();
        let number: i64 = number.trim_end().parse().ok()?;
        match self {
            _ if suffix.is_empty() => Some(number),
            _ if number < 0 => None,
            Self::None => None,
            Self::Bytes => number.checked_mul(match suffix.as_str() {
                "b" => 1,
                "k" | "kb" | "kib" => KIB,
                "m" | "mb" | "mib" => MIB,
                "g" | "gb" | "gib" => GIB,
                "t" | "tb" | "tib" => GIB * KIB,
                _ => return None,
            }),
            Self::Time { ms: unit_ms, .. } => {
                let ms = number.checked_mul(match suffix.as_str() {
                    "ms" => 1,
                    "s" => 1000,
                    "m" | "min" => MINUTE_MS,
                    "h" => HOUR_MS,
                    "d" => 24 * HOUR_MS,
                    _ => return None,
                })?;
                (ms % unit_ms == 0).then_some(ms / unit_ms)
            }
        }
    }
}
