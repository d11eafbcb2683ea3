//! The ACLs' index against a list that is searched in full, and the controller's limits.
//!
//! `SKIDWAY_SEEDS` runs more seeds, and `SKIDWAY_SEED` one.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::{env, panic};

use fastrand::Rng;
use skidway_cluster::acl::Operation::*;
use skidway_cluster::acl::*;
use skidway_cluster::{Image, Snapshot};

use crate::controller::Controller;

const STEPS: usize = 30;
/// Two of them share their first byte.
const LETTERS: [char; 4] = ['a', 'é', 'è', '*'];
const PRINCIPALS: [&str; 4] = ["User:a", "User:ab", "User:*", "Role:*"];
const KINDS: [ResourceType; 2] = [ResourceType::Topic, ResourceType::User];
const OPERATIONS: [Operation; 6] = [Read, Write, Describe, DescribeConfigs, AlterConfigs, All];
const ADDRESSES: [&str; 5] = ["10.0.0.1", "10.0.1.1", "::ffff:10.0.0.1", "::1", "fd00::1"];
/// Each with the addresses that it covers, by index.
const HOSTS: [(&str, &[usize]); 7] = [
    ("*", &[0, 1, 2, 3, 4]),
    ("10.0.0.1", &[0, 2]),
    ("10.0.0.9/24", &[0, 2]),
    ("0.0.0.0/0", &[0, 1, 2]),
    ("0:0:0:0:0:0:0:1", &[3]),
    ("fd00::/8", &[4]),
    ("localhost", &[]),
];

fn acl(name: &str) -> Acl {
    Acl {
        principal: "User:a".into(),
        resource_type: ResourceType::Topic,
        pattern_type: PatternType::Literal,
        name: name.into(),
        host: WILDCARD.into(),
        operation: Read,
        permission: Permission::Allow,
    }
}

