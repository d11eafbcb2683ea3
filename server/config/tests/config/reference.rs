//! The table, and the page that is generated from it.

use std::collections::HashSet;
use std::path::Path;
use std::{env, fs};

use skidway_config::{Support, reference, table};

use crate::{assert_lines, file};

#[test]
fn the_reference_page_is_up_to_date() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/settings.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&page, reference()).unwrap();
    }
    assert!(
        fs::read_to_string(page).unwrap() == reference(),
        "docs/settings.md is stale; run `UPDATE_DOCS=1 cargo test -p skidway-config reference`"
    );
}

#[test]
fn the_pages_toml_example_is_applied_in_full() {
    let page = reference();
    let example = page.split("```").find_map(|block| block.strip_prefix("toml")).unwrap();
    let given = file("example.toml", example);
    assert_eq!(given.values().len(), 5);
    assert_lines(given.warnings(), &[]);
}

#[test]
fn names_are_unique_and_defaults_are_spelt_as_they_are_reported() {
    let (mut names, mut topic_names) = (HashSet::new(), HashSet::new());
    for setting in table() {
        assert!(names.insert(setting.name), "{} is in the table twice", setting.name);
        assert!(setting.topic_name().is_none_or(|name| topic_names.insert(name)), "{setting:?}");
        assert_eq!(setting.default_value().map(|v| v.to_string()).as_deref(), setting.default);
    }
}

#[test]
fn every_setting_that_the_table_points_to_exists() {
    let names: HashSet<_> =
        table().flat_map(|s| s.topic_name().into_iter().chain([s.name])).collect();
    for setting in table() {
        let advice = match setting.support {
            Support::Applied => "",
            Support::NoEffect(text) | Support::Refused(text) => text,
        };
        let quoted = [advice, setting.description].map(|text| text.split('`').skip(1).step_by(2));
        let mentioned = quoted.into_iter().flatten().filter(|word| word.contains('.'));
        for name in mentioned.chain(setting.stands_in.map(|other| other.name)) {
            assert!(names.contains(name), "{} points to {name}", setting.name);
        }
    }
}
