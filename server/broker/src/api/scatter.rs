//! Turns a request about many partitions into at most one message for each core that owns some.

use std::rc::Rc;

use futures_util::{FutureExt, StreamExt, stream};
use kafka_protocol::ResponseError;
use skidway_storage::PartitionId;
use tokio::sync::oneshot;

use crate::core::{Core, CoreId, Replica};
use crate::runtime::yield_if_needed;

/// The most questions for which a core's list has room from the start.
const EXPECTED_PER_CORE: usize = 64;

/// Calls `send` for each core before it returns. The answers come in the order of the questions,
/// and a question that is an error already is its own answer.
pub(super) fn scatter<Question, Answer, Error, Questions, Send>(
    questions: Questions,
    mut send: Send,
) -> impl Future<Output = Vec<Result<Answer, Error>>> + use<Question, Answer, Error, Questions, Send>
where
    Error: From<ResponseError>,
    Questions: IntoIterator<Item = Result<(CoreId, Question), ResponseError>>,
    Send: FnMut(CoreId, Vec<Question>) -> oneshot::Receiver<Vec<Result<Answer, Error>>>,
{
    let questions = questions.into_iter();
    let expected = questions.size_hint().0.min(EXPECTED_PER_CORE);
    let mut by_core = Vec::<Vec<_>>::new();
    let routes = questions.map(|question| {
        let (core, question) = question?;
        if by_core.len() <= core.0 {
            by_core.resize_with(core.0 + 1, Vec::new);
        }
        let list = &mut by_core[core.0];
        list.reserve(if list.is_empty() { expected } else { 1 });
        list.push(question);
        Ok(core)
    });
    let routes: Vec<Result<CoreId, ResponseError>> = routes.collect();
    let ask = |(questions, core): (Vec<_>, _)| {
        (!questions.is_empty()).then(|| send(CoreId(core), questions))
    };
    let asked: Vec<_> = by_core.into_iter().zip(0..).map(ask).collect();
    async move {
        let mut by_core = Vec::with_capacity(asked.len());
        for answers in asked {
            let answers = match answers {
                Some(answers) => answers.await.unwrap_or_default(),
                None => Vec::new(),
            };
            if answers.len() == routes.len() {
                return answers;
            }
            by_core.push(answers.into_iter());
        }
        let answer = |route: Result<CoreId, ResponseError>| {
            // Without one, the core has exited.
            by_core[route?.0].next().unwrap_or(Err(ResponseError::NotLeaderOrFollower.into()))
        };
        routes.into_iter().map(answer).collect()
    }
}

/// Puts each question to its replica, on the core that owns it.
pub(super) async fn ask_replicas<Question: Send + 'static, Answer: Send + 'static>(
    core: &Core,
    questions: impl IntoIterator<Item = Result<(CoreId, (PartitionId, Question)), ResponseError>>,
    answer: impl AsyncFn(Rc<Replica>, Question) -> Result<Answer, ResponseError> + Copy + Send + 'static,
) -> Vec<Result<Answer, ResponseError>> {
    ask_replicas_together(core, questions, 1, answer).await
}

/// The same, with up to `at_once` questions under way on each core.
pub(super) async fn ask_replicas_together<Question: Send + 'static, Answer: Send + 'static>(
    core: &Core,
    questions: impl IntoIterator<Item = Result<(CoreId, (PartitionId, Question)), ResponseError>>,
    at_once: usize,
    answer: impl AsyncFn(Rc<Replica>, Question) -> Result<Answer, ResponseError> + Copy + Send + 'static,
) -> Vec<Result<Answer, ResponseError>> {
    let send = |owner, questions: Vec<(PartitionId, Question)>| {
        core.mailbox(owner).ask(async move |owner| {
            let ask = async |(id, question)| {
                let answer = async { answer(owner.replica(id)?, question).await }.await;
                yield_if_needed().await;
                answer
            };
            together(questions.into_iter().map(&ask), at_once).await
        })
    };
    scatter(questions, send).await
}

/// The outcomes are in order, though one that is slow holds up none after it.
async fn together<T>(
    work: impl Iterator<Item = impl Future<Output = T>>,
    at_once: usize,
) -> Vec<T> {
    let numbered = work.enumerate().map(|(place, work)| work.map(move |outcome| (place, outcome)));
    let mut outcomes: Vec<_> = stream::iter(numbered).buffer_unordered(at_once).collect().await;
    outcomes.sort_unstable_by_key(|&(place, _)| place);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

/// Gathers each run of partitions that have one topic, as a response lists them.
pub(super) fn by_topic<Topic: PartialEq, Partition>(
    partitions: impl IntoIterator<Item = (Topic, Partition)>,
) -> impl Iterator<Item = (Topic, Vec<Partition>)> {
    let mut topics = Vec::<(Topic, Vec<Partition>)>::new();
    for (topic, partition) in partitions {
        match topics.last_mut() {
            Some((last, partitions)) if *last == topic => partitions.push(partition),
            _ => topics.push((topic, vec![partition])),
        }
    }
    topics.into_iter()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_lite::future::{block_on, yield_now};

    use super::*;

    #[test]
    fn a_slow_question_holds_up_no_other_and_only_so_many_are_under_way() {
        let [under_way, most, done] = [0; 3].map(Cell::new);
        let ask = async |number| {
            under_way.update(|count| count + 1);
            most.set(most.get().max(under_way.get()));
            for _ in 0..if number == 0 { 100 } else { 1 } {
                yield_now().await;
            }
            under_way.update(|count| count - 1);
            (number, done.replace(done.get() + 1))
        };
        let (numbers, ranks): (Vec<_>, Vec<_>) =
            block_on(together((0..10).map(&ask), 3)).into_iter().unzip();
        assert_eq!((numbers, ranks[0], most.get()), (Vec::from_iter(0..10), 9, 3));
    }
}
