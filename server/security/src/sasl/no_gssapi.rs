//! Stands in for `gssapi` in a build without it, where neither side can be made.

use std::sync::Arc;

use super::{Check, JAAS, Proof};
use crate::jaas::Jaas;
use crate::{Fault, Properties};

pub(super) enum Absent {}

pub(super) type Acceptor = Absent;
pub(super) type Initiator = Absent;

impl Absent {
    pub(super) fn new(properties: &Properties, _: Option<Jaas>) -> Result<Self, Fault> {
        let text =
            "This build has no GSSAPI. Build with `--features gssapi`, or use another mechanism.";
        Err(properties.fault(JAAS, text))
    }

    pub(super) fn own_name(&self) -> Option<String> {
        match *self {}
    }

    pub(super) fn proof(&self, _: &str) -> Result<Box<dyn Proof>, String> {
        match *self {}
    }
}

pub(super) fn check(acceptor: &Arc<Acceptor>) -> Box<dyn Check> {
    match **acceptor {}
}
