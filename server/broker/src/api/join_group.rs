use kafka_protocol::messages::JoinGroupRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: JoinGroupRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
