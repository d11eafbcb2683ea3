//! How much disk the topics will need at their present rates, and what to cut if that is too much.

use super::facts::{Limits, Topic};
use super::rules::{Advice, TIGHT_SHARE, set, size, span, tight_bytes};

/// Of the disk, so that there is room for a burst.
const FULL_SHARE: f64 = 0.85;
/// Cutting a topic that needs less of the disk than this would lose records and gain little.
const LARGE_SHARE: f64 = 0.05;
/// A deeper cut is a decision about the data, for which no command should be handed out.
const DEEPEST_CUT: f64 = 0.25;

pub(super) struct Forecast<'a> {
    pub(super) verdict: String,
    /// By topic.
    pub(super) cuts: Vec<(&'a str, Advice)>,
}

/// The most that the replicas which are written to will hold. `None` if retention sets no bound.
pub(super) fn needed(Topic { limits, traffic, .. }: &Topic) -> Option<f64> {
    let of_partition = |&rate: &f64| {
        let segment = rate * limits.roll_seconds(rate);
        let by_time = limits.retention_seconds.map(|seconds| rate * seconds);
        let kept = by_time.into_iter().chain(limits.retention_bytes).reduce(f64::min)?;
        Some(kept + segment)
    };
    traffic.rates.iter().filter(|&&rate| rate > 0.0).map(of_partition).sum()
}

pub(super) fn forecast(topics: &[Topic], free_bytes: f64) -> Forecast<'_> {
    let will_hold = |it: &Topic| {
        needed(it).map_or(it.traffic.stored_bytes, |needs| needs + it.traffic.idle_bytes)
    };
    let room = free_bytes + topics.iter().map(|it| it.traffic.stored_bytes).sum::<f64>();
    let all = topics.iter().map(will_hold).sum::<f64>();
    let mut verdict = format!(
        "Disk: at these rates the topics will need {}, of the {} that there is for them.",
        size(all),
        size(room)
    );
    let excess = all - room * FULL_SHARE;
    let largest = topics.iter().max_by(|a, b| will_hold(a).total_cmp(&will_hold(b)));
    let Some(largest) = largest.filter(|_| excess > 0.0) else {
        let endless = topics.iter().filter(|it| needed(it).is_none() && !it.limits.is_compacted);
        let rate = endless.map(|it| it.traffic.rate()).sum::<f64>();
        if rate > 0.0 {
            let lasts = span((room - all) / rate);
            verdict += &format!(" Those with no retention will fill the rest in {lasts}.");
        }
        return Forecast { verdict, cuts: Vec::new() };
    };

    verdict += &format!(
        " If these rates are usual, add disk or brokers, or keep less. The largest is {}, with {}.",
        largest.name,
        size(will_hold(largest))
    );
    let large = topics.iter().filter_map(|it| Some((it, needed(it)?)));
    let large = large.filter(|&(it, needs)| !it.is_internal && needs > room * LARGE_SHARE);
    let share = 1.0 - excess / large.clone().map(|(_, needs)| needs).sum::<f64>();
    let cuts = large.filter(|_| (DEEPEST_CUT..1.0).contains(&share));
    let cuts = cuts.filter_map(|(it, needs)| Some((&*it.name, cut(it, needs * share)?)));
    Forecast { verdict, cuts: cuts.collect() }
}

/// Retention, and segments of a tenth of it, with which its busy replicas fit in `room`.
fn cut(Topic { limits, traffic, .. }: &Topic, room: f64) -> Option<Advice> {
    let written = traffic.rates.iter().filter(|&&rate| rate > 0.0).count() as f64;
    let kept = room / written / (1.0 + TIGHT_SHARE);
    let smaller = Limits { retention_bytes: Some(kept), ..*limits };
    let segment = tight_bytes(&smaller).filter(|&it| it < limits.segment_bytes);
    let key = if limits.is_tiered { "local.retention.bytes" } else { "retention.bytes" };
    let at_once = match traffic.largest_bytes - kept {
        ..=0.0 => String::new(),
        excess => format!(" It removes {} from the largest partition at once.", size(excess)),
    };
    let finding = format!(
        "Its share of the disk is {}. This fits, but removes records sooner: after about {} on the \
         busiest partition.{at_once}",
        size(room),
        span(kept / traffic.fastest()?)
    );
    let remedy = set([(key, kept)].into_iter().chain(segment.map(|it| ("segment.bytes", it))));
    limits.retention_bytes.is_none_or(|now| kept < now).then_some(Advice { finding, remedy })
}
