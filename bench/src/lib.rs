//! Benchmarks against Apache Kafka.
