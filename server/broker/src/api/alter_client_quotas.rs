//! AlterClientQuotas: sets and removes the quotas of users, client ids and addresses.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_client_quotas_request::EntryData as Entry;
use kafka_protocol::messages::alter_client_quotas_response::{EntityData, EntryData};
use kafka_protocol::messages::{AlterClientQuotasRequest, AlterClientQuotasResponse};
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::AlterQuotas;
use skidway_cluster::quota::{Alteration, Entity, MAX_ENTITIES, QuotaError, Rate};

use super::configs::Refusal;
use super::{Call, Outcome, text};

/// An entity as the client spelt it: names by type.
type Spelling = BTreeMap<StrBytes, Option<StrBytes>>;

impl From<QuotaError> for Refusal {
    fn from(error: QuotaError) -> Self {
        Self { code: error.code(), message: text(error) }
    }
}

pub(super) async fn handle(call: Call<'_>, request: AlterClientQuotasRequest) -> Outcome {
    let is_too_long = request.entries.len() > MAX_ENTITIES;
    let mut asked = BTreeMap::<Spelling, Result<Alteration, Refusal>>::new();
    for entry in &request.entries {
        let spelling =
            entry.entity.iter().map(|it| (it.entity_type.clone(), it.entity_name.clone()));
        let spelling = Spelling::from_iter(spelling);
        let alteration = if is_too_long {
            let message = format!("One request may alter at most {MAX_ENTITIES} entities.");
            Err(Refusal::new(ResponseError::PolicyViolation, message))
        } else if asked.contains_key(&spelling) {
            Err(Refusal::invalid_request("The request names this entity more than once."))
        } else {
            parse(entry).map_err(Refusal::from)
        };
        asked.insert(spelling, alteration);
    }

    let valid = asked.values().flatten().cloned().collect();
    let mut outcomes = submit(call, valid, request.validate_only).await.into_iter();
    let entries = asked.into_iter().map(|(spelling, alteration)| {
        let outcome = alteration.and_then(|_| outcomes.next().expect("one for each alteration"));
        let (code, message) = Refusal::fields(outcome);
        let entity = spelling.into_iter().map(|(kind, name)| {
            EntityData::default().with_entity_type(kind).with_entity_name(name)
        });
        EntryData::default()
            .with_error_code(code)
            .with_error_message(message)
            .with_entity(entity.collect())
    });
    call.reply(&AlterClientQuotasResponse::default().with_entries(entries.collect()))
}

fn parse(entry: &Entry) -> Result<Alteration, QuotaError> {
    let parts = entry.entity.iter().map(|it| (&*it.entity_type, it.entity_name.as_deref()));
    let changes = entry.ops.iter().map(|op| (&*op.key, (!op.remove).then_some(op.value)));
    Alteration::new(Entity::parse(parts)?, changes)
}

async fn submit(
    call: Call<'_>,
    alterations: Vec<Alteration>,
    validate_only: bool,
) -> Vec<Result<(), Refusal>> {
    if alterations.is_empty() {
        return Vec::new();
    }
    let audit = |alteration: &Alteration, error: Option<&str>| {
        if !validate_only {
            let rates = alteration.rates().map(|(key, rate)| (key.name(), rate.map(Rate::get)));
            call.audit_change(&alteration.entity().to_string(), rates.collect(), error);
        }
    };
    let node = &call.core.node;
    match node.quorum.submit(AlterQuotas { alterations: alterations.clone(), validate_only }).await
    {
        Ok(committed) => {
            let made = alterations.iter().zip(&committed.reply).filter(|(_, it)| it.is_ok());
            made.for_each(|(alteration, _)| audit(alteration, None));
            node.caught_up(committed.image.version()).await;
            committed.reply.into_iter().map(|outcome| Ok(outcome?)).collect()
        }
        Err(error) => {
            let refusal = Refusal::from(error);
            alterations.iter().for_each(|alteration| audit(alteration, Some(&refusal.message)));
            vec![Err(refusal); alterations.len()]
        }
    }
}
