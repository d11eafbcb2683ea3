//! Plays each row at each version: with no right, with each right wrong in turn, and with all.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use kafka_protocol::protocol::Request;
use skidway_security::acl::{Acl, Operation, ResourceType};

use super::guests::{Guests, OWNER};
use super::{Estate, rows};
use crate::differential::api_name;
use crate::differential::probe::{Probe, versions};
use crate::differential::show::Show;

type Ask<'a> = Box<dyn Fn(&mut Probe, &str, i16) -> Result<()> + 'a>;

pub(super) struct Row<'a> {
    key: i16,
    about: &'static str,
    versions: RangeInclusive<i16>,
    needs: Vec<Acl>,
    /// It would do in place of the needed operation, so it is not a wrong one.
    alternative: Option<Operation>,
    ask: Ask<'a>,
}

impl<'a> Row<'a> {
    pub(super) fn new<R: Request<Response: Show + 'a>>(
        needs: &[Acl],
        request: impl Fn(i16) -> R + 'a,
    ) -> Self {
        Self::trimmed(needs, request, |_| {})
    }

    /// `trim` takes out of the response what two brokers need not share.
    pub(super) fn trimmed<R: Request<Response: Show + 'a>>(
        needs: &[Acl],
        request: impl Fn(i16) -> R + 'a,
        trim: fn(&mut R::Response),
    ) -> Self {
        let ask = move |probe: &mut Probe, label: &str, version| {
            probe.ask_about(label, version, &request(version), |mut response| {
                trim(&mut response);
                response
            })
        };
        let (versions, needs) = (versions::<R>(), needs.to_vec());
        Self { key: R::KEY, about: "", versions, needs, alternative: None, ask: Box::new(ask) }
    }

    /// Tells it from other rows of its API.
    pub(super) fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    pub(super) fn since(self, first: i16) -> Self {
        Self { versions: first..=*self.versions.end(), ..self }
    }

    pub(super) fn until(self, last: i16) -> Self {
        Self { versions: *self.versions.start()..=last, ..self }
    }

    pub(super) fn or(self, alternative: Operation) -> Self {
        Self { alternative: Some(alternative), ..self }
    }

    /// The right one comes last, so that its answers show whatever the others changed.
    fn callers(&self) -> Vec<(String, Vec<Acl>)> {
        let mut callers = vec![("no right".to_owned(), Vec::new())];
        for needed in &self.needs {
            let is_wrong =
                |it: &&Operation| !it.implies(needed.operation) && Some(**it) != self.alternative;
            let operations = Operation::EVERY.iter().filter(is_wrong);
            let mut acls =
                BTreeSet::from_iter(operations.map(|&it| Acl { operation: it, ..needed.clone() }));
            if needed.resource_type != ResourceType::Cluster {
                acls.insert(Acl { name: format!("{}2", needed.name).into(), ..needed.clone() });
            }
            acls.extend(self.needs.iter().filter(|&other| other != needed).cloned());
            let (operation, kind) = (needed.operation.name(), needed.resource_type.name());
            callers.push((format!("all but {operation} on {kind}"), Vec::from_iter(acls)));
        }
        callers.extend((!self.needs.is_empty()).then(|| ("the right".into(), self.needs.clone())));
        callers
    }

    fn title(&self) -> String {
        format!("{} {}", api_name(self.key), self.about).trim_end().to_owned()
    }
}

pub(super) fn play(probe: &mut Probe, guests: &mut Guests, estate: &Estate) -> Result<()> {
    probe.come_from(OWNER)?;
    let rows = rows::all(probe, estate)?;
    for api in skidway_protocol::advertised_apis() {
        let has_row = rows.iter().any(|row| row.key == api.api_key);
        ensure!(has_row, "the table has no row for {}", api_name(api.api_key));
    }
    let invited = Vec::from_iter(rows.iter().map(|row| {
        Vec::from_iter(row.callers().into_iter().map(|(who, acls)| (who, guests.invite(acls))))
    }));
    guests.admit(probe)?;

    for (row, callers) in rows.iter().zip(invited) {
        let mut heard = Vec::new();
        for (who, address) in callers {
            probe.come_from(address)?;
            let label = format!("{} with {who}", row.title());
            let answers = row.versions.clone().map(|version| {
                (row.ask)(probe, &label, version).map(|()| probe.last_answer().to_owned())
            });
            heard.push((answers.collect::<Result<Vec<_>>>()?, label));
        }
        // Or the row would pass on two brokers that both let everyone in, or nobody.
        let (allowed, _) = heard.pop().expect("there is a caller with no right");
        for (denied, label) in heard {
            let same = allowed.iter().zip(&denied).find(|(one, other)| one == other);
            ensure!(same.is_none(), "{label} is answered as with the right: {same:?}");
        }
    }
    Ok(())
}
