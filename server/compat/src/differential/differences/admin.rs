//! In settings and descriptions of the cluster.

differences! {
    "A setting with several names" {
        "configs::broker_edits", "a topic under hours": "config_source: 5" => "config_source: 4, synonyms";
        "configs::topic_defaults", "retention.ms": "5, config_type" => "log.retention.ms";
        "configs::topic_defaults", "segment.ms": "5, config_type" => "log.roll.ms";
        "configs::topic_defaults", "segment.jitter.ms": "5, config_type" => "log.roll.jitter.ms";
        "configs::broker_defaults", "log.retention.ms": "null" => "604800000";
        "configs::broker_defaults", "log.roll.ms": "null" => "604800000";
        "configs::broker_defaults", "log.roll.jitter.ms": "null" => "\"0\"";
        "configs::broker_defaults", "log.dir": "/tmp/kafka-logs" => "null";
    }
    "The types of four settings" {
        "configs::broker_defaults", "max.connections.per.ip.overrides": "2 and" => "7 and";
        "configs::broker_defaults", "listener.security.protocol.map": "2 and" => "7 and";
        "configs::broker_defaults", "sasl.oauthbearer.jwks.endpoint.url": "2 and false" => "9 and true";
        "configs::broker_defaults", "sasl.oauthbearer.token.endpoint.url": "2 and false" => "9 and true";
    }
    "A broker's change that would not take effect" {
        "configs::broker_edits", "max.connections=1000": "error_message: null" => "InvalidRequest";
        "configs::broker_edits", "num.io.threads=9": "error_message: null" => "InvalidRequest";
        "configs::broker_edits", "unknown=1": "error_message: null" => "InvalidRequest";
        "configs::broker_edits", "log.cleaner.min.compaction.lag.ms=2 log.cleaner.max.compaction.lag.ms=1": "error_message: null" => "InvalidRequest";
    }
    "Appending to a list that is not set" {
        "configs::broker_edits", "an inherited list": "\"delete\", config_source: 1" => "\"delete,compact\", config_source: 1";
    }
    "A group's own settings" {
        "configs::resources", "describing a group": "\"group\"}" => "InvalidRequest";
        "configs::resources", "editing a group": "error_message: null" => "InvalidRequest";
        "configs::resources", "replacing a group": "error_message: null" => "InvalidRequest";
    }
    "Describing one thing twice" {
        "configs::resources", "a topic twice": "2" => "1";
        "describe::producers", "a partition twice": "2" => "1";
    }
    "More partitions for `__consumer_offsets`" {
        "create_partitions::refusals", "the offsets topic": "\"__consumer_offsets\"}" => "InvalidRequest";
    }
}
