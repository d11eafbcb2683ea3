//! The group coordinator as a [`Machine`], and its partition as one that transactions write to.

use std::rc::Rc;

use skidway_coordinator::{
    Commit, Coordinator, Entry, Error, Loader, Now, OFFSETS_TOPIC, Output, Result, Text, Unreadable,
};
use skidway_storage::PartitionId;

use crate::{Applicant, Hosted, Hosting, Machine, Roster};

impl Machine for Coordinator {
    const TOPIC: &str = OFFSETS_TOPIC;

    type Loader = Loader;

    fn roster(hosting: &Hosting) -> &Roster<Self> {
        &hosting.groups
    }

    fn replay(
        loader: &mut Loader,
        producer_id: Option<i64>,
        entry: Entry<&[u8]>,
    ) -> std::result::Result<(), Unreadable> {
        match producer_id {
            Some(producer_id) => loader.replay_pending(producer_id, entry),
            None => loader.replay(entry),
        }
    }

    fn replay_marker(loader: &mut Loader, producer_id: i64, commits: bool) {
        loader.replay_marker(producer_id, commits);
    }

    fn finish(loader: Loader, hosting: &Hosting, now: Now<'_>) -> Self {
        loader.finish(hosting.settings.groups.clone(), hosting.runtime.random(), now)
    }

    fn tick(&mut self, now: Now<'_>) {
        self.tick(now);
    }

    fn next_deadline(&self) -> i64 {
        self.next_deadline()
    }

    fn take_output(&mut self, _: &Rc<Hosted<Self>>) -> Output {
        self.take_output()
    }
}

impl Hosting {
    /// Gives an outcome for each offset. `partition` is the group's.
    pub async fn commit_in_transaction(
        self: &Rc<Self>,
        partition: PartitionId,
        applicant: &Applicant,
        group: &Text,
        commit: Commit,
    ) -> Result<Vec<Result<()>>> {
        let groups = self.coordinator::<Coordinator>(partition)?;
        loop {
            let pass = self.admit(applicant, &[partition]).await.remove(0);
            let pass = pass.map_err(|error| match error {
                Error::NotLeaderOrFollower => Error::NotCoordinator,
                other => other,
            })?;
            let attempt = groups.ask_in_turn(|coordinator, now| {
                pass.holds(&groups.term).then(|| {
                    coordinator.commit_in_transaction(
                        now,
                        group,
                        applicant.producer,
                        commit.clone(),
                    )
                })
            });
            if let Some(outcomes) = attempt.await? {
                return outcomes;
            }
        }
    }
}
