//! A setting's value, once parsed.

use std::fmt;
use std::time::Duration;

/// What is shown in place of a secret.
pub(crate) const HIDDEN: &str = "[hidden]";

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Boolean(bool),
    Integer(i64),
    Double(f64),
    Text(String),
    List(Vec<String>),
    Secret(Secret),
}

impl Value {
    /// Its text, even if that is a secret.
    pub(crate) fn exposed(&self) -> String {
        match self {
            Self::Secret(secret) => secret.expose().to_owned(),
            other => other.to_string(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) | Self::Secret(Secret(text)) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Boolean(_) | Self::Integer(_) | Self::Double(_) => false,
        }
    }
}

/// As Kafka's DescribeConfigs spells values.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Double(value) => f.write_str(&format!("{value:?}").replace('e', "E")),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.join(",")),
            Self::Secret(secret) => write!(f, "{secret:?}"),
        }
    }
}

/// Text that no formatting reveals.
#[derive(Clone, PartialEq)]
pub struct Secret(pub(crate) String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// Typed access by name. The table fixes each setting's type and range and the parser enforces
/// them, so a panic here means that the code and the table disagree, whatever the input.
pub(crate) trait Lookup {
    fn value(&self, name: &str) -> Option<Value>;

    fn boolean(&self, name: &str) -> bool {
        match self.value(name) {
            Some(Value::Boolean(value)) => value,
            other => panic!("{name} is {other:?}, not a boolean"),
        }
    }

    fn integer<T: TryFrom<i64>>(&self, name: &str) -> T {
        self.optional(name).unwrap_or_else(|| panic!("{name} is unset or out of range"))
    }

    /// `None` if unset or out of `T`'s range, as Kafka's -1 for "no limit" is of an unsigned type.
    fn optional<T: TryFrom<i64>>(&self, name: &str) -> Option<T> {
        match self.value(name)? {
            Value::Integer(value) => value.try_into().ok(),
            other => panic!("{name} is {other:?}, not an integer"),
        }
    }

    fn double(&self, name: &str) -> f64 {
        match self.value(name) {
            Some(Value::Double(value)) => value,
            other => panic!("{name} is {other:?}, not a number"),
        }
    }

    fn milliseconds(&self, name: &str) -> Duration {
        Duration::from_millis(self.integer(name))
    }

    fn text(&self, name: &str) -> String {
        self.value(name).map(|value| value.to_string()).unwrap_or_default()
    }

    fn list(&self, name: &str) -> Vec<String> {
        match self.value(name) {
            Some(Value::List(items)) => items,
            None => Vec::new(),
            other => panic!("{name} is {other:?}, not a list"),
        }
    }
}

/// A user's text, made safe for one line of a log or a terminal.
pub fn printable(text: &str) -> String {
    const MAX_CHARS: usize = 400;
    let mut shown = String::new();
    for (index, char) in text.chars().enumerate() {
        match char {
            _ if index == MAX_CHARS => return shown + "...",
            '"' | '\'' | '\\' => shown.push(char),
            _ => shown.extend(char.escape_debug()),
        }
    }
    shown
}
