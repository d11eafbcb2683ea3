//! Properties that hold for any input. A failure prints its seed and the smallest input.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use skidway_config::{Kind, Scope, Setting, Support, Value, table};

use crate::{Given, file, flags, properties};

/// Values at and beside every edge of the setting's type.
pub(crate) fn edges(kind: &Kind) -> Vec<String> {
    let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
    match kind {
        Kind::Integer(integer) => [integer.min, integer.max, 0]
            .into_iter()
            .flat_map(|edge| [-1, 0, 1].map(|step| (i128::from(edge) + step).to_string()))
            .collect(),
        Kind::Boolean => words(&["true", "false"]),
        Kind::Double | Kind::Ratio => words(&["0", "1", "-0.0", "inf", "NaN"]),
        Kind::Choice(choices) => words(choices),
        Kind::List(item) => edges(item).into_iter().chain(words(&["", ","])).collect(),
        Kind::Form(_) => words(&[":0", "PLAINTEXT://:0", "A://a:1", "A", "A:SSL", "1@a:1", "*"]),
        Kind::Text | Kind::Path | Kind::Class | Kind::Secret => words(&["", "a"]),
    }
}

fn settings_with_an_effect() -> Vec<&'static Setting> {
    table().filter(|setting| !matches!(setting.support, Support::NoEffect(_))).collect()
}

/// An edge may be refused, but one that is accepted means the same for the node and for a topic.
#[test]
fn every_value_that_the_table_admits_fits_its_field() {
    let node = Given::default().loaded().settings;
    for setting in settings_with_an_effect() {
        for value in edges(&setting.kind) {
            let given = flags(&[&format!("{}={value}", setting.name)]);
            assert!(given.output().contains(setting.name), "{}", given.output());
            let Some(name) = setting.topic_name() else { continue };
            let own = node.topic(&BTreeMap::from([(name.to_owned(), value)]));
            if setting.scope != Scope::Topic
                && let (Ok(own), Ok(loaded)) = (own, given.load())
            {
                assert_eq!(Ok(own), loaded.settings.topic(&BTreeMap::new()), "{name}");
            }
        }
    }
}

/// Lines that are nearly right reach further into the loader than noise does.
fn line() -> impl Strategy<Value = String> {
    let plausible = select(settings_with_an_effect()).prop_flat_map(|setting| {
        let value = prop_oneof![4 => select(edges(&setting.kind)), 1 => "\\PC{0,8}"];
        value.prop_map(|value| format!("{}={value}", setting.name))
    });
    prop_oneof![6 => plausible, 1 => r#"[\\u0-9a=:#!"'\[\]{}., \t\r\x0c\x1b\u{a0}\u{2028}é]{0,16}"#]
}

proptest! {
    #[test]
    fn any_file_loads_or_is_refused_in_clean_lines(
        name in select(&["a.properties", "a.toml"][..]),
        lines in vec(line(), 0..6),
        noise in vec(any::<u8>(), 0..3),
    ) {
        let given = file(name, [lines.join("\n").into_bytes(), noise].concat());
        match given.load() {
            Ok(loaded) => prop_assert!(loaded.settings.topic(&BTreeMap::new()).is_ok()),
            Err(refusal) => prop_assert!(refusal.problems().count() > 0),
        }
        prop_assert!(!given.output().contains(|char: char| char.is_control() && char != '\n'));
    }

    #[test]
    fn every_source_and_spelling_gives_the_same_value(
        (name, value) in select(settings_with_an_effect())
            .prop_filter_map("a node's integer", |setting| match setting.kind {
                Kind::Integer(integer) if setting.scope != Scope::Topic => Some((setting, integer)),
                _ => None,
            })
            .prop_flat_map(|(setting, integer)| (Just(setting.name), integer.min..=integer.max)),
        before in "[ \t]{0,2}",
        separator in "[ \t]{0,2}[=: ][ \t]{0,2}(\\\\\n {0,2})?",
        after in "[ \t]{0,2}(#[ -\\[]{0,9})?(\r?\n)?",
    ) {
        let outcome = |given: Given| given.load().is_ok().then(|| given.values());
        let expected = outcome(flags(&[&format!("{name}={value}")]));
        if let Some(values) = &expected {
            prop_assert_eq!(&values[name], &Value::Integer(value));
        }
        let variable = format!("KAFKA_{}", name.replace('.', "_").to_uppercase());
        for given in [
            properties(format!("{before}{name}{separator}{value}{after}")),
            file("a.toml", format!("{before}{name} = {value}{after}")),
            Given::default().variable(&variable, &value.to_string()),
        ] {
            prop_assert_eq!(&outcome(given), &expected);
        }
    }
}
