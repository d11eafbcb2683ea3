//! From a name or a path, and overrides, to a workload that can be run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{
    Acks, Cleanup, Workload, built_in, built_in_names, keys, open_messaging, toml_file, value,
};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// A broker remembers this many batches of each producer.
const MAX_IDEMPOTENT_IN_FLIGHT: usize = 5;
/// Each producer has a queue for each partition.
const MAX_STREAMS: usize = 10_000_000;
/// Each group has a counter for each of those queues.
const MAX_COUNTERS: usize = 100_000_000;

/// By key. Only a key's last value is parsed, so an override can mend a file that is past a limit.
type Settings = BTreeMap<String, Setting>;

struct Setting {
    origin: String,
    text: String,
}

impl Workload {
    /// Takes a built-in's name, or the path of a TOML or OpenMessaging YAML file.
    pub fn load(name_or_path: &str, overrides: &[(String, String)]) -> Result<Self> {
        let mut settings = match built_in::text(name_or_path) {
            Some(text) => from_toml(name_or_path, text)?,
            None => from_file(name_or_path)?,
        };
        for (key, text) in overrides {
            let setting = Setting { origin: "--set".to_owned(), text: text.clone() };
            settings.insert(key.trim().to_owned(), setting);
        }

        let stem = Path::new(name_or_path).file_stem().unwrap_or_default();
        let mut workload =
            Self { name: value::to_name(&stem.to_string_lossy()), ..Self::default() };
        for (key, Setting { origin, text }) in &settings {
            keys::set(&mut workload, key, text.trim())
                .with_context(|| format!("{origin}: {} = {text:?}", key.escape_debug()))?;
        }
        if !settings.contains_key("idempotent") {
            workload.idempotent = workload.allows_idempotence();
        }
        workload.check_together().context(name_or_path.to_owned())?;
        Ok(workload)
    }

    fn allows_idempotence(&self) -> bool {
        self.acks == Acks::All && self.in_flight <= MAX_IDEMPOTENT_IN_FLIGHT
    }

    fn check_together(&self) -> Result<()> {
        ensure!(
            !self.idempotent || self.allows_idempotence(),
            "idempotent = true needs acks = all and in_flight of at most {MAX_IDEMPOTENT_IN_FLIGHT}"
        );
        // Among several producers, only the broker knows whose write to a key came last.
        ensure!(
            self.cleanup != Cleanup::Compaction || (self.keys > 0 && self.producers == 1),
            "cleanup = compaction needs keys, and only one producer"
        );
        let streams = self.producers * self.partitions;
        for (what, product, most) in [
            (
                "consumer_groups x consumers",
                self.consumer_groups * self.consumers,
                keys::MAX_CONSUMERS,
            ),
            ("producers x partitions", streams, MAX_STREAMS),
            (
                "producers x partitions x consumer_groups",
                streams * self.consumer_groups,
                MAX_COUNTERS,
            ),
        ] {
            ensure!(product <= most, "{what} is {product}, and must be at most {most}");
        }
        Ok(())
    }
}

fn from_file(path: &str) -> Result<Settings> {
    let text = || read(path).with_context(|| format!("cannot read {path}"));
    let extension = Path::new(path).extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str() {
        Some("toml") => from_toml(path, &text()?),
        Some("yaml" | "yml") => {
            let mapped = open_messaging::parse(&text()?).context(path.to_owned())?.into_iter();
            let settings = mapped.map(|(key, fields, text)| {
                (key.to_owned(), Setting { origin: format!("{path}: {fields}"), text })
            });
            Ok(settings.collect())
        }
        _ => bail!(
            "there is no workload {path:?}: give a file that ends in .toml, .yaml or .yml, or one of {}",
            built_in_names().join(", ")
        ),
    }
}

fn from_toml(origin: &str, text: &str) -> Result<Settings> {
    let mut own = toml_file::parse(text).context(origin.to_owned())?;
    let mut settings = Settings::new();
    if let Some(base) = own.remove("base") {
        let text = built_in::text(&base).with_context(|| {
            format!("{origin}: base = {base:?}: it must be one of {}", built_in_names().join(", "))
        })?;
        settings = from_toml(&base, text)?;
        // The base's sentence would misdescribe whatever differs from it.
        settings.remove("about");
    }
    for (key, text) in own {
        settings.insert(key, Setting { origin: origin.to_owned(), text });
    }
    Ok(settings)
}

/// Bytes that are not UTF-8 become U+FFFD, which is harmless in a comment and refused in a value.
fn read(path: &str) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than {MAX_FILE_BYTES} bytes");
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.contains('\0'), "it is not text; save it as UTF-8");
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text.into_owned())
}