fn create(acls: impl IntoIterator<Item = Acl>) -> CreateAcls {
    CreateAcls(acls.into_iter().map(Arc::new).collect())
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn random_name(rng: &mut Rng, shortest: usize, longest: usize) -> String {
    (0..rng.usize(shortest..=longest)).map(|_| pick(rng, &LETTERS)).collect()
}

fn random_acl(rng: &mut Rng) -> Acl {
    Acl {
        principal: pick(rng, &PRINCIPALS).into(),
        resource_type: pick(rng, &KINDS),
        pattern_type: pick(rng, PatternType::EVERY),
        name: random_name(rng, 1, 3).into(),
        host: if rng.bool() { WILDCARD } else { pick(rng, &HOSTS).0 }.into(),
        operation: pick(rng, &OPERATIONS),
        permission: if rng.u8(..3) == 0 { Permission::Deny } else { Permission::Allow },
    }
}

fn random_filter(rng: &mut Rng) -> Filter {
    let like = random_acl(rng);
    let only = PatternFilter::Only(like.pattern_type);
    let pattern = pick(rng, &[PatternFilter::Any, PatternFilter::Match, only]);
    let mut is_given = || rng.u8(..3) == 0;
    Filter {
        resource_type: is_given().then_some(like.resource_type),
        pattern,
        name: (!is_given()).then(|| like.name.to_string()),
        principal: is_given().then(|| like.principal.to_string()),
        host: is_given().then(|| like.host.into()),
        operation: is_given().then_some(like.operation),
        permission: is_given().then_some(like.permission),
    }
}

fn covers(acl: &Acl, name: &str) -> bool {
    match acl.pattern_type {
        PatternType::Literal => [name, "*"].contains(&&*acl.name),
        PatternType::Prefixed => name.starts_with(&*acl.name),
    }
}

fn passes(filter: &Filter, acl: &Acl) -> bool {
    let has_pattern = match (filter.pattern, filter.name.as_deref()) {
        (PatternFilter::Only(pattern), _) if pattern != acl.pattern_type => false,
        (_, None) => true,
        (PatternFilter::Match, Some(name)) => covers(acl, name),
        (_, Some(name)) => name == &*acl.name,
    };
    has_pattern
        && [None, Some(acl.resource_type)].contains(&filter.resource_type)
        && [None, Some(&*acl.principal)].contains(&filter.principal.as_deref())
        && [None, Some(acl.host.as_str())].contains(&filter.host.as_deref())
        && [None, Some(acl.operation)].contains(&filter.operation)
        && [None, Some(acl.permission)].contains(&filter.permission)
}

fn may(
    model: &BTreeSet<Acl>,
    it: Subject<'_>,
    asked: Operation,
    kind: ResourceType,
    name: &str,
) -> bool {
    let address = ADDRESSES.iter().position(|known| known.parse() == Ok(it.address)).unwrap();
    let governing = model.iter().filter(|acl| acl.resource_type == kind && covers(acl, name));
    let has = |permission, operations: &[Operation]| {
        governing.clone().any(|acl| {
            [it.principal, "User:*"].contains(&&*acl.principal)
                && HOSTS
                    .iter()
                    .any(|&(host, of)| host == acl.host.as_str() && of.contains(&address))
                && acl.permission == permission
                && ([asked, All].contains(&acl.operation) || operations.contains(&acl.operation))
        })
    };
    let implying: &[_] = match asked {
        Describe => &[Read, Write],
        DescribeConfigs => &[AlterConfigs],
        _ => &[],
    };
    match governing.clone().next() {
        None => it.is_allowed_without_acls,
        Some(_) => has(Permission::Allow, implying) && !has(Permission::Deny, &[]),
    }
}

/// Gives how many questions were allowed, and how many were asked.
fn play(seed: u64) -> [usize; 2] {
    let (rng, mut controller) = (&mut Rng::with_seed(seed), Controller::default());
    let (mut model, mut tally) = (BTreeSet::new(), [0; 2]);
    for _ in 0..STEPS {
        let new = Vec::from_iter((0..rng.usize(..8)).map(|_| random_acl(rng)));
        let are_new = Vec::from_iter(new.iter().map(|acl| Ok(model.insert(acl.clone()))));
        assert_eq!(controller.run(create(new)), are_new);

        let filters = Vec::from_iter((0..rng.usize(..3)).map(|_| random_filter(rng)));
        for (filter, found) in
            filters.iter().zip(controller.run(DeleteAcls(filters.clone())).unwrap())
        {
            let mut found = Vec::from_iter(found.iter().map(|acl| &**acl));
            found.sort();
            assert_eq!(found, Vec::from_iter(model.iter().filter(|acl| passes(filter, acl))));
        }
        model.retain(|acl| !filters.iter().any(|filter| passes(filter, acl)));

        let acls = controller.image.acls();
        assert_eq!(acls.count(), model.len());
        assert_eq!(acls.bytes(), model.iter().map(Acl::bytes).sum::<usize>());
        for _ in 0..10 {
            let it = Subject {
                principal: pick(rng, &PRINCIPALS[..2]),
                address: pick(rng, &ADDRESSES).parse::<IpAddr>().unwrap(),
                is_allowed_without_acls: rng.u8(..4) == 0,
            };
            let (asked, kind) = (pick(rng, &OPERATIONS[..5]), pick(rng, &KINDS));
            let name = random_name(rng, 0, 5);
            let expected = may(&model, it, asked, kind, &name);
            assert_eq!(it.may(acls, asked, kind, &name), expected, "{it:?} {asked:?} {name}");
            tally = [tally[0] + usize::from(expected), tally[1] + 1];

            // Any other name is treated like one of these. No ACL has the letter z.
            let names =
                model.iter().flat_map(|acl| [acl.name.to_string(), format!("{}z", acl.name)]);
            let some = names.chain(["z".into()]).any(|name| may(&model, it, asked, kind, &name));
            assert_eq!(it.may_for_some(acls, asked, kind), some, "{it:?} {asked:?} {kind:?}");
        }
    }
    let stored = serde_json::to_string(&controller.image.snapshot()).unwrap();
    let snapshot: Snapshot = serde_json::from_str(&stored).unwrap();
    assert_eq!(Image::restore(&snapshot).as_ref(), Ok(&controller.image));
    tally
}

#[test]
fn the_index_decides_and_finds_as_a_plain_list_does_and_survives_a_snapshot() {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = match number("SKIDWAY_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SKIDWAY_SEEDS").unwrap_or(60),
    };
    let (mut allowed, mut asked) = (0, 0);
    for seed in seeds {
        let tally = panic::catch_unwind(|| play(seed));
        let [more_allowed, more] = tally.unwrap_or_else(|_| panic!("SKIDWAY_SEED={seed}"));
        (allowed, asked) = (allowed + more_allowed, asked + more);
    }
    assert!((asked / 20..asked * 19 / 20).contains(&allowed), "{allowed} of {asked} were allowed");
}

