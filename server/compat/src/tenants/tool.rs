//! `kafka-configs`.

use anyhow::{Result, ensure};

use crate::rig::{self, Rig, eventually, refusal, with_log};

pub(super) fn manages_quotas_and_credentials(rig: &Rig) -> Result<()> {
    let broker = rig.start_subject(&[])?;
    let run = |arguments: &str| {
        let mut tool = rig.kafka.tool("ConfigCommand");
        tool.args(["--bootstrap-server", &broker.address().to_string()]);
        rig::run("ConfigCommand", tool.args(arguments.split(' ')), "")
    };
    let steps = || {
        run("--alter --user alice --add-config producer_byte_rate=1024,request_percentage=50")?;
        run("--alter --user alice --add-config SCRAM-SHA-512=[iterations=8192,password=secret]")?;
        run("--alter --user alice --delete-config request_percentage")?;
        let wanted = ["producer_byte_rate=1024.0", "SCRAM-SHA-512=iterations=8192"];
        let is_right = |shown: &String| {
            wanted.iter().all(|it| shown.contains(it)) && !shown.contains("request_percentage")
        };
        eventually("both changes", || run("--describe --entity-type users"), is_right)?;

        run("--alter --ip 127.0.0.9 --add-config connection_creation_rate=20")?;
        let shown = run("--describe --entity-type ips")?;
        ensure!(rig.control || shown.contains("connection_creation_rate=20.0"), "{shown}");
        let mutations = || run("--alter --client app --add-config controller_mutation_rate=5");
        if rig.control { Ok(()) } else { refusal(mutations(), "is not enforced") }
    };
    with_log(&broker, steps())
}
