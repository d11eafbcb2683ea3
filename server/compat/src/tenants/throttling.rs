//! The throttle time for a first burst.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kafka_protocol::messages::DescribeClientQuotasRequest;
use skidway_bench::{Broker, Tenant, topic};
use skidway_client::{Connection, request};
use skidway_storage::batch::Codec;

use crate::batches::zeros;
use crate::rig::eventually;

/// Kafka's window grows by up to a second as it ages.
const WINDOW: Duration = Duration::from_secs(1);

pub(super) fn compare(both: [&Broker; 2]) -> Result<()> {
    let [kafka, subject] = both.map(first_throttle_time);
    let ((kafka, slack), (subject, more_slack)) = (kafka?, subject?);
    ensure!(
        kafka.abs_diff(subject) <= WINDOW + slack + more_slack,
        "Kafka throttles for {kafka:?}, and this broker for {subject:?}"
    );
    Ok(())
}

/// For about 500 seconds' worth of a quota. Also gives how long the request took.
fn first_throttle_time(broker: &Broker) -> Result<(Duration, Duration)> {
    let mut admin = Connection::connect(broker.address())?;
    let topic = topic::create(&mut admin, "throttled", 1, &[])?;
    let write = request::produce(&topic, [(0, zeros(Codec::None, 50_000))]);
    // Kafka enforces a quota a moment after it lists it, so each attempt is a new tenant.
    let mut attempts = 1..;
    let attempt = || {
        let client_id = format!("burst-{}", attempts.next().unwrap_or(0));
        let mut tenant = Tenant::connect(broker.address(), &client_id)?;
        tenant.set_quota("producer_byte_rate", Some(100.0))?;
        let listed =
            || Ok(format!("{:?}", admin.call(1, &DescribeClientQuotasRequest::default())?));
        eventually("the quota", listed, |listed| listed.contains(&client_id))?;
        let began = Instant::now();
        let ms = tenant.call(9, &write)?.throttle_time_ms;
        let took = began.elapsed();
        Tenant::connect(broker.address(), &client_id)?.set_quota("producer_byte_rate", None)?;
        Ok((Duration::from_millis(ms.try_into()?), took))
    };
    eventually("a throttle time", attempt, |(time, _)| !time.is_zero())
}
