use kafka_protocol::messages::OffsetCommitRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: OffsetCommitRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
