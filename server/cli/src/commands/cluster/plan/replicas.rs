//! The steps of a plan that copy data. Each puts one broker in another's place in a partition.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use skidway_client::TopicPartition;

use super::{Brokers, Layout, NoRoom, Role, open};

/// A layout in the making. Partitions go by their place in it.
pub(super) struct Board<'a> {
    brokers: &'a Brokers,
    open: Vec<i32>,
    before: Vec<(&'a TopicPartition, &'a Vec<i32>)>,
    lists: Vec<Vec<i32>>,
    load: BTreeMap<i32, i64>,
    topic_load: HashMap<(&'a str, i32), i64>,
}

/// What makes a replica a good one to move, from best to worst.
#[derive(Clone, Copy)]
enum Merit {
    /// It is to be copied anyway, so another destination costs nothing.
    Free,
    /// The giver has at least this many more of its topic than the taker.
    Surplus(i64),
    None,
}

const MERITS: [Merit; 4] = [Merit::Free, Merit::Surplus(2), Merit::Surplus(1), Merit::None];

impl<'a> Board<'a> {
    pub(super) fn new(brokers: &'a Brokers, layout: &'a Layout) -> Self {
        let mut board = Self {
            brokers,
            open: open(brokers),
            before: layout.iter().collect(),
            lists: layout.values().cloned().collect(),
            load: brokers.keys().map(|&id| (id, 0)).collect(),
            topic_load: HashMap::new(),
        };
        for (at, replicas) in layout.values().enumerate() {
            replicas.iter().for_each(|&broker| board.count(at, broker, 1));
        }
        board
    }

    pub(super) fn into_lists(self) -> Vec<Vec<i32>> {
        self.lists
    }

    pub(super) fn evacuate(&mut self) -> Result<(), NoRoom> {
        for at in 0..self.lists.len() {
            let (partition, replicas) = self.before[at];
            for &from in replicas.iter().filter(|id| self.brokers[id].role == Role::Leaving) {
                let no_room = || NoRoom { partition: partition.clone(), broker: from };
                let to = self.best_taker(at, from).ok_or_else(no_room)?;
                self.replace(at, from, to);
            }
        }
        Ok(())
    }

    /// Moves replicas to racks that have fewer of their partition. Says whether it moved any.
    pub(super) fn spread_over_racks(&mut self) -> bool {
        let mut moved = false;
        for at in 0..self.lists.len() {
            let gains = self.lists[at].iter().filter_map(|&from| {
                let crowding = self.crowding(at, from, from);
                let is_giver = crowding > 0 && self.brokers[&from].role == Role::Open;
                let to = is_giver.then(|| self.best_taker(at, from))??;
                (self.crowding(at, from, to) < crowding).then_some((from, to))
            });
            if let Some((from, to)) = gains.max_by_key(|(from, _)| self.load[from]) {
                self.replace(at, from, to);
                moved = true;
            }
        }
        moved
    }

    /// Moves replicas from the fullest broker to the emptiest, while that brings them closer and
    /// crowds no rack. Says whether it moved any.
    pub(super) fn even_out(&mut self) -> bool {
        let mut held = BTreeMap::<i32, Vec<usize>>::new();
        for (at, replicas) in self.lists.iter().enumerate() {
            replicas.iter().for_each(|&broker| held.entry(broker).or_default().push(at));
        }
        // For each pair, the giver's replicas that have not been considered yet. Never looking
        // back keeps the work in proportion to the layout.
        let mut unseen = HashMap::new();
        let mut moved = false;
        loop {
            let mut by_load = self.open.clone();
            by_load.sort_by_key(|id| Reverse(self.load[id]));
            let mut pairs = by_load.iter().flat_map(|from| {
                let is_emptier = |to: &&i32| self.load[*to] + 1 < self.load[from];
                by_load.iter().rev().take_while(is_emptier).map(|to| (*from, *to))
            });
            let next = pairs.find_map(|(from, to)| {
                let held = held.get(&from)?;
                let all =
                    MERITS.iter().flat_map(move |&merit| held.iter().map(move |&at| (merit, at)));
                let unseen = unseen.entry((from, to)).or_insert(all);
                let (_, at) = unseen.find(|&(merit, at)| self.suits(at, from, to, merit))?;
                Some((at, from, to))
            });
            let Some((at, from, to)) = next else { return moved };
            self.replace(at, from, to);
            moved = true;
        }
    }

    fn suits(&self, at: usize, from: i32, to: i32, merit: Merit) -> bool {
        let has_merit = match merit {
            Merit::Free => !self.before[at].1.contains(&from),
            Merit::Surplus(least) => self.of_topic(at, from) - self.of_topic(at, to) >= least,
            Merit::None => true,
        };
        has_merit
            && self.lists[at].contains(&from)
            && !self.lists[at].contains(&to)
            && self.crowding(at, from, to) <= self.crowding(at, from, from)
    }

    fn best_taker(&self, at: usize, from: i32) -> Option<i32> {
        let takers = self.open.iter().copied().filter(|to| !self.lists[at].contains(to));
        takers
            .min_by_key(|&to| (self.crowding(at, from, to), self.load[&to], self.of_topic(at, to)))
    }

    /// How many of the partition's other replicas would share a rack with `to`, in `from`'s place.
    fn crowding(&self, at: usize, from: i32, to: i32) -> usize {
        let others = self.lists[at].iter().filter(|&&id| id != from).map(|id| &self.brokers[id]);
        others.filter(|it| it.role != Role::Leaving && it.rack == self.brokers[&to].rack).count()
    }

    fn of_topic(&self, at: usize, broker: i32) -> i64 {
        self.topic_load.get(&(&self.before[at].0.topic, broker)).copied().unwrap_or(0)
    }

    fn replace(&mut self, at: usize, from: i32, to: i32) {
        self.lists[at].iter_mut().filter(|id| **id == from).for_each(|id| *id = to);
        self.count(at, from, -1);
        self.count(at, to, 1);
    }

    fn count(&mut self, at: usize, broker: i32, change: i64) {
        *self.load.entry(broker).or_default() += change;
        *self.topic_load.entry((&self.before[at].0.topic, broker)).or_default() += change;
    }
}
