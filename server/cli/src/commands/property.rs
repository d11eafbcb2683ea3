//! `KEY=VALUE` arguments, as Kafka's tools take them.

pub(super) type Property = (String, String);

pub(super) fn parse(text: &str) -> Result<Property, String> {
    match text.split_once('=').map(|(key, value)| (key.trim(), value)) {
        None | Some(("", _)) => Err("expected KEY=VALUE".into()),
        Some((key, value)) => Ok((key.into(), value.into())),
    }
}

/// Something that properties adjust.
pub(super) trait Adjustable: Default {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String>;

    /// For clap, so that a property which would do nothing is refused as a wrong flag is.
    fn property(text: &str) -> Result<Property, String> {
        let (key, value) = parse(text)?;
        Self::default().set(&key, &value)?;
        Ok((key, value))
    }

    fn with(properties: &[Property]) -> Self {
        let mut adjusted = Self::default();
        for (key, value) in properties {
            adjusted.set(key, value).expect("it was tried when the arguments were parsed");
        }
        adjusted
    }
}

pub(super) fn switch(value: &str) -> Result<bool, String> {
    value.trim().to_lowercase().parse().map_err(|_| "expected true or false".into())
}

pub(super) const UNKNOWN: &str = "there is no such property; --help lists them";
