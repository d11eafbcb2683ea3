//! Turns a request about many partitions into at most one message for each core that owns some.

use std::rc::Rc;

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
    let send = |owner, questions: Vec<(PartitionId, Question)>| {
        core.mailbox(owner).ask(async move |owner| {
            let mut answers = Vec::with_capacity(questions.len());
            for (id, question) in questions {
                answers.push(async { answer(owner.replica(id)?, question).await }.await);
                yield_if_needed().await;
            }
            answers
        })
    };
    scatter(questions, send).await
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
