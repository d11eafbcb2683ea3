//! ListPartitionReassignments: none, since replicas never move. Tools ask when they describe a topic.

use kafka_protocol::messages::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};

use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, _: ListPartitionReassignmentsRequest) -> Outcome {
    call.reply(&ListPartitionReassignmentsResponse::default().with_error_message(None))
}
