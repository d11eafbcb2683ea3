//! The metrics of consumer groups, under kafka_exporter's names.

use crate::metrics::page::Page;
use crate::metrics::survey::{GroupSurvey, Groups, OffsetSurvey};

/// Each of a group's series repeats its id, which a client may make 32 KiB long.
const MAX_ID_BYTES: usize = 64 << 20;

pub(super) fn write(page: &mut Page, Groups { groups, omitted_offsets }: &Groups) {
    let mut room = MAX_ID_BYTES;
    let (shown, omitted): (Vec<_>, Vec<_>) = groups.iter().partition(|group| {
        room.checked_sub(id_bytes(group)).inspect(|&left| room = left).is_some()
    });
    page.gauge("skidway_omitted_group_offsets", "Committed offsets that this scrape left out.")
        .is(omitted_offsets + omitted.iter().map(|group| group.offsets.len()).sum::<usize>());

    let mut members = page.gauge("kafka_consumergroup_members", "Members of the group.");
    shown.iter().for_each(|it| members.add(&[("consumergroup", &it.listing.id)], it.members));

    let mut write = |name, help, value: fn(&OffsetSurvey) -> Option<i64>| {
        let mut family = page.gauge(name, help);
        for GroupSurvey { listing, offsets, .. } in &shown {
            for (it, value) in offsets.iter().filter_map(|it| Some((it, value(it)?))) {
                let (group, topic, index) = (&listing.id, &it.topic, &it.partition);
                family.add(
                    &[("consumergroup", group), ("topic", topic), ("partition", index)],
                    value,
                );
            }
        }
    };
    write("kafka_consumergroup_current_offset", "The committed offset.", |it| Some(it.committed));
    write("kafka_consumergroup_lag", "The high watermark less that offset.", OffsetSurvey::lag);
}

fn id_bytes(group: &GroupSurvey) -> usize {
    group.listing.id.len() * (1 + 2 * group.offsets.len())
}

#[cfg(test)]
mod tests {
    use skidway_coordinator::Listing;

    use super::*;

    #[test]
    fn a_group_whose_id_would_swell_the_page_is_left_out_and_counted() {
        let group = |id: String, offsets| GroupSurvey {
            listing: Listing { id: id.into(), protocol_type: "".into(), state: "", kind: "" },
            members: 0,
            offsets: Vec::from_iter((0..offsets).map(|partition| OffsetSurvey {
                topic: "t".into(),
                partition,
                committed: 3,
                high_watermark: Some(5),
            })),
        };
        let groups = vec![group("a".repeat(32_000), 2000), group("b".into(), 1)];
        let mut page = Page::default();
        write(&mut page, &Groups { groups, omitted_offsets: 7 });
        let page = page.finish();
        assert!(page.len() < 1000 && page.contains("\nskidway_omitted_group_offsets 2007\n"));
        assert!(
            page.ends_with("lag{consumergroup=\"b\",topic=\"t\",partition=\"0\"} 2\n"),
            "{page}"
        );
    }
}
