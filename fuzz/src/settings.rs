//! Any file, variable, flag or client's change is applied, or refused with a reason. No secret and
//! no control character is shown, and what is accepted means the same when it is given again.

use std::fs;
use std::sync::LazyLock;

use skidway_config::{
    Change, Edit, Kind, Loaded, Overrides, Reach, Refusal, Setting, Settings, Source, Sources,
    Support, Value, load, table,
};
use tempfile::NamedTempFile;

use crate::input::Input;
use crate::{Outcome, mutate};

const SECRET: &str = "0pen-se5ame";

/// Settings with these in their names look up a host or read a file, which noise must never choose.
/// Three dots end a key that is too long to be shown whole.
const REACHING_OUT: [&str; 4] = ["per.ip.overrides", ".location", "endpoint.url", "..."];

const WORDS: &[&str] = &[
    "",
    "*",
    "A",
    "A://localhost:1",
    "PLAINTEXT://:0",
    "CONTROLLER://[::1]:2",
    "CONTROLLER",
    "SASL_PLAINTEXT://:3",
    "A:SASL_PLAINTEXT",
    "A:SSL",
    "1@localhost:2",
    "localhost:4",
    "0:1",
    "PLAIN",
    "SCRAM-SHA-256",
    "User:a;User:b",
    "s3://bucket/prefix",
    "file:///tiers",
    "RULE:^CN=(.*)$/$1/L",
    r#"PlainLoginModule required username="a" password='b' user_a=b;"#,
];

/// Most of the table is Kafka's settings that have no effect here.
static WITH_EFFECT: LazyLock<Vec<&Setting>> = LazyLock::new(|| {
    table().filter(|setting| !matches!(setting.support, Support::NoEffect(_))).collect()
});

pub fn settings(bytes: &[u8]) -> Outcome {
    let input = &mut Input::new(bytes);
    let is_toml = input.flag();
    let file = NamedTempFile::with_suffix(if is_toml { ".toml" } else { ".properties" }).unwrap();
    let mut sources = Sources { file: Some(file.path().to_owned()), ..Sources::default() };
    let mut text = Vec::new();
    for _ in 0..input.below(6) {
        let setting = input.pick(&WITH_EFFECT);
        let (key, value) = (key(input, setting), value(input, &setting.kind));
        match input.below(6) {
            4 => sources.overrides.push(format!("{key}={value}")),
            5 => {
                let variable = format!("KAFKA_{}", key.replace('.', "_").to_uppercase());
                sources.environment.push((variable.into(), value.into()));
            }
            _ if is_toml => text.extend(format!("{key} = {value:?}\n").bytes()),
            _ => text.extend(format!("{key}={value}\n").bytes()),
        }
    }
    mutate::perhaps(input, &mut text);
    fs::write(&file, &text).unwrap();
    sources.environment.push(("KAFKA_SSL_KEY_PASSWORD".into(), SECRET.into()));
    // A fuzzer that watches comparisons may learn the secret, and write it where it is none.
    let is_secret = !String::from_utf8_lossy(&[bytes, &text].concat()).contains(&SECRET[..4]);

    let parsed = parse_only(sources.clone());
    let loaded = if reaches_out(&parsed) { Err(parsed) } else { load(sources.clone()) };
    let shown = match &loaded {
        Ok(loaded) => loaded.report.to_string(),
        Err(refusal) => refusal.problems().next().map(|_| refusal.to_string()).expect("a reason"),
    };
    assert!(!shown.contains(|char: char| char.is_control() && char != '\n'), "{shown:?}");
    assert!(!is_secret || !format!("{loaded:?}").contains(SECRET), "{shown}");
    let Ok(Loaded { settings, .. }) = loaded else { return Outcome::Refused };

    check_numbers_as_shown(sources, &settings);
    check_changes(input, &settings);
    Outcome::Accepted
}

/// After a flag that cannot be read, every entry is still parsed and reported, but none is acted on.
fn parse_only(mut sources: Sources) -> Refusal {
    sources.overrides.push("unreadable".to_owned());
    load(sources).expect_err("a flag needs a value")
}

fn reaches_out(parsed: &Refusal) -> bool {
    let findings = format!("{parsed:?}").to_ascii_lowercase();
    REACHING_OUT.iter().any(|part| findings.contains(part))
}

