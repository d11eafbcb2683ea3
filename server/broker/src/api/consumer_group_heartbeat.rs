use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(
    _: Call<'_>,
    _client_id: kafka_protocol::protocol::StrBytes,
    _: ConsumerGroupHeartbeatRequest,
) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
