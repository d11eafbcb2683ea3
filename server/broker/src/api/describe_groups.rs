use kafka_protocol::messages::DescribeGroupsRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: DescribeGroupsRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
