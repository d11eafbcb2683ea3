//! AlterConfigs: replaces all that clients have set on a topic or a broker.

use kafka_protocol::messages::alter_configs_request::AlterableConfig;
use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};
use skidway_config::{Change, Edit};

use super::configs::{Refusal, alter};
use super::{Access, Call, Outcome};

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: AlterConfigsRequest,
) -> Outcome {
    let asked = request.resources.into_iter().map(|resource| {
        let edits = resource.configs.iter().map(edit).collect::<Result<_, _>>();
        let change = edits.map(|edits| Change { replaces_all: true, edits });
        ((resource.resource_type, resource.resource_name), change)
    });
    let outcomes = alter(call, &access, asked.collect(), request.validate_only).await;
    let responses = outcomes.into_iter().map(|((kind, name), outcome)| {
        let (code, message) = Refusal::fields(outcome);
        AlterConfigsResourceResponse::default()
            .with_resource_type(kind)
            .with_resource_name(name)
            .with_error_code(code)
            .with_error_message(message)
    });
    call.reply(&AlterConfigsResponse::default().with_responses(responses.collect()))
}

fn edit(config: &AlterableConfig) -> Result<(String, Edit), Refusal> {
    let value = config.value.as_ref().ok_or_else(|| Refusal::null(&config.name))?;
    Ok((config.name.to_string(), Edit::Set(value.to_string())))
}
