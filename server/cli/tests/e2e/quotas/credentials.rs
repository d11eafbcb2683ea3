//! SCRAM credentials, as an administrator sees them.

use std::fs;

use bytes::Bytes;
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest,
};

use crate::rig::{files, setup, start};

const SALT: &[u8] = b"a salt, which is kept";
const SALTED_PASSWORD: &[u8] = b"thirty-two bytes that are secret";

#[test]
fn a_credential_survives_a_kill_and_its_salted_password_is_written_nowhere() {
    let (broker, mut admin) = start(setup().set("skidway.log.level", "debug"));
    let upsertion = ScramCredentialUpsertion::default()
        .with_name("alice".into())
        .with_mechanism(1)
        .with_iterations(8192)
        .with_salt(Bytes::from_static(SALT))
        .with_salted_password(Bytes::from_static(SALTED_PASSWORD));
    let request = AlterUserScramCredentialsRequest::default().with_upsertions(vec![upsertion]);
    assert_eq!(admin.ask(&request).results[0].error_code, 0);

    let mut written = broker.stderr().into_bytes();
    let setup = broker.kill();
    for path in files::fingerprint(setup.scratch()).keys() {
        written.extend(fs::read(setup.scratch().join(path)).unwrap_or_default());
    }
    // Bytes may be stored as they are, or as a list of numbers.
    let written = String::from_utf8_lossy(&written);
    let holds = |bytes: &[u8]| {
        let listed = Vec::from_iter(bytes.iter().map(u8::to_string)).join(",");
        written.contains(&*String::from_utf8_lossy(bytes)) || written.contains(&listed)
    };
    assert!(holds(SALT));
    assert!(!holds(SALTED_PASSWORD));

    let (_broker, mut admin) = start(setup);
    let users = admin.ask(&DescribeUserScramCredentialsRequest::default()).results;
    let [user] = &users[..] else { panic!("{users:?}") };
    let infos =
        Vec::from_iter(user.credential_infos.iter().map(|it| (it.mechanism, it.iterations)));
    assert_eq!((&*user.user, &infos[..]), ("alice", &[(1, 8192)][..]));
}
