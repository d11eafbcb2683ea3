//! RemoveRaftVoter: takes the vote from a node that has stopped for good.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
use serde_json::json;
use skidway_cluster::NodeId;
use skidway_quorum::VoterError;

use super::configs::Refusal;
use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: RemoveRaftVoterRequest) -> Outcome {
    let (code, message) = Refusal::fields(remove(call, request).await);
    call.reply(
        &RemoveRaftVoterResponse::default().with_error_code(code).with_error_message(message),
    )
}

async fn remove(call: Call<'_>, request: RemoveRaftVoterRequest) -> Result<(), Refusal> {
    let quorum = &call.core.node.quorum;
    let (cluster, id) = (quorum.cluster_id().to_string(), NodeId(request.voter_id));
    if request.cluster_id.is_some_and(|named| *named != *cluster) {
        let message = format!("This is cluster {cluster}.");
        return Err(Refusal::new(ResponseError::InconsistentClusterId, message));
    }
    let audit = |error: Option<&str>| call.audit_change(&format!("Voter:{id}"), json!({}), error);
    let voters = quorum.describe().await?.voters;
    let outcome =
        match voters.iter().any(|it| (it.id, it.directory) == (id, request.voter_directory_id)) {
            true => quorum.remove_voter(id).await.inspect_err(|it| audit(Some(&it.to_string())))?,
            false => Err(VoterError::NotAVoter(id)),
        };
    outcome.inspect(|()| audit(None)).map_err(|error| match error {
        VoterError::NotAVoter(_) => Refusal::new(ResponseError::VoterNotFound, error),
        VoterError::IsRunning(_) => Refusal::new(ResponseError::InvalidRequest, error),
    })
}
