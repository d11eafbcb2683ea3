//! Logs the requests that are slow or that fail, only so often.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use skidway_cluster::TopicId;

use super::{Stage, Stages, Trace};
use crate::core::Core;
use crate::view::TopicKey;

const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_secs(1);

/// No topic has a longer name, but a request may.
const MAX_NAME_CHARS: usize = 249;

/// The partition that stands for a request: the first that failed, or else the first.
pub(crate) struct Subject {
    topic: TopicKey,
    partition: i32,
    error_code: i16,
}

pub(super) struct Request<'a> {
    pub(super) core: &'a Core,
    pub(super) peer: SocketAddr,
    pub(super) api: ApiKey,
    pub(super) subject: Option<&'a Subject>,
}

#[derive(Default)]
pub(super) struct RequestLog {
    slow: Ration,
    failed: Ration,
}

#[derive(Default)]
struct Ration {
    /// When the lines so far will have been paid for.
    paid: Option<Instant>,
    suppressed: u64,
}

impl Trace {
    /// To be called for each of a reply's partitions, in order.
    pub(crate) fn consider(
        &mut self,
        topic: impl FnOnce() -> TopicKey,
        partition: i32,
        error_code: i16,
    ) {
        if self.subject.as_ref().is_none_or(|it| it.error_code == 0 && error_code != 0) {
            self.subject = Some(Subject { topic: topic(), partition, error_code });
        }
    }
}

impl Request<'_> {
    fn topic(&self) -> Option<String> {
        Some(match &self.subject?.topic {
            TopicKey::Name(name) => name.chars().take(MAX_NAME_CHARS).collect(),
            key @ TopicKey::Id(id) => match self.core.view().topic(key) {
                Ok(topic) => topic.name.to_string(),
                Err(_) => TopicId(*id).to_string(),
            },
        })
    }

    fn error(&self) -> Option<ResponseError> {
        ResponseError::try_from_code(self.subject?.error_code)
    }
}

impl RequestLog {
    pub(super) fn slow(&mut self, now: Instant, it: &Request, total: Duration, stages: &Stages) {
        let Some(suppressed) = self.slow.take(now) else { return };
        let all = Stage::all_of(it.api);
        let longest = all.iter().filter(|&&it| it != Stage::Wait).max_by_key(|&&it| stages[it]);
        let ms = |stage| all.contains(&stage).then(|| millis(stages[stage]));
        tracing::info!(
            request = format!("{:?}", it.api),
            stage = longest.map(|stage| stage.name()),
            total_ms = millis(total),
            queue_ms = ms(Stage::Queue),
            hop_ms = ms(Stage::Hop),
            write_ms = ms(Stage::Write),
            sync_ms = ms(Stage::Sync),
            replicas_ms = ms(Stage::Replicas),
            read_ms = ms(Stage::Read),
            wait_ms = ms(Stage::Wait),
            serve_ms = ms(Stage::Serve),
            send_ms = ms(Stage::Send),
            topic = it.topic(),
            partition = it.subject.map(|subject| subject.partition),
            error = it.error().map(debug),
            error_code = it.error().map(|error| error.code()),
            peer = %it.peer,
            core = it.core.id.0,
            suppressed = (suppressed > 0).then_some(suppressed),
            "a request was slow"
        );
    }

    /// It logs nothing unless the request has an error.
    pub(super) fn failed(&mut self, now: Instant, it: &Request) {
        let Some(error) = it.error() else { return };
        let Some(suppressed) = self.failed.take(now) else { return };
        tracing::info!(
            request = format!("{:?}", it.api),
            topic = it.topic(),
            partition = it.subject.map(|subject| subject.partition),
            ?error,
            error_code = error.code(),
            peer = %it.peer,
            core = it.core.id.0,
            suppressed = (suppressed > 0).then_some(suppressed),
            "a request failed"
        );
    }
}

impl Ration {
    /// If there may be a line now, how many were refused since the last.
    fn take(&mut self, now: Instant) -> Option<u64> {
        let paid = self.paid.map_or(now, |paid| paid.max(now)) + INTERVAL;
        if paid > now + INTERVAL * BURST {
            self.suppressed += 1;
            return None;
        }
        self.paid = Some(paid);
        Some(std::mem::take(&mut self.suppressed))
    }
}

fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_burst_there_is_a_line_a_second_which_counts_those_left_out() {
        let (mut ration, start) = (Ration::default(), Instant::now());
        let mut flood = |at| Vec::from_iter((0..25).filter_map(|_| ration.take(at)));
        assert_eq!(flood(start), [0; 10]);
        assert_eq!(flood(start + INTERVAL / 2), [0; 0]);
        assert_eq!(flood(start + INTERVAL), [40]);
        assert_eq!(flood(start + INTERVAL * 1000), [24, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    }
}
