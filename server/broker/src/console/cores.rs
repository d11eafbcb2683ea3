//! This broker's cores: what each has carried, and how fast it has answered lately.

use serde::Serialize;

use crate::metrics::Recent;
use crate::metrics::survey::CoreSurvey;
use crate::view::View;

#[derive(Serialize)]
pub(super) struct Cores {
    cores: Vec<Core>,
    /// Over all of them, as is the next.
    produce: Latency,
    fetch: Latency,
}

#[derive(Serialize)]
struct Core {
    id: usize,
    replicas: usize,
    counters: Counters,
    stalls: u64,
    produce: Latency,
    fetch: Latency,
}

/// Since the start: what came in to the core's partitions, and went out on its connections.
#[derive(Serialize)]
struct Counters {
    bytes_in: u64,
    bytes_out: u64,
    records_in: u64,
    busy_seconds: f64,
}

/// In seconds, or `None` if there were no requests lately.
#[derive(Serialize)]
struct Latency {
    p50: Option<f64>,
    p99: Option<f64>,
}

impl Cores {
    pub(super) fn of(view: &View, surveys: &[CoreSurvey]) -> Self {
        let (mut produce, mut fetch, mut cores) = (Recent::default(), Recent::default(), vec![]);
        for survey in surveys {
            produce.merge(&survey.produce);
            fetch.merge(&survey.fetch);
            cores.push(Core::of(survey));
        }
        for place in view.slots.values().flat_map(|it| it.iter()).filter_map(|it| it.place()) {
            // While the broker stops, a core may have gone.
            if let Ok(at) = cores.binary_search_by_key(&place.core.0, |core| core.id) {
                cores[at].replicas += 1;
            }
        }
        Self { cores, produce: Latency::of(&produce), fetch: Latency::of(&fetch) }
    }
}

impl Core {
    fn of(survey: &CoreSurvey) -> Self {
        Self {
            id: survey.core,
            replicas: 0,
            counters: Counters {
                bytes_in: survey.traffic.bytes_in,
                bytes_out: survey.traffic.bytes_out,
                records_in: survey.traffic.records_in,
                busy_seconds: survey.busy.as_secs_f64(),
            },
            stalls: survey.stalls,
            produce: Latency::of(&survey.produce),
            fetch: Latency::of(&survey.fetch),
        }
    }
}

impl Latency {
    fn of(micros: &Recent) -> Self {
        let seconds = |quantile| micros.quantile(quantile).map(|micros| micros as f64 / 1e6);
        Self { p50: seconds(0.5), p99: seconds(0.99) }
    }
}
