//! Makes an `object_store` from the settings.
//!
//! With no keys, `object_store` asks the cloud's metadata service. The settings have none only if the
//! operator chose that, and only then is the environment read.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, Result, RetryConfig};
use skidway_config::{Bucket, Cloud, StoreSettings};

use super::StartError;
use super::listing::Lister;
use super::objects::{Objects, hide};

/// Few, since whoever made the call tries again, and a consumer is to hear of a failure soon.
const RETRIES: usize = 2;

/// Two views of one client.
type Views = (Box<dyn ObjectStore>, Box<dyn PaginatedListStore>);

pub(super) fn connect(settings: &StoreSettings, timeout: Duration) -> Result<Objects, StartError> {
    let bucket = match settings {
        StoreSettings::Directory(root) => return directory(root),
        StoreSettings::Bucket(bucket) => bucket,
    };
    let keys = bucket.keys.iter().cloned();
    let secrets = Vec::from_iter(keys.flat_map(|keys| [keys.secret, keys.access]));
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: RETRIES, retry_timeout: timeout };
    let is_plain = bucket.endpoint.as_ref().is_some_and(|it| it.starts_with("http://"));
    // A machine with no certificates can still use a store without TLS.
    let options = ClientOptions::new()
        .with_timeout(timeout)
        .with_allow_http(is_plain)
        .with_no_system_certificates(is_plain && bucket.keys.is_some());

    let store = match bucket.cloud {
        Cloud::S3 => s3(bucket, options, retry),
        Cloud::Gcs => gcs(bucket, options, retry),
        Cloud::Azure => azure(bucket, options, retry),
    };
    let (store, pages) =
        store.map_err(|error| StartError::Settings(hide(&secrets, error.to_string())))?;
    Ok(Objects {
        store: Box::new(PrefixStore::new(store, bucket.prefix.as_str())),
        lister: Lister::Bucket { store: pages, prefix: bucket.prefix.as_str().into() },
        name: format!("{}/{}", bucket.name, bucket.prefix),
        root: None,
        secrets,
        marker: OnceLock::new(),
    })
}

/// It need not be there yet: a mount that is away is an outage like any other.
fn directory(root: &Path) -> Result<Objects, StartError> {
    let prefix = object_store::path::Path::from_absolute_path(root)
        .map_err(|error| StartError::Settings(error.to_string()))?;
    Ok(Objects {
        store: Box::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix)),
        lister: Lister::Directory(root.to_owned()),
        name: root.display().to_string(),
        root: Some(root.to_owned()),
        secrets: Vec::new(),
        marker: OnceLock::new(),
    })
}

fn views(store: impl ObjectStore + PaginatedListStore + Clone) -> Views {
    (Box::new(store.clone()), Box::new(store))
}

fn s3(bucket: &Bucket, options: ClientOptions, retry: RetryConfig) -> Result<Views> {
    let mut builder = bucket.keys.as_ref().map_or_else(AmazonS3Builder::from_env, |keys| {
        let builder = AmazonS3Builder::new().with_access_key_id(keys.access.expose());
        builder.with_secret_access_key(keys.secret.expose())
    });
    if let Some(endpoint) = &bucket.endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    if let Some(region) = &bucket.region {
        builder = builder.with_region(region);
    }
    // Every upload is read back, so hashing it for the signature would add nothing.
    let builder = builder.with_bucket_name(&bucket.name).with_unsigned_payload(true);
    builder.with_client_options(options).with_retry(retry).build().map(views)
}

fn gcs(bucket: &Bucket, options: ClientOptions, retry: RetryConfig) -> Result<Views> {
    let mut builder =
        bucket.keys.as_ref().map_or_else(GoogleCloudStorageBuilder::from_env, |keys| {
            GoogleCloudStorageBuilder::new().with_service_account_key(keys.secret.expose())
        });
    if let Some(endpoint) = &bucket.endpoint {
        builder = builder.with_base_url(endpoint);
    }
    let builder = builder.with_bucket_name(&bucket.name);
    builder.with_client_options(options).with_retry(retry).build().map(views)
}

fn azure(bucket: &Bucket, options: ClientOptions, retry: RetryConfig) -> Result<Views> {
    let mut builder = bucket.keys.as_ref().map_or_else(MicrosoftAzureBuilder::from_env, |keys| {
        let builder = MicrosoftAzureBuilder::new().with_account(keys.access.expose());
        builder.with_access_key(keys.secret.expose()).with_credential_type("access_key")
    });
    if let Some(endpoint) = &bucket.endpoint {
        builder = builder.with_endpoint(endpoint.clone());
    }
    let builder = builder.with_container_name(&bucket.name);
    builder.with_client_options(options).with_retry(retry).build().map(views)
}
