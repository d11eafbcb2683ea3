use kafka_protocol::messages::SyncGroupRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: SyncGroupRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
