//! WriteTxnMarkers: how an operator aborts a hanging transaction. Coordinators have their own way.

use futures_lite::FutureExt;
use kafka_protocol::ResponseError::{InvalidRequest, NotLeaderOrFollower, RequestTimedOut};
use kafka_protocol::messages::write_txn_markers_request::WritableTxnMarker;
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use serde_json::json;
use skidway_cluster::acl::Operation;
use skidway_coordinator::Result;
use skidway_hosting::Order;

use super::coordinators::code;
use super::transactions::producer;
use super::{Access, Call, Outcome};
use crate::runtime::yield_if_needed;
use crate::view::TopicKey;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: WriteTxnMarkersRequest,
) -> Outcome {
    let right = match access.has_on_cluster(Operation::Alter) {
        true => Ok(()),
        false => access.check_cluster(Operation::ClusterAction),
    };
    let mut response = WriteTxnMarkersResponse::default();
    for marker in &request.markers {
        let mut result = WritableTxnMarkerResult::default().with_producer_id(marker.producer_id);
        for topic in &marker.topics {
            let mut written = WritableTxnMarkerTopicResult::default().with_name(topic.name.clone());
            for &index in &topic.partition_indexes {
                let key = TopicKey::Name(topic.name.0.clone());
                let outcome = async {
                    right?;
                    write(call, marker, key, index).await
                }
                .await;
                if let Ok(()) | Err(RequestTimedOut) = outcome {
                    let details = json!({
                        "partition": index,
                        "producer_id": marker.producer_id.0,
                        "producer_epoch": marker.producer_epoch,
                        "commits": marker.transaction_result,
                    });
                    let error = outcome.err().map(|_| "the marker is not yet committed");
                    call.audit_change(&format!("Topic:{}", topic.name.as_str()), details, error);
                }
                let partition =
                    WritableTxnMarkerPartitionResult::default().with_partition_index(index);
                written.partitions.push(partition.with_error_code(code(&outcome)));
                yield_if_needed().await;
            }
            result.topics.push(written);
        }
        response.markers.push(result);
    }
    call.reply(&response)
}

async fn write(
    call: Call<'_>,
    marker: &WritableTxnMarker,
    topic: TopicKey,
    index: i32,
) -> Result<()> {
    let (owner, id) = call.core.view().route(&topic, index)?;
    let order = Order {
        producer: producer(marker.producer_id, marker.producer_epoch),
        commits: marker.transaction_result,
        coordinator_epoch: marker.coordinator_epoch,
    };
    if order.producer.id < 0 || order.producer.epoch < 0 {
        return Err(InvalidRequest);
    }
    let asked =
        call.core.mailbox(owner).ask(async move |it| it.hosting.write_marker(id, order).await);
    let give_up = async {
        call.connection.stop_waiting(call.holds_memory).await;
        Err(RequestTimedOut)
    };
    async { asked.await.unwrap_or(Err(NotLeaderOrFollower)) }.or(give_up).await
}
