use kafka_protocol::messages::HeartbeatRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: HeartbeatRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