/// Whatever its unit and spelling were, a number means the same in the form that it is shown in.
fn check_numbers_as_shown(mut sources: Sources, settings: &Settings) {
    let given = settings.assignments();
    let is_alone = |name| given.iter().filter(|it| it.setting.name == name).count() == 1;
    let numbers = Vec::from_iter(given.iter().filter(|it| {
        matches!(it.value, Value::Integer(_) | Value::Double(_)) && is_alone(it.setting.name)
    }));
    if numbers.is_empty() {
        return;
    }
    sources.overrides.extend(numbers.iter().map(|it| format!("{}={}", it.setting.name, it.value)));
    let again = load(sources).expect("the values are the same").settings;
    for number in numbers {
        let same = again.assignments().iter().rfind(|it| it.setting.name == number.setting.name);
        assert_eq!(same.map(|it| &it.value), Some(&number.value));
    }
}

/// What clients may set is described as theirs, in values that set the same again.
fn check_changes(input: &mut Input, settings: &Settings) {
    let (mut own, mut shared, mut topic) = (Overrides::new(), Overrides::new(), Overrides::new());
    for _ in 0..input.below(4) {
        let live = settings.live(&own, &shared);
        let (current, reach) = match input.below(3) {
            0 => (&mut topic, None),
            1 => (&mut own, Some(Reach::ThisBroker)),
            _ => (&mut shared, Some(Reach::AllBrokers)),
        };
        let change = change(input, reach.is_none());
        let next = match reach {
            Some(reach) => live.change_broker(reach, current, change),
            None => live.change_topic(current, change),
        };
        match next {
            Ok(next) => *current = next,
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
        }
    }
    let live = settings.live(&own, &shared);
    let described = |entries: Vec<skidway_config::Entry>, source| {
        let set = entries.into_iter().filter(|entry| entry.source() == source);
        Overrides::from_iter(set.filter_map(|entry| Some((entry.name.to_owned(), entry.value?))))
    };
    let topic_again = described(live.describe_topic(&topic, |_| true), Source::Topic);
    let shared_again = described(live.describe_all_brokers(|_| true), Source::AllBrokers);
    assert!(topic_again.keys().eq(topic.keys()) && shared_again.keys().eq(shared.keys()));
    assert_eq!(settings.live(&own, &shared_again).topic(&topic_again), live.topic(&topic));
}

fn change(input: &mut Input, is_for_topic: bool) -> Change {
    static LIVE: LazyLock<Vec<&Setting>> = LazyLock::new(|| table().filter(|it| it.live).collect());
    let replaces_all = input.one_in(4);
    let edits = (0..=input.below(3)).map(|_| {
        let setting = input.pick(&LIVE);
        let name = match setting.topic_name() {
            Some(name) if is_for_topic => name.to_owned(),
            _ => key(input, setting),
        };
        let edit =
            input.pick(&[Edit::Set, Edit::Set, Edit::Append, Edit::Subtract, |_| Edit::Delete]);
        (name, edit(value(input, &setting.kind)))
    });
    Change { replaces_all, edits: edits.collect() }
}

fn key(input: &mut Input, setting: &Setting) -> String {
    match input.below(16) {
        12 => setting.name.to_uppercase(),
        13 => format!("listener.name.a.{}", setting.name),
        14 => format!("listener.name.a.plain.{}", setting.name),
        15 => setting.name.replace('*', "") + &input.text(8),
        _ => setting.name.to_owned(),
    }
}

fn value(input: &mut Input, kind: &Kind) -> String {
    if input.one_in(8) {
        return input.text(40);
    }
    match kind {
        Kind::Boolean => input.flag().to_string(),
        Kind::Integer(integer) => {
            let edges = [integer.min, integer.max, input.number()];
            let unit = input.pick(&["", "", "", "", "k", " GiB", "ms", "d"]);
            format!("{}{unit}", input.pick(&edges))
        }
        Kind::Double | Kind::Ratio => input.pick(&["0.5", "1", "-0.0", "1e-320", "inf"]).to_owned(),
        Kind::Choice(choices) => input.pick(choices).to_owned(),
        Kind::List(item) => {
            Vec::from_iter((0..=input.below(3)).map(|_| value(input, item))).join(",")
        }
        Kind::Form(_) | Kind::Text | Kind::Path | Kind::Class | Kind::Secret => {
            input.pick(WORDS).to_owned()
        }
    }
}
