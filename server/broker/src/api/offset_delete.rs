use kafka_protocol::messages::OffsetDeleteRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: OffsetDeleteRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
