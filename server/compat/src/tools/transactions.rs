//! `kafka-transactions`.

use anyhow::{Result, ensure};
use skidway_client::{Transactor, request};

use super::Tools;
use crate::batches::transactional;
use crate::rig::eventually;

const TOOL: &str = "TransactionsCommand";

/// No client can make a transaction hang, so this one's coordinator loses its topic.
pub(super) fn finds_and_aborts_a_hanging_one(tools: &Tools<'_>) -> Result<()> {
    let (topic, mut broker) = (tools.topic_of(&[3])?, tools.connect()?);
    let new = Transactor::named(tools.name);
    let init = || {
        broker.call(4, &new.find_coordinator())?;
        Ok(broker.call(5, &new.init(600_000))?)
    };
    let given = eventually("a producer", init, |given| given.error_code == 0)?;
    let it = Transactor { producer_id: given.producer_id, epoch: given.producer_epoch, ..new };
    broker.call(13, &it.produce(&topic, [(0, transactional(&it, 0))]))?;

    let id = it.producer_id.0;
    tools.prints(TOOL, "list", &[&format!("NAME 1 {id} Ongoing")])?;
    tools.prints(
        TOOL,
        "describe --transactional-id NAME",
        &[&format!("1 NAME {id} 0 Ongoing 600000"), "NAME-0"],
    )?;
    tools.prints(
        TOOL,
        "describe-producers --topic NAME --partition 0",
        &[&format!("{id} 0 -1 1 4 3")],
    )?;
    let hanging = || tools.run(TOOL, "find-hanging --broker-id 1");
    let row = format!("NAME 0 {id} 0 -1 3");
    ensure!(!tools.holds(&hanging()?, &row), "a live transaction is taken to be hanging");

    broker.call(6, &request::delete_topic(6, "__transaction_state"))?;
    ensure!(tools.holds(&hanging()?, &row), "the hanging transaction is not found");
    let mut stable = || -> Result<i64> {
        let latest = request::list_offsets(&topic, 0, request::LATEST).with_isolation_level(1);
        Ok(broker.call(10, &latest)?.topics[0].partitions[0].offset)
    };
    ensure!(stable()? == 3, "it does not hold readers back");
    tools.run(TOOL, "abort --topic NAME --partition 0 --start-offset 3")?;
    ensure!(stable()? == 6, "it still holds readers back");
    Ok(())
}
