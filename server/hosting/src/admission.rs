//! A partition opens a transaction only once the coordinator has confirmed that it belongs
//! (KIP-890). Otherwise a late batch could open one that no marker would ever end.

use std::rc::Rc;

use skidway_cluster::TopicId;
use skidway_coordinator::{Error, Producer, Result, Text, TransactionProtocol, Transactions};
use skidway_replication::Term;
use skidway_storage::{LeaderEpoch, Log, Offset, PartitionId};

use crate::questions::Question;
use crate::{Hosting, coordinating_partition, refusal};

/// Who wants to write in a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applicant {
    pub transactional_id: Text,
    pub producer: Producer,
    pub protocol: TransactionProtocol,
}

/// Leave to append to one partition, until the transaction may have ended.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    producer: Producer,
    /// The log's epoch and end before the coordinator was asked.
    epoch: LeaderEpoch,
    end: Offset,
}

impl Pass {
    /// Append straight after asking, with no wait between.
    pub(crate) fn holds(&self, term: &Term) -> bool {
        let known = term.log().producer(self.producer.id);
        term.epoch() == self.epoch
            && known.is_none_or(|known| {
                known.epoch <= self.producer.epoch
                    && known.last_marker.is_none_or(|it| it.offset < self.end)
            })
    }
}

impl Hosting {
    /// Returns once `term` may append the applicant's batch, which it must then do with no wait
    /// between. A `pass` that was got earlier may spare a question.
    pub async fn await_pass(
        &self,
        applicant: &Applicant,
        id: PartitionId,
        term: &Term,
        mut pass: Option<Pass>,
    ) -> Result<()> {
        loop {
            term.check().map_err(refusal)?;
            // Under the second protocol, the last transaction's marker has often come meanwhile.
            if pass.is_some_and(|pass| pass.holds(term)) {
                return Ok(());
            }
            pass = Some(self.admit(applicant, &[id]).await.remove(0)?);
        }
    }

    /// Gives an outcome for each partition. The coordinator gets one question for all that need one.
    pub async fn admit(&self, applicant: &Applicant, ids: &[PartitionId]) -> Vec<Result<Pass>> {
        let (image, producer) = (self.replicator.image(), applicant.producer);
        let mut asked = Vec::new();
        let mut apply = |(place, &id): (usize, &PartitionId)| {
            let (_, term) = self.leader(id)?;
            if !is_open(term.log(), producer)? {
                let topic =
                    image.topic_by_id(TopicId(id.topic)).ok_or(Error::UnknownTopicOrPartition)?;
                asked.push((place, (topic.name.clone(), id.index)));
            }
            Ok(Pass { producer, epoch: term.epoch(), end: term.log().appended_offset() })
        };
        let mut passes: Vec<_> = ids.iter().enumerate().map(&mut apply).collect();
        if asked.is_empty() {
            return passes;
        }

        let (places, partitions): (Vec<_>, _) = asked.into_iter().unzip();
        let Applicant { transactional_id: id, protocol, .. } = applicant.clone();
        let answer = match coordinating_partition::<Transactions>(&image, &id) {
            Some(at) => {
                self.ask::<(i32, Vec<bool>)>(
                    &image,
                    at,
                    &Question::Enlist { id, producer, partitions, protocol },
                )
                .await
            }
            None => Err(Error::CoordinatorNotAvailable),
        };
        for (number, place) in places.into_iter().enumerate() {
            passes[place] = Err(match &answer {
                // A coordinator that has been replaced knows nothing of what its successor has ended.
                Ok((epoch, _)) if Some(*epoch) < self.last_coordinator(ids[place], producer) => {
                    Error::CoordinatorNotAvailable
                }
                Ok((_, belongs)) if belongs.get(number) == Some(&true) => continue,
                Ok(_) => Error::TransactionAbortable,
                Err(Error::ProducerFenced) => Error::InvalidProducerEpoch,
                Err(
                    error @ (Error::InvalidProducerIdMapping
                    | Error::ConcurrentTransactions
                    | Error::PolicyViolation),
                ) => *error,
                Err(_) => Error::CoordinatorNotAvailable,
            });
        }
        passes
    }

    /// The epoch of the one that sent the producer's last marker here.
    fn last_coordinator(&self, id: PartitionId, producer: Producer) -> Option<i32> {
        Some(
            self.replicator
                .replica(id)?
                .log()
                .producer(producer.id)?
                .last_marker?
                .coordinator_epoch,
        )
    }
}

/// One that is open under an earlier epoch is the last transaction, whose marker is on its way.
fn is_open(log: &Rc<Log>, producer: Producer) -> Result<bool> {
    match log.producer(producer.id) {
        Some(known) if known.epoch > producer.epoch => Err(Error::InvalidProducerEpoch),
        Some(known) => {
            Ok(known.epoch == producer.epoch && log.open_transaction(producer.id).is_some())
        }
        None => Ok(false),
    }
}
