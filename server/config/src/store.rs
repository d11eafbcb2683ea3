//! Where the object store is, and how to be let in.

use std::path::PathBuf;

use crate::report::Findings;
use crate::resolve::Values;
use crate::value::{Lookup, Secret, Value};

pub(crate) const ENABLE: &str = "remote.log.storage.system.enable";
const URL: &str = "skidway.tiering.url";
const ENDPOINT: &str = "skidway.tiering.endpoint";
const ACCESS_KEY: &str = "skidway.tiering.access.key";
const SECRET_KEY: &str = "skidway.tiering.secret.key";

#[derive(Clone, Debug, PartialEq)]
pub enum StoreSettings {
    Directory(PathBuf),
    Bucket(Bucket),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bucket {
    pub cloud: Cloud,
    pub name: String,
    /// Without a slash at either end. It may be empty.
    pub prefix: String,
    /// It holds no password.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    /// `None` only if the operator has asked for the environment's.
    pub keys: Option<Keys>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    S3,
    Gcs,
    Azure,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Keys {
    /// Empty for GCS.
    pub access: Secret,
    pub secret: Secret,
}

/// The setting that is at fault, and what is wrong. Neither quotes a value.
type Fault = (&'static str, String);

impl StoreSettings {
    pub(crate) fn new(values: &Values, findings: &mut Findings) -> Option<Self> {
        let (name, text) = match (values.boolean(ENABLE), given(values, URL)) {
            (false, None) => return None,
            (false, Some(_)) => (URL, format!("No effect until `{ENABLE}` is true.")),
            // Kafka's file names a plug-in instead, and must start this broker as it is.
            (true, None) => (ENABLE, format!("Tiered storage stays off until `{URL}` is set.")),
            (true, Some(url)) => {
                let refuse = |(name, text): Fault| findings.refuse_any(values, &[name, URL], text);
                return Self::read(values, &url).map_err(refuse).ok();
            }
        };
        values.winner(name).inspect(|assignment| findings.caution(assignment, text));
        None
    }

    pub(crate) fn is_given(values: &Values) -> bool {
        values.boolean(ENABLE) && given(values, URL).is_some()
    }

    fn read(values: &Values, url: &str) -> Result<Self, Fault> {
        let malformed = || {
            let forms = "s3://bucket/prefix, gs://bucket/prefix, az://container/prefix";
            (URL, format!("Expected {forms} or file:///directory, with no password or query."))
        };
        let (scheme, rest) = url.split_once("://").ok_or_else(malformed)?;
        let cloud = match scheme.to_ascii_lowercase().as_str() {
            "file" if rest.starts_with('/') => return Ok(Self::Directory(rest.into())),
            "s3" => Cloud::S3,
            "gs" => Cloud::Gcs,
            "az" => Cloud::Azure,
            _ => return Err(malformed()),
        };
        let mut parts = rest.trim_end_matches('/').split('/');
        if !parts.clone().all(is_plain) {
            return Err(malformed());
        }
        Ok(Self::Bucket(Bucket {
            cloud,
            name: parts.next().unwrap_or_default().to_owned(),
            prefix: Vec::from_iter(parts).join("/"),
            endpoint: endpoint(values)?,
            region: given(values, "skidway.tiering.region"),
            keys: keys(values, cloud)?,
        }))
    }
}

fn given(values: &Values, name: &str) -> Option<String> {
    values.value(name).as_ref().map(Value::exposed).filter(|text| !text.is_empty())
}

/// Whether it is a name that no store escapes or takes for something else.
fn is_plain(part: &str) -> bool {
    !matches!(part, "" | "." | "..")
        && part.chars().all(|char| char.is_ascii_alphanumeric() || "-_.=".contains(char))
}

fn endpoint(values: &Values) -> Result<Option<String>, Fault> {
    let Some(endpoint) = given(values, ENDPOINT) else { return Ok(None) };
    let rest = endpoint.strip_prefix("https://").or_else(|| endpoint.strip_prefix("http://"));
    let is_allowed = |char: char| char.is_ascii_alphanumeric() || "-_.:/[]".contains(char);
    match rest.filter(|rest| !rest.is_empty() && rest.chars().all(is_allowed)) {
        Some(_) => Ok(Some(endpoint.trim_end_matches('/').to_owned())),
        None => {
            let text = "Expected https://host:port or http://host:port, with no password or query.";
            Err((ENDPOINT, text.to_owned()))
        }
    }
}

fn keys(values: &Values, cloud: Cloud) -> Result<Option<Keys>, Fault> {
    let credentials = "skidway.tiering.credentials";
    if values.text(credentials) == "environment" {
        let unused = [ACCESS_KEY, SECRET_KEY].into_iter().find(|it| given(values, it).is_some());
        let text = format!("It would not be used, since `{credentials}` is `environment`.");
        return unused.map_or(Ok(None), |name| Err((name, text)));
    }
    let key = |name| {
        let text = format!("Set `{name}`, or else set `{credentials}` to `environment`.");
        given(values, name).map(Secret).ok_or((URL, text))
    };
    let access = if cloud == Cloud::Gcs { Secret(String::new()) } else { key(ACCESS_KEY)? };
    Ok(Some(Keys { access, secret: key(SECRET_KEY)? }))
}
