//! Apache Kafka's broker, tools and client, run from the jars that Maven resolves.

mod class_path;
mod node;

use std::process::Command;

use anyhow::Result;

#[derive(Clone, Copy, Debug)]
pub enum Jvm {
    /// The options of Kafka's own start script, for measurements.
    Tuned,
    /// Quick to start and light on the machine, for tests.
    Light,
}

impl Jvm {
    fn options(self) -> &'static [&'static str] {
        match self {
            Self::Tuned => &[
                "-Xms1g",
                "-Xmx1g",
                "-XX:+UseG1GC",
                "-XX:MaxGCPauseMillis=20",
                "-XX:InitiatingHeapOccupancyPercent=35",
                "-XX:+ExplicitGCInvokesConcurrent",
                "-XX:MaxInlineLevel=15",
            ],
            Self::Light => &["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
        }
    }
}

#[derive(Debug)]
pub struct Kafka {
    class_path: String,
    jvm: Jvm,
}

impl Kafka {
    /// Without this, Kafka never acts on a flush interval. At 1000 it would act on every other tick.
    pub(crate) const FLUSH_SCHEDULER: (&str, &str) = ("log.flush.scheduler.interval.ms", "100");

    /// Downloads the jars through `mvn`, unless an earlier call did.
    pub fn fetch(jvm: Jvm) -> Result<Self> {
        Ok(Self { class_path: class_path::resolve()?, jvm })
    }

    pub fn class_path(&self) -> &str {
        &self.class_path
    }

    /// Its version, and how its JVM is run.
    pub(crate) fn describe(&self) -> String {
        let jar = self.class_path.rsplit_once("/kafka-clients-").map(|(_, rest)| rest);
        let version = jar.and_then(|rest| rest.split_once(".jar")).unwrap_or_default().0;
        let java = Command::new("java").arg("--version").output().map(|java| java.stdout);
        let java = String::from_utf8_lossy(java.as_deref().unwrap_or_default());
        let java = java.lines().next().unwrap_or_default();
        format!("{version} on {java}, with {}", self.jvm.options().join(" "))
    }

    /// `java` with Kafka on its class path, ready for a class's or a source file's name.
    /// Warnings go to standard error.
    pub fn java(&self) -> Command {
        let mut command = Command::new("java");
        command.env("CLASSPATH", &self.class_path).args(self.jvm.options());
        command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
        // Tools print numbers in the user's locale otherwise.
        command.args(["-Duser.language=en", "-Duser.country=US"]);
        command
    }

    /// One of Kafka's tools, such as `DumpLogSegments`, ready for its arguments.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = self.java();
        command.arg(format!("org.apache.kafka.tools.{name}"));
        command
    }
}
