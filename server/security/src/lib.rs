//! Who a peer is, what it may do, how much of it, and the record of all that.
//!
//! [`ListenerSecurity`] and [`ClientSecurity`] are the two ends of a connection, each built from
//! [`Properties`] under Kafka's names. They hold [`tls`] settings and [`sasl`] mechanisms, and touch
//! no socket. A login yields a [`Peer`], which [`acl`] and [`quota`] judge and [`audit`] names.

pub mod acl;
pub mod audit;
#[cfg(feature = "authority")]
mod authority;
mod client;
#[cfg(feature = "authority")]
mod issuer;
mod jaas;
mod listener;
mod peer;
mod properties;
pub mod quota;
mod rules;
pub mod sasl;
pub mod tls;

#[cfg(feature = "authority")]
pub use authority::Authority;
pub use client::ClientSecurity;
#[cfg(feature = "authority")]
pub use issuer::Issuer;
pub use listener::ListenerSecurity;
pub use peer::{Peer, Principal};
pub use properties::{Fault, Properties, Protocol};
pub use sasl::scram;
