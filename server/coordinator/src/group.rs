//! A group is its offsets and its membership. These are the rules that span both.

use crate::membership::Membership;
use crate::offsets::Offsets;
use crate::turn::Turn;
use crate::{Commit, Error, Result, Text};

/// What a group takes beside its id, members and offsets.
const GROUP_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Group {
    pub(crate) offsets: Offsets,
    pub(crate) membership: Membership,
}

impl Group {
    /// Whether it does not exist.
    pub(crate) fn is_blank(&self) -> bool {
        self.offsets.is_empty() && self.membership.is_blank()
    }

    pub(crate) fn bytes(&self, id: &str) -> usize {
        match self.is_blank() {
            true => 0,
            false => GROUP_BYTES + id.len() + self.offsets.bytes() + self.membership.bytes(),
        }
    }

    pub(crate) fn commit(
        &mut self,
        turn: &mut Turn<'_>,
        commit: Commit,
    ) -> Result<Vec<Result<()>>> {
        let is_new = self.is_blank();
        let is_transactional = turn.output.producer.is_some();
        if is_new && commit.caller.generation >= 0 {
            return Err(match commit.caller.knows_member_epochs && !is_transactional {
                true => Error::GroupIdNotFound,
                false => Error::IllegalGeneration,
            });
        }
        match self.membership.admit_commit(turn, &commit) {
            Err(Error::StaleMemberEpoch) if is_transactional => Err(Error::IllegalGeneration),
            outcome => outcome,
        }?;
        let outcomes = self.offsets.commit(turn, commit);
        if is_new && self.offsets.is_empty() {
            // Only an offset that is stored makes a group.
            *self = Self::default();
        }
        outcomes
    }

    /// Gives an outcome for each topic.
    pub(crate) fn delete_offsets(
        &mut self,
        turn: &mut Turn<'_>,
        topics: Vec<(Text, Vec<i32>)>,
    ) -> Result<Vec<Result<()>>> {
        self.check_exists()?;
        self.membership.admit_offset_deletion()?;
        let is_subscribed = self.membership.subscription();
        let outcomes = topics.into_iter().map(|(topic, partitions)| {
            if is_subscribed(&topic) {
                return Err(Error::GroupSubscribedToTopic);
            }
            partitions
                .into_iter()
                .for_each(|index| self.offsets.delete(turn, topic.clone(), index));
            Ok(())
        });
        Ok(outcomes.collect())
    }

    pub(crate) fn delete(&mut self, turn: &mut Turn<'_>) -> Result<()> {
        self.check_exists()?;
        if !self.membership.is_empty() {
            return Err(Error::NonEmptyGroup);
        }
        self.offsets.delete_all(turn);
        self.membership.delete(turn);
        Ok(())
    }

    /// Deletes the offsets that have expired, and then the group if nothing is left of it.
    pub(crate) fn sweep(&mut self, turn: &mut Turn<'_>) {
        if let Some(since_ms) = self.membership.settled_since() {
            let is_subscribed = self.membership.subscription();
            self.offsets.expire(turn, |topic| (!is_subscribed(topic)).then_some(since_ms));
        }
        if self.offsets.is_empty() && self.membership.is_abandoned() {
            self.membership.delete(turn);
        }
    }

    fn check_exists(&self) -> Result<()> {
        if self.is_blank() { Err(Error::GroupIdNotFound) } else { Ok(()) }
    }
}
