//! SeaweedFS, an S3 server, on loopback with one bucket and static keys. Dropping it removes its data.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use serde_json::json;
use skidway_harness::Port;
use tokio::runtime::{Builder, Runtime};
use ureq::Agent;

use crate::broker::{Home, PATIENCE};
use crate::options::Setting;
use crate::{Process, wait};

const BUCKET: &str = "skidway";
const PREFIX: &str = "tier";

/// The flag of each port that it listens on.
const PORTS: [&str; 8] = [
    "s3.port",
    "filer.port",
    "master.port",
    "volume.port",
    "s3.port.grpc",
    "filer.port.grpc",
    "master.port.grpc",
    "volume.port.grpc",
];

const FLAGS: &str = "server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -dir=. \
    -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock \
    -master.peers=none -master.volumeSizeLimitMB=2048 -volume.max=64 -volume.minFreeSpace=100MiB";

pub struct Seaweed {
    process: Process,
    _home: Home,
    ports: [Port; PORTS.len()],
    client: AmazonS3,
    runtime: Runtime,
}

impl Seaweed {
    pub const ACCESS_KEY: &str = "skidway-access-key";
    pub const SECRET_KEY: &str = "skidway-secret-key";

    /// Runs `program` with its data under `dir`. A real store has machines of its own, so this one gets
    /// only the CPU time that nothing else wants, if it `gives_way`.
    pub fn start(program: &Path, dir: &Path, gives_way: bool) -> Result<Self> {
        let (home, ports) = (Home::under(dir)?, PORTS.map(|_| Port::reserve()));
        let credentials = [json!({"accessKey": Self::ACCESS_KEY, "secretKey": Self::SECRET_KEY})];
        let actions = ["Admin", "Read", "Write", "List"];
        let identity = json!({"name": BUCKET, "credentials": credentials, "actions": actions});
        fs::write(home.path().join("s3.json"), json!({"identities": [identity]}).to_string())?;

        let mut command = Command::new("nice");
        let program = fs::canonicalize(program).unwrap_or(program.to_owned());
        command.args(["-n", if gives_way { "19" } else { "0" }]).arg(program);
        // By default it makes seven volumes at a time.
        command.env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1");
        command.current_dir(home.path()).args(FLAGS.split_whitespace());
        command.args(
            PORTS.iter().zip(&ports).map(|(flag, it)| format!("-{flag}={}", it.address().port())),
        );
        let client = AmazonS3Builder::new()
            .with_endpoint(format!("http://{}", ports[0].address()))
            .with_allow_http(true)
            .with_bucket_name(BUCKET)
            .with_access_key_id(Self::ACCESS_KEY)
            .with_secret_access_key(Self::SECRET_KEY)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .build()?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let process = Process::spawn("SeaweedFS", &mut command, None)?;

        let mut store = Self { process, _home: home, ports, client, runtime };
        let served = wait::until("SeaweedFS to serve", PATIENCE, || {
            store.process.ensure_running()?;
            Ok(store.make_bucket().ok())
        });
        served.with_context(|| store.process.last_words()).map(|()| store)
    }

    pub fn address(&self) -> SocketAddr {
        self.ports[0].address()
    }

    /// Those of a broker that reaches it at `endpoint`.
    pub fn settings(endpoint: SocketAddr) -> Vec<Setting> {
        let settings = [
            ("remote.log.storage.system.enable", "true".to_owned()),
            ("skidway.tiering.url", format!("s3://{BUCKET}/{PREFIX}")),
            ("skidway.tiering.endpoint", format!("http://{endpoint}")),
            ("skidway.tiering.access.key", Self::ACCESS_KEY.to_owned()),
            ("skidway.tiering.secret.key", Self::SECRET_KEY.to_owned()),
        ];
        settings.map(|(key, value)| (key.to_owned(), value)).into()
    }

    /// The keys of all that brokers have put there, but for their marker.
    pub fn objects(&self) -> Result<Vec<String>> {
        let listed = self.client.list(Some(&PREFIX.into())).map_ok(|it| it.location.to_string());
        let mut keys: Vec<String> = self.runtime.block_on(listed.try_collect())?;
        keys.retain(|key| !key.ends_with("/marker"));
        Ok(keys)
    }

    /// Downloads these objects whole, on this thread, and gives their size.
    pub(crate) fn download(&self, keys: &[String], at_once: usize) -> Result<u64> {
        let add = async |total, bytes| Ok(total + bytes);
        let download = async |key: &String| {
            let body = self.client.get(&key.as_str().into()).await?.into_stream();
            body.map_ok(|piece| piece.len() as u64).try_fold(0, add).await
        };
        let downloads = stream::iter(keys).map(download).buffer_unordered(at_once);
        Ok(self.runtime.block_on(downloads.try_fold(0, add))?)
    }

    /// Succeeds once the bucket takes an object. One this large is kept in a volume, as parts are.
    fn make_bucket(&self) -> Result<()> {
        let agent = Agent::config_builder().proxy(None).http_status_as_error(false).build();
        let bucket = format!("http://{}/buckets/{BUCKET}/", self.ports[1].address());
        Agent::new_with_config(agent).post(bucket).send_empty()?;
        self.runtime.block_on(self.client.put(&"ready".into(), vec![0; 1 << 20].into()))?;
        Ok(())
    }
}

impl Drop for Seaweed {
    /// It puts these sockets in `/tmp`, whatever it is told. A failure only leaves them there.
    fn drop(&mut self) {
        drop(self.process.kill());
        for (flag, port) in PORTS.iter().zip(&self.ports) {
            if let Some(service) = flag.strip_suffix(".port.grpc") {
                let port = port.address().port();
                drop(fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{port}.sock")));
            }
        }
    }
}
