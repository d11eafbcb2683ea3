//! What a node shows of itself, against what each test has done to it.

mod cluster;
mod disk;
mod groups;
mod logs;
mod names;
mod requests;

use serde_json::Value;

/// The whole lines that a node has logged, all of which must be JSON.
fn json_lines(stderr: &str) -> Vec<Value> {
    let lines = stderr.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"))).collect()
}

fn has_line(stderr: &str, fields: &Value) -> bool {
    let fields = fields.as_object().unwrap();
    json_lines(stderr).iter().any(|line| fields.iter().all(|(key, value)| line[key] == *value))
}
