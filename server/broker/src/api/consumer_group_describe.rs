use kafka_protocol::messages::ConsumerGroupDescribeRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: ConsumerGroupDescribeRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
