use kafka_protocol::messages::OffsetFetchRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: OffsetFetchRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