#[test]
fn an_acl_is_stored_in_this_form() {
    let mut controller = Controller::default();
    controller.run(create([Acl { host: "10.0.0.0/8".into(), ..acl("t") }]));
    let added = serde_json::json!({"acl_changed": {"added": {
        "principal": "User:a", "resource_type": "topic", "pattern_type": "literal", "name": "t",
        "host": "10.0.0.0/8", "operation": "read", "permission": "allow",
    }}});
    let replayed = Image::default().replay(&[serde_json::from_value(added).unwrap()]).unwrap();
    assert_eq!(replayed.acls(), controller.image.acls());
}

#[test]
fn a_malformed_acl_is_refused_and_its_neighbour_is_made() {
    let long = "a".repeat(MAX_FIELD_BYTES + 1);
    for (bad, error) in [
        (acl(""), AclError::NoName),
        (acl(&long), AclError::TooLong),
        (Acl { principal: format!("User:{long}").into(), ..acl("t") }, AclError::TooLong),
        (Acl { principal: "a".into(), ..acl("t") }, AclError::Principal),
        (Acl { resource_type: ResourceType::Cluster, ..acl("t") }, AclError::ClusterName),
        (Acl { host: "".into(), ..acl("t") }, AclError::Host),
        (Acl { host: "::/129".into(), ..acl("t") }, AclError::Host),
    ] {
        let mut controller = Controller::default();
        assert_eq!(controller.run(create([bad, acl(&long[1..])])), [Err(error), Ok(true)]);
        assert_eq!(controller.image.acls().count(), 1);
    }
}

#[test]
fn requests_and_the_cluster_have_limits() {
    let mut controller = Controller::default();
    let numbered =
        |first: usize, count| create((first..first + count).map(|it| acl(&it.to_string())));
    let refused = controller.run(numbered(0, MAX_REQUEST_ACLS + 1));
    assert!(refused.iter().all(|it| *it == Err(AclError::TooManyAcls)));

    for first in (0..MAX_ACLS).step_by(MAX_REQUEST_ACLS) {
        controller.run(numbered(first, MAX_REQUEST_ACLS));
    }
    assert_eq!(controller.run(numbered(MAX_ACLS - 1, 2)), [Ok(false), Err(AclError::Full)]);

    let one = Filter { name: Some("0".into()), ..Filter::default() };
    let all = DeleteAcls(vec![one.clone(), Filter::default()]);
    assert_eq!(controller.run(all), Err(AclError::TooManyAcls));
    let many = DeleteAcls(vec![one.clone(); MAX_REQUEST_FILTERS + 1]);
    assert_eq!(controller.run(many), Err(AclError::TooManyFilters));
    assert_eq!(controller.image.acls().count(), MAX_ACLS);

    controller.run(DeleteAcls(vec![one])).unwrap();
    assert_eq!(controller.run(numbered(MAX_ACLS, 2)), [Ok(true), Err(AclError::Full)]);
}

#[test]
fn long_names_fill_the_cluster_sooner() {
    let mut controller = Controller::default();
    let long = |it: usize| acl(&format!("{it:MAX_FIELD_BYTES$}"));
    let outcomes = controller.run(create((0..MAX_REQUEST_ACLS).map(long)));
    assert_eq!(outcomes.last(), Some(&Err(AclError::Full)));
    assert_eq!(controller.image.acls().count(), MAX_ACL_BYTES / long(0).bytes());
}
