//! A client's properties, as Kafka's tools take them.

use std::collections::BTreeMap;
use std::path::Path;

use skidway_security::ClientSecurity;

use crate::report::{Findings, Refusal};
use crate::resolve::parse;
use crate::source::{Origin, Sources};
use crate::table::{Setting, security};

/// Reads how to connect and log in. Keys about anything else are passed over.
pub fn client_security(file: &Path) -> Result<ClientSecurity, Refusal> {
    let mut findings = Findings::default();
    let entries = Sources { file: Some(file.into()), ..Sources::default() }.read(&mut findings);
    let (mut given, mut origins) = (BTreeMap::new(), BTreeMap::new());
    for entry in entries {
        let key = entry.key.to_ascii_lowercase();
        let setting = match key.as_str() {
            "security.protocol" => Some(Setting::new("security.protocol", security::PROTOCOL)),
            "sasl.mechanism" => Some(Setting::new("sasl.mechanism", security::MECHANISM)),
            name => security::of_a_connection(name).copied(),
        };
        match setting.map(|setting| parse(&setting, &entry.value)) {
            Some(Ok(value)) => drop(given.insert(key.clone(), value.exposed())),
            Some(Err(text)) => findings.problem(entry.origin.clone(), Some(key.clone()), text),
            None => {}
        }
        origins.insert(key, entry.origin);
    }
    let whole = Origin::File { path: file.into(), line: None };
    // Going on without them would send a password, or records, in the clear.
    if !given.is_empty() && !given.contains_key("security.protocol") {
        let text = "It is not set, so the file's TLS and SASL settings would not be used.";
        findings.problem(whole.clone(), Some("security.protocol".into()), text.into());
    }
    if !findings.has_problems() {
        match ClientSecurity::from_properties(&given) {
            Ok(security) => return Ok(security),
            Err(fault) => findings.problem(
                origins.remove(&fault.key).unwrap_or(whole),
                Some(fault.key),
                fault.text,
            ),
        }
    }
    Err(findings.into_refusal())
}
