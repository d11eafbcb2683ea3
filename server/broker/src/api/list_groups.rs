use kafka_protocol::messages::ListGroupsRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: ListGroupsRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
