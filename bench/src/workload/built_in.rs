//! The standard workloads, which the binary carries.

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../workloads/", $name, ".toml")))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "bulk",
    "thin",
    "keyed",
    "trickle",
    "steady",
    "ladder",
    "search",
    "ingest",
    "tail",
    "backlog",
    "rolls",
    "updates",
    "retention",
    "compaction",
    "tls",
    "replicated-bulk",
    "replicated-steady"
];

/// In the order that they are best run and shown.
pub fn built_in_names() -> Vec<&'static str> {
    FILES.iter().map(|&(name, _)| name).collect()
}

pub(super) fn text(name: &str) -> Option<&'static str> {
    FILES.iter().find(|&&(known, _)| known == name).map(|&(_, text)| text)
}
