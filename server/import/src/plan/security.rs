//! Brings ACLs, SCRAM users and quotas through the controller's own commands, and so its limits.

use std::sync::Arc;

use anyhow::Result;
use skidway_cluster::acl::{self, MAX_REQUEST_ACLS};
use skidway_cluster::quota::{self, Alteration};
use skidway_cluster::scram::{CredentialChange, CredentialError, Hash};
use skidway_cluster::{AlterCredentials, AlterQuotas, Command, CreateAcls, Decision, Image};
use skidway_config::Settings;

use crate::Notes;
use crate::metadata::{Acl, Entity, Metadata};

pub(super) fn add(
    mut image: Image,
    kafka: &Metadata,
    node: &Settings,
    notes: &mut Notes,
) -> Result<Image> {
    add_acls(&mut image, kafka, notes)?;
    if !kafka.acls.is_empty() && node.authorizer.is_none() {
        notes.warn(
            "The ACLs are not enforced under these settings, so anyone may do anything. Set \
             authorizer.class.name, and super.users, as Kafka had them.",
        );
    }
    for ((user, mechanism), credential) in &kafka.credentials {
        let hash = [(1, Hash::Sha256), (2, Hash::Sha512)].into_iter().find(|it| it.0 == *mechanism);
        let added = match hash {
            Some((_, hash)) => {
                let (user, credential) = (user.clone(), Some(credential.clone()));
                run(
                    &mut image,
                    AlterCredentials(vec![CredentialChange { user, hash, credential }]),
                )?
                .remove(0)
            }
            None => Err(CredentialError::Mechanism),
        };
        if let Err(why) = added {
            notes.leave(format!("A SCRAM credential of the user {user:?}: {why}"));
        }
    }
    for ((entity, key), &value) in &kafka.quotas {
        let added = match alteration(entity, key, value) {
            Ok(it) => run(&mut image, AlterQuotas { alterations: vec![it], validate_only: false })?
                .remove(0),
            Err(why) => Err(why),
        };
        if let Err(why) = added {
            let name = |(kind, name): (&String, &Option<String>)| match name {
                Some(name) => format!("{kind}={name:?}"),
                None => format!("{kind}=default"),
            };
            let entity = Vec::from_iter(entity.iter().map(name)).join(" ");
            notes.leave(format!("The quota {key} of {entity}: {why}"));
        }
    }
    for owner in kafka.tokens.values() {
        notes.leave(format!("A delegation token of {owner:?}: those are not served."));
    }
    Ok(image)
}

/// The lack of one could let somebody in, so it counts as a loss.
fn add_acls(image: &mut Image, kafka: &Metadata, notes: &mut Notes) -> Result<()> {
    let mut lose = |Acl { principal, name, .. }: &Acl, why: String| {
        notes.lose(format!("An ACL of {principal:?} on {name:?} is left out: {why}"));
    };
    let mut known = Vec::new();
    for given in kafka.acls.values() {
        match translate(given) {
            Some(acl) => known.push((given, Arc::new(acl))),
            None => {
                lose(given, "Its resource, pattern, operation or permission is unknown.".into())
            }
        }
    }
    for some in known.chunks(MAX_REQUEST_ACLS) {
        let results = run(image, CreateAcls(some.iter().map(|(_, acl)| acl.clone()).collect()))?;
        for ((given, _), result) in some.iter().zip(results) {
            result.map(drop).unwrap_or_else(|why| lose(given, why.to_string()));
        }
    }
    Ok(())
}

fn translate(given: &Acl) -> Option<acl::Acl> {
    Some(acl::Acl {
        principal: given.principal.as_str().into(),
        resource_type: acl::ResourceType::from_code(given.resource_type)?,
        pattern_type: acl::PatternType::from_code(given.pattern_type)?,
        name: given.name.as_str().into(),
        host: given.host.as_str().into(),
        operation: acl::Operation::from_code(given.operation)?,
        permission: acl::Permission::from_code(given.permission)?,
    })
}

fn alteration(entity: &Entity, key: &str, value: f64) -> Result<Alteration, quota::QuotaError> {
    let parts = entity.iter().map(|(kind, name)| (kind.as_str(), name.as_deref()));
    Alteration::new(quota::Entity::parse(parts)?, [(key, Some(value))])
}

fn run<C: Command>(image: &mut Image, command: C) -> Result<C::Reply> {
    let Decision { records, reply } = command.decide(image);
    *image = image.replay(&records)?;
    Ok(reply)
}
