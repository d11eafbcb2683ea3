//! The console, as a person sees it.

use anyhow::{Result, ensure};
use kafka_protocol::messages::JoinGroupRequest;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::protocol::StrBytes;
use serde_json::Value;
use skidway_bench::topic;
use skidway_client::{Connection, request};
use skidway_harness::Port;
use skidway_storage::batch::Codec;

use super::browser::Browser;
use super::{load, setup, three_nodes};
use crate::batches::{at_times, now_ms, zeros};
use crate::group::Group;
use crate::rig::Rig;

fn says(text: &Value, words: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(words))
}

fn column<'a>(seen: &'a Value, table: &str, title: &str) -> Vec<&'a str> {
    let rows = seen["tables"][table].as_array().into_iter().flatten();
    rows.filter_map(|row| row[title].as_str()).collect()
}

/// Whether it is a figure above zero, in any unit.
fn is_positive(text: &str) -> bool {
    let number = text.split([' ', '%']).next().unwrap_or_default().replace(',', "");
    number.parse().is_ok_and(|number: f64| number > 0.0)
}

pub(super) fn empty_then_gone(rig: &Rig) -> Result<()> {
    let port = Port::reserve();
    let broker = setup(rig)?.set("skidway.http.listener", port.address()).start();
    let mut browser = Browser::at(rig, &broker)?;
    let seen = browser.until("rates", |seen| column(seen, "Cores", "In/s") == ["0 B"; 2])?;
    ensure!(seen["tiles"]["Brokers up"] == "1 of 1" && seen["tiles"]["Topics"] == "0", "{seen}");
    // The disk that the tests run on may be nearly full.
    ensure!(says(&seen["title"], "Healthy") || says(&seen["health"], "% full"), "{seen}");
    browser.photograph("empty")?;
    browser.click("Topics")?;
    browser.until("no topics", |seen| says(&seen["text"], "no topics"))?;
    browser.click("Groups")?;
    browser.until("no groups", |seen| says(&seen["text"], "no groups"))?;
    browser.open(&broker, "topic?name=missing")?;
    browser.until("a refusal", |seen| says(&seen["text"], "no such topic"))?;
    browser.click("Overview")?;
    browser.until("the overview", |seen| seen["tiles"]["Topics"] == "0")?;

    let setup = broker.kill();
    let seen = browser.until("an alarm", |seen| says(&seen["health"], "Cannot reach"))?;
    ensure!(seen["is_dimmed"] == true && says(&seen["title"], "Cannot reach"), "{seen}");
    browser.photograph("gone")?;
    let _broker = setup.start();
    let is_back = |seen: &Value| !says(&seen["health"], "Cannot") && seen["is_dimmed"] == false;
    browser.until("the broker's return", is_back).map(drop)
}

pub(super) fn a_thousand_topics(rig: &Rig) -> Result<()> {
    let broker = setup(rig)?.start();
    let mut connection = Connection::connect(broker.address())?;
    let mut creation = request::create_topic("", 1, &[]);
    let named = |number| StrBytes::from_string(format!("sensor-{number:03}")).into();
    creation.topics = (0..999).map(|it| creation.topics[0].clone().with_name(named(it))).collect();
    connection.call(7, &creation)?;
    let settings = [("segment.bytes", "1048576"), ("flush.ms", "3600000"), ("retention.ms", "-1")];
    let topic = topic::create(&mut connection, "uploads", 2, &settings)?;
    for _ in 0..5 {
        topic::append(&mut connection, &topic, 1, zeros(Codec::None, 400 << 10))?;
    }

    let mut browser = Browser::at(rig, &broker)?;
    browser.until("the count", |seen| seen["tiles"]["Topics"] == "1,000")?;
    browser.click("Topics")?;
    let seen = browser.until("a first page", |seen| says(&seen["text"], "1–50 of 1,000"))?;
    ensure!(column(&seen, "Topics", "Topic").len() == 50, "{seen}");
    browser.photograph("topics")?;
    browser.click("Next")?;
    browser.until("the next", |seen| seen["tables"]["Topics"][0]["Topic"] == "sensor-050")?;
    browser.search("LOAD")?;
    let seen = browser.until("a match", |seen| column(seen, "Topics", "Topic") == ["uploads"])?;
    ensure!(column(&seen, "Topics", "Size") == ["1.95 MiB"], "{seen}");
    ensure!(column(&seen, "Topics", "Flush") == ["within 60 min"], "{seen}");

    browser.click("uploads")?;
    browser
        .until("partitions", |seen| column(seen, "Partitions", "High watermark") == ["0", "5"])?;
    browser.photograph("topic")?;
    browser.click("uploads-1")?;
    let seen = browser
        .until("segments", |seen| column(seen, "Segments", "First offset") == ["4", "2", "0"])?;
    ensure!(column(&seen, "Segments", "Size") == ["400 KiB", "800 KiB", "800 KiB"], "{seen}");
    ensure!(column(&seen, "Flush state", "Up to offset").first() == Some(&"5"), "{seen}");
    browser.photograph("partition")
}

