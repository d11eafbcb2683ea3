//! Elections that an operator asks for.

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::revision::Revision;
use crate::{Command, Decision, Image, Topic, TopicError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ElectLeaders {
    pub election: Election,
    /// By topic name. `None` is every partition that needs the election.
    pub partitions: Option<Vec<(String, Vec<i32>)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Election {
    /// Of the first replica, if it is in sync.
    Preferred,
    /// Of any replica, if there is no leader. Committed records may be lost.
    Unclean,
}

/// A topic's name, and the result for each of its partitions.
pub type Elected = (String, Vec<(i32, Result<(), TopicError>)>);

impl Command for ElectLeaders {
    type Reply = Vec<Elected>;

    fn decide(self, image: &Image) -> Decision<Vec<Elected>> {
        let (Self { election, partitions }, mut draft) = (self, Draft::new(image));
        let all = |topic: &Topic| {
            (topic.name.to_string(), (0..topic.partitions.len() as i32).collect::<Vec<_>>())
        };
        let is_all = partitions.is_none();
        let asked = partitions.unwrap_or_else(|| image.topics().map(|topic| all(topic)).collect());
        let elect = |(name, indexes): (String, Vec<i32>)| {
            let results = indexes.into_iter().map(|index| {
                let result = image.topic(&name).ok_or(TopicError::UnknownTopicOrPartition);
                let result = result.and_then(|topic| {
                    let held = draft.revise(topic.id, index, |revision| election.hold(revision));
                    held.unwrap_or(Err(TopicError::UnknownPartition(index)))
                });
                (index, result)
            });
            let results =
                results.filter(|(_, it)| !is_all || *it != Err(TopicError::ElectionNotNeeded));
            let results = results.collect();
            (name, results)
        };
        let reply = asked.into_iter().map(elect).collect();
        draft.decide(reply)
    }
}

impl Election {
    pub(super) fn hold(self, revision: &mut Revision<'_>) -> Result<(), TopicError> {
        let (preferred, leader) = (revision.next.replicas[0], revision.next.leader);
        match self {
            Self::Preferred if leader == Some(preferred) => Err(TopicError::ElectionNotNeeded),
            Self::Preferred if revision.next.isr.contains(&preferred) => {
                revision.next.leader = Some(preferred);
                Ok(())
            }
            Self::Preferred => Err(TopicError::PreferredLeaderNotAvailable),
            Self::Unclean if leader.is_some() => Err(TopicError::ElectionNotNeeded),
            Self::Unclean => {
                revision.elect_unclean().map(drop).ok_or(TopicError::EligibleLeadersNotAvailable)
            }
        }
    }
}
