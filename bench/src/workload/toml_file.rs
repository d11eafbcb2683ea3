//! Reduces TOML to dotted keys, each with its value as it would be typed after `--set`.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use toml::{Table, Value};

pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    let mut flat = BTreeMap::new();
    flatten("", &text.parse()?, &mut flat)?;
    Ok(flat)
}

/// The parser bounds how deeply tables nest.
fn flatten(prefix: &str, table: &Table, flat: &mut BTreeMap<String, String>) -> Result<()> {
    for (key, value) in table {
        let key = format!("{prefix}{key}");
        let text = match value {
            Value::Table(table) => {
                flatten(&format!("{key}."), table, flat)?;
                continue;
            }
            Value::Array(items) => {
                items.iter().map(|item| scalar(&key, item)).collect::<Result<Vec<_>>>()?.join(", ")
            }
            _ => scalar(&key, value)?,
        };
        ensure!(flat.insert(key.clone(), text).is_none(), "{key:?} is set twice");
    }
    Ok(())
}

fn scalar(key: &str, value: &Value) -> Result<String> {
    Ok(match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        other => bail!("{key:?} cannot hold this {}", other.type_str()),
    })
}
