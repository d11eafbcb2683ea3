//! RemoveRaftVoter: takes the vote from a node that has stopped for good.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
use skidway_cluster::NodeId;
use skidway_quorum::{Quorum, VoterError};

use super::configs::Refusal;
use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: RemoveRaftVoterRequest) -> Outcome {
    let (code, message) = Refusal::fields(remove(&call.core.node.quorum, request).await);
    call.reply(
        &RemoveRaftVoterResponse::default().with_error_code(code).with_error_message(message),
    )
}

async fn remove(quorum: &Quorum, request: RemoveRaftVoterRequest) -> Result<(), Refusal> {
    let (cluster, id) = (quorum.cluster_id().to_string(), NodeId(request.voter_id));
    if request.cluster_id.is_some_and(|named| *named != *cluster) {
        let message = format!("This is cluster {cluster}.");
        return Err(Refusal::new(ResponseError::InconsistentClusterId, message));
    }
    let voters = quorum.describe().await?.voters;
    let outcome =
        match voters.iter().any(|it| (it.id, it.directory) == (id, request.voter_directory_id)) {
            true => quorum.remove_voter(id).await?,
            false => Err(VoterError::NotAVoter(id)),
        };
    outcome.map_err(|error| match error {
        VoterError::NotAVoter(_) => Refusal::new(ResponseError::VoterNotFound, error),
        VoterError::IsRunning(_) => Refusal::new(ResponseError::InvalidRequest, error),
    })
}
