//! A connection under a client id of its own, and that id's quotas.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{AlterClientQuotasRequest, RequestHeader};
use kafka_protocol::protocol::{Encodable, Request, StrBytes};
use skidway_client::{Connection, Pending};

/// It pays no heed to throttle times.
#[derive(Debug)]
pub struct Tenant {
    connection: Connection,
    client_id: StrBytes,
}

impl Tenant {
    pub fn connect(address: SocketAddr, client_id: &str) -> Result<Self> {
        Ok(Self {
            connection: Connection::connect(address)?,
            client_id: client_id.to_owned().into(),
        })
    }

    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_client_id(Some(self.client_id.clone()));
        let mut frame = vec![0; size_of::<u32>()];
        header.encode(&mut frame, R::header_version(version))?;
        request.encode(&mut frame, version)?;
        let (prefix, contents) = frame.split_at_mut(size_of::<u32>());
        prefix.copy_from_slice(&u32::try_from(contents.len())?.to_be_bytes());
        self.connection.send_raw(&frame)?;
        Ok(self.connection.receive(Pending::<R>::new(0, version))?)
    }

    /// Sets one quota for all connections with this client id. `None` removes it.
    pub fn set_quota(&mut self, key: &'static str, value: Option<f64>) -> Result<()> {
        let entity = EntityData::default()
            .with_entity_type("client-id".into())
            .with_entity_name(Some(self.client_id.clone()));
        let op = OpData::default().with_key(key.into()).with_value(value.unwrap_or(0.0));
        let op = op.with_remove(value.is_none());
        let entry = EntryData::default().with_entity(vec![entity]).with_ops(vec![op]);
        let request = AlterClientQuotasRequest::default().with_entries(vec![entry]);
        let answer = self.connection.call(1, &request)?;
        let entry = answer.entries.first().context("AlterClientQuotas answered for no entity")?;
        match entry.error_code.err() {
            Some(error) => bail!("cannot set {key}: {error}"),
            None => Ok(()),
        }
    }
}