pub(super) fn names_stay_text(rig: &Rig) -> Result<()> {
    const MARKUP: &str = r#""><img src=x onerror=alert(1)><script>alert(1)</script> &amp; #?%+/.."#;
    let broker = setup(rig)?.start();
    let mut connection = Connection::connect(broker.address())?;
    let topic = topic::create(&mut connection, "events", 2, &[])?;
    topic::append(&mut connection, &topic, 0, at_times(Codec::None, &[now_ms(); 100]))?;
    topic::append(&mut connection, &topic, 1, at_times(Codec::None, &[now_ms(); 50]))?;
    let long = format!("long\u{202e}{}", "x".repeat(5000));
    Group::new(broker.address(), &long).commit(&topic, &[100, i64::MAX])?;
    Group::new(broker.address(), MARKUP).commit(&topic, &[30, 45])?;
    let markup = StrBytes::from_static_str(MARKUP);
    let join = JoinGroupRequest::default()
        .with_group_id(markup.clone().into())
        .with_group_instance_id(Some(markup.clone()))
        .with_session_timeout_ms(600_000)
        .with_rebalance_timeout_ms(600_000)
        .with_protocol_type(markup.clone())
        .with_protocols(vec![JoinGroupRequestProtocol::default().with_name(markup)]);
    ensure!(connection.call(5, &join)?.error_code == 0, "cannot join the group");

    let mut browser = Browser::at(rig, &broker)?;
    let has_no_markup = |seen: &Value| {
        let tags = seen["tags"].as_array().into_iter().flatten();
        ensure!(tags.into_iter().all(|tag| tag != "img" && tag != "script"), "{seen}");
        Ok(())
    };
    browser.click("Groups")?;
    let seen = browser.until("both", |seen| column(seen, "Groups", "Group") == [MARKUP, &long])?;
    ensure!(column(&seen, "Groups", "Lag") == ["75", "0"], "{seen}");
    has_no_markup(&seen)?;
    browser.photograph("groups")?;

    browser.click(MARKUP)?;
    let seen = browser.until("its lag", |seen| column(seen, "Offsets", "Lag") == ["70", "5"])?;
    ensure!(column(&seen, "Members", "Instance") == [MARKUP], "{seen}");
    ensure!(seen["tiles"]["Protocol"] == MARKUP, "{seen}");
    has_no_markup(&seen)?;
    browser.photograph("group")?;
    browser.click("Groups")?;
    browser.click(&long)?;
    let exact = ["100", "9,223,372,036,854,775,807"];
    browser.until("every digit", |seen| column(seen, "Offsets", "Committed") == exact).map(drop)
}

pub(super) fn load_and_a_lost_node(rig: &Rig) -> Result<()> {
    let mut cluster = three_nodes(rig)?.start();
    let mut browser = Browser::at(rig, cluster.node(1))?;
    load::during(&cluster.bootstrap(), || {
        browser.until("figures for the cores", |seen| {
            let titles = ["In/s", "Out/s", "Busy", "Produce p99", "Fetch p99"];
            titles.iter().all(|title| column(seen, "Cores", title).into_iter().any(is_positive))
                && seen["tiles"]["Brokers up"] == "3 of 3"
                && seen["tiles"]["Under-replicated"] == "0"
        })?;
        browser.photograph("loaded")?;

        cluster.kill(3);
        let seen = browser.until("the loss", |seen| {
            says(&seen["health"], "Broker 3 is down") && says(&seen["health"], "out of sync")
        })?;
        ensure!(!says(&seen["title"], "Healthy"), "{seen}");
        browser.photograph("degraded")?;
        browser.click("Show topics")?;
        let row =
            |seen: &Value| column(seen, "Topics", "Topic").iter().position(|it| *it == load::TOPIC);
        let wanted = format!("{} under-replicated", load::PARTITIONS);
        let is_listed = |seen: &Value| {
            row(seen).is_some_and(|at| column(seen, "Topics", "State")[at] == wanted)
        };
        browser.until("the topic in trouble", is_listed).map(drop)
    })
}
