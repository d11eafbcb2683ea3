//! From one generation to the next, and the deadlines that keep a group from waiting on the dead.

use std::mem;

use bytes::Bytes;

use super::{ClassicGroup, Gathering, State};
use crate::turn::Turn;
use crate::{Answer, Error, Text};

impl ClassicGroup {
    /// Starts a rebalance, unless one is being prepared.
    pub(super) fn rebalance(&mut self, turn: &mut Turn<'_>) {
        match self.state {
            State::Preparing { .. } => {}
            State::Empty => {
                let deadline = turn.deadline_in(turn.settings.initial_rebalance_delay_ms);
                let at_most_until =
                    turn.now.steady_ms + i64::from(self.members.rebalance_timeout_ms());
                let gathering = Some(Gathering { at_most_until, has_newcomer: false });
                self.enter(turn, State::Preparing { deadline, gathering });
            }
            State::Completing | State::Stable => {
                self.unsynced.0.clear();
                let is_assigned = self.state == State::Stable;
                self.members.update_all(|_, member| {
                    if !is_assigned {
                        member.assignment = Bytes::new();
                    }
                    if let Some(ticket) = member.syncing.take() {
                        turn.answer(ticket, Answer::Synced(Err(Error::RebalanceInProgress)));
                        member.renew(turn);
                    }
                });
                self.await_rejoins(turn);
            }
        }
        self.complete_if_all_joined(turn);
    }

    pub(super) fn complete_if_all_joined(&mut self, turn: &mut Turn<'_>) {
        if let State::Preparing { gathering, .. } = self.state
            && (gathering.is_none() || self.members.is_empty())
            && self.members.joining() == self.members.len()
            && self.pending.is_empty()
        {
            self.complete_join(turn);
        }
    }

    pub(crate) fn expire(&mut self, turn: &mut Turn<'_>) {
        self.pending.retain(|_, lapses_at| !turn.is_past(*lapses_at));

        let mut dead = Vec::new();
        self.members.update_all(|id, member| {
            if turn.is_past(member.expires_at) {
                // It sends no heartbeats while it waits for an answer.
                match member.joining.or(member.syncing) {
                    Some(_) if !member.is_new => member.renew(turn),
                    _ => dead.push(id.clone()),
                }
            }
        });
        if !self.unsynced.0.is_empty() && turn.is_past(self.unsynced.1) {
            dead.extend(mem::take(&mut self.unsynced.0));
        }
        dead.iter().for_each(|id| self.remove(turn, id));
        if dead.is_empty() {
            self.complete_if_all_joined(turn)
        } else {
            self.rebalance(turn)
        }

        let State::Preparing { deadline, gathering } = &mut self.state else { return };
        let now = turn.now.steady_ms;
        match gathering {
            _ if !turn.is_past(*deadline) => {}
            Some(Gathering { at_most_until, has_newcomer })
                if *has_newcomer && now < *at_most_until =>
            {
                *has_newcomer = false;
                *deadline = turn.deadline_in(
                    turn.settings.initial_rebalance_delay_ms.min(*at_most_until - now),
                );
            }
            _ => self.complete_join(turn),
        }
    }

    fn await_rejoins(&mut self, turn: &mut Turn<'_>) {
        let deadline = turn.deadline_in(self.members.rebalance_timeout_ms());
        self.enter(turn, State::Preparing { deadline, gathering: None });
    }

    /// Dynamic members that have not rejoined are dropped. Static ones stay until their sessions end.
    fn complete_join(&mut self, turn: &mut Turn<'_>) {
        let absent = self
            .members
            .iter()
            .filter(|(_, member)| member.joining.is_none() && member.instance_id.is_none());
        for id in Vec::from_iter(absent.map(|(id, _)| id.clone())) {
            self.remove(turn, &id);
        }
        let is_present =
            |id: &&Text| self.members.get(id).is_some_and(|member| member.joining.is_some());
        let ids = self.members.iter().map(|(id, _)| id);
        let leader = self.leader.iter().chain(ids).find(is_present).cloned();
        if leader.is_none() && !self.members.is_empty() {
            return self.await_rejoins(turn);
        }

        self.generation = self.generation.checked_add(1).unwrap_or(1);
        (self.leader, self.protocol) = (leader, self.members.elect_protocol());
        if self.members.is_empty() {
            self.enter(turn, State::Empty);
            return self.record(turn);
        }
        self.enter(turn, State::Completing);
        for (id, member) in self.members.iter() {
            if let Some(ticket) = member.joining {
                turn.answer(ticket, Answer::Joined(self.joined(id)));
            }
        }
        self.members.update_all(|_, member| {
            (member.joining, member.is_new) = (None, false);
            member.renew(turn);
        });
        let ids = self.members.iter().map(|(id, _)| id.clone()).collect();
        self.unsynced = (ids, turn.deadline_in(self.members.rebalance_timeout_ms()));
    }
}
