use kafka_protocol::messages::DeleteGroupsRequest;

use super::{Call, Outcome};
use crate::connection::Hangup;

pub(super) async fn handle(_: Call<'_>, _: DeleteGroupsRequest) -> Outcome {
    Err(Hangup::Malformed("not built yet"))
}
