//! A small client for any broker that speaks Kafka's protocol.
