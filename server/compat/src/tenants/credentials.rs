//! AlterUserScramCredentials and DescribeUserScramCredentials.

use anyhow::Result;
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
};

use super::{Pair, sorted};
use crate::rig::eventually;

/// A user, a mechanism, and the iterations. With none, it is a deletion.
type Change = (&'static str, i8, Option<i32>);

pub(super) fn compare(pair: &mut Pair) -> Result<()> {
    let requests: [&[Change]; 11] = [
        &[("alice", 1, Some(4096)), ("bob", 2, Some(16_384)), ("carol", 1, Some(5000))],
        &[("alice", 2, Some(8192)), ("bob", 2, Some(4097)), ("carol", 1, None)],
        &[],
        &[("bob", 1, None), ("carol", 1, None)],
        &[("few", 1, Some(4095)), ("many", 2, Some(16_385)), ("negative", 1, Some(-1))],
        &[("", 1, Some(4096)), ("zero", 0, Some(4096)), ("three", 3, None)],
        &[("", 0, None)],
        &[("twice", 1, Some(4096)), ("twice", 2, Some(4096))],
        &[("alice", 1, None), ("alice", 2, Some(4096))],
        &[("dave", 1, Some(1)), ("dave", 2, Some(4096))],
        &[("last", 1, Some(4096))],
    ];
    for changes in requests {
        pair.ask(0, &alter(changes), altered)?;
    }
    // Kafka answers before it has applied a change, but applies them in order.
    for broker in &mut pair.both {
        let look = || Ok(broker.call(0, &describe(Some(&["last"])))?.results);
        eventually("the last user", look, |found| found.iter().any(|it| it.error_code == 0))?;
    }
    let lists: [Option<&[_]>; 4] =
        [None, Some(&[]), Some(&["alice", "carol", ""]), Some(&["bob", "bob", "alice"])];
    lists.into_iter().try_for_each(|users| pair.ask(0, &describe(users), described))
}

fn alter(changes: &[Change]) -> AlterUserScramCredentialsRequest {
    let mut request = AlterUserScramCredentialsRequest::default();
    for &(user, mechanism, iterations) in changes {
        match iterations {
            None => request.deletions.push(
                ScramCredentialDeletion::default().with_name(user.into()).with_mechanism(mechanism),
            ),
            Some(iterations) => request.upsertions.push(
                ScramCredentialUpsertion::default()
                    .with_name(user.into())
                    .with_mechanism(mechanism)
                    .with_iterations(iterations)
                    .with_salt("salt".into())
                    .with_salted_password(vec![7; 32].into()),
            ),
        }
    }
    request
}

fn describe(users: Option<&[&'static str]>) -> DescribeUserScramCredentialsRequest {
    let name = |&user: &&'static str| UserName::default().with_name(user.into());
    DescribeUserScramCredentialsRequest::default()
        .with_users(users.map(|users| users.iter().map(name).collect()))
}

fn altered(response: AlterUserScramCredentialsResponse) -> Vec<String> {
    sorted(response.results.iter().map(|it| {
        format!("{}: {}, message: {}", it.user, it.error_code, it.error_message.is_some())
    }))
}

fn described(response: DescribeUserScramCredentialsResponse) -> (i16, Vec<String>) {
    let users = response.results.iter().map(|user| {
        let infos = sorted(user.credential_infos.iter().map(|it| (it.mechanism, it.iterations)));
        format!("{}: {}, {infos:?}", user.user, user.error_code)
    });
    (response.error_code, sorted(users))
}
