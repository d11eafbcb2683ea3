use kafka_protocol::messages::LeaveGroupRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: LeaveGroupRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
