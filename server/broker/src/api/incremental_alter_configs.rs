//! IncrementalAlterConfigs: changes the settings that it names, and leaves the rest.

use kafka_protocol::messages::incremental_alter_configs_request::AlterableConfig;
use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use skidway_config::{Change, Edit};

use super::configs::{Refusal, alter};
use super::{Access, Call, Outcome};

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: IncrementalAlterConfigsRequest,
) -> Outcome {
    let asked = request.resources.into_iter().map(|resource| {
        let edits = resource.configs.iter().map(edit).collect::<Result<_, _>>();
        let change = edits.map(|edits| Change { replaces_all: false, edits });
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
    call.reply(&IncrementalAlterConfigsResponse::default().with_responses(responses.collect()))
}

fn edit(config: &AlterableConfig) -> Result<(String, Edit), Refusal> {
    let value = || {
        config.value.as_ref().map(ToString::to_string).ok_or_else(|| Refusal::null(&config.name))
    };
    let edit = match config.config_operation {
        0 => Edit::Set(value()?),
        1 => Edit::Delete,
        2 => Edit::Append(value()?),
        3 => Edit::Subtract(value()?),
        other => return Err(Refusal::invalid_request(format!("There is no operation {other}."))),
    };
    Ok((config.name.to_string(), edit))
}
