//! Kafka's wire framing and request checks.
