//! DescribeClientQuotas: the quotas of the entities that a filter picks.

use kafka_protocol::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};
use skidway_cluster::quota::{Entity, Filter, Match, QuotaError, Rates};

use super::{Call, Outcome, text};
use crate::connection::Answer;

/// About what an entry takes beside its names, as structs and then encoded.
const ENTRY_BYTES: usize = 1024;

pub(super) async fn handle(call: Call<'_>, request: DescribeClientQuotasRequest) -> Outcome {
    let response = DescribeClientQuotasResponse::default();
    let filter = match filter(&request) {
        Ok(filter) => filter,
        Err(error) => {
            let response = response.with_error_code(error.code()).with_entries(None);
            return call.reply(&response.with_error_message(Some(text(error))));
        }
    };
    let image = call.core.view().image.clone();
    let found = || image.quotas().iter().filter(|(entity, _)| filter.admits(entity));
    let names = found().flat_map(|(entity, _)| entity.parts()).filter_map(|(_, it)| it.given());
    let bytes = found().count() * ENTRY_BYTES + 2 * names.map(str::len).sum::<usize>();
    let memory = call.reserve(bytes).await;
    let answer = call.reply(&response.with_entries(Some(found().map(describe).collect())))?;
    Ok(Answer { memory, ..answer })
}

fn filter(request: &DescribeClientQuotasRequest) -> Result<Filter, QuotaError> {
    let mut filter = Filter::new(request.strict);
    for component in &request.components {
        let name = match (component.match_type, component._match.as_deref()) {
            (0, Some(name)) => Match::Exactly(name),
            (1, None) => Match::Default,
            (2, None) => Match::Any,
            _ => {
                let rule = "Match type 0 needs a name, and types 1 and 2 take none.";
                return Err(QuotaError::Invalid(rule.into()));
            }
        };
        filter.require(&component.entity_type, name)?;
    }
    Ok(filter)
}

fn describe((entity, rates): (&Entity, &Rates)) -> EntryData {
    let parts = entity.parts().map(|(kind, name)| {
        EntityData::default().with_entity_type(kind.into()).with_entity_name(name.given().map(text))
    });
    let values = rates
        .iter()
        .map(|(key, rate)| ValueData::default().with_key(key.name().into()).with_value(rate.get()));
    EntryData::default().with_entity(parts.collect()).with_values(values.collect())
}
