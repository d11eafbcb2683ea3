use kafka_protocol::messages::DeleteRecordsRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: DeleteRecordsRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
