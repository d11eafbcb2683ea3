//! Tests of Skidway with real Kafka clients, tools and brokers.
