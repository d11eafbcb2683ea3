//! In connections, records and the making of topics.

differences! {
    "Other APIs" {
        "connection::unserved_requests", "ShareGroupDescribe": "true" => "closed";
    }
    "ListOffsets v0" {
        "connection::unserved_requests", "ListOffsets, too old": "closed" => "true";
    }
    "Newest versions" {
        "connection::api_versions", "the range of ListOffsets": "max_version: 11" => "max_version: 10";
        "connection::api_versions", "the range of OffsetCommit": "max_version: 10" => "max_version: 9";
        "connection::api_versions", "the range of OffsetFetch": "max_version: 10" => "max_version: 9";
        "connection::api_versions", "the range of DescribeLogDirs": "max_version: 5" => "max_version: 4";
        "connection::api_versions", "the range of DeleteGroups": "max_version: 3" => "max_version: 2";
        "connection::api_versions", "the range of WriteTxnMarkers": "max_version: 2" => "max_version: 1";
        "connection::api_versions", "the range of TxnOffsetCommit": "max_version: 6" => "max_version: 5";
        "connection::api_versions", "metadata.version": "33" => "25";
        "connection::api_versions", "the range of ApiVersions": "max_version: 5" => "max_version: 4";
        "connection::api_versions", "an unknown version": "max_version: 5" => "max_version: 4";
    }
    "A first sequence above 0" {
        "idempotence::first_sequence", "17 on an empty partition": "[{log_start_offset: 0}]" => "OutOfOrderSequenceNumber";
    }
    "A resend from more than five batches back" {
        "idempotence::sequences", "the sixth last again": "OutOfOrderSequenceNumber" => "[{log_append_time_ms";
    }
    "The log start offset beside a Produce error" {
        "batch::header", "base offset 1": "-1, log_start_offset: 0" => "InvalidRecord, base_offset: -1, error_message";
        elsewhere "base_offset: -1, log_start_offset: 0" => "base_offset: -1";
    }
    "The message beside a Produce error" {
        "batch::header", "a wrong CRC": "base_offset: -1}" => "CorruptMessage, base_offset: -1, error_message: <text>";
        elsewhere "base_offset: -1, error_message: <text>" => "base_offset: -1";
    }
    "Over 100 bad records in a batch" {
        "batch::many_bad_records", "errors named out of 101": "101" => "100";
    }
    "A batch that inflates past 128 MiB" {
        "batch::size_limit", "inflating past 128 MiB": "{log_start_offset: 0}" => "MessageTooLarge";
    }
    "A batch length near 2 GiB" {
        "batch::envelope", "the largest length": "UnknownServerError" => "InvalidRecord";
    }
    "A compressed record with a wrong length" {
        "batch::compressed_records", "a length past the end": "unreadable" => "InvalidRecord";
        "batch::compressed_records", "a length short of the fields": "unreadable" => "InvalidRecord";
    }
    "Misnumbered records" {
        "batch::plain_records", "a repeated offset": "0@2 null='v'; 0@2" => "1@2 null='v'; 2@2";
        "batch::compressed_records", "a repeated offset": "UnknownServerError" => "1@2 null='v'; 2@2";
    }
    "A timestamp hidden by the LogAppendTime flag" {
        "batch::create_time", "marked, hiding one too early": "0@2" => "InvalidTimestamp";
    }
    "A byte limit that falls inside a batch" {
        "fetch::byte_limits", "max_bytes of a batch and a half": "part of a batch" => "1@4 null='v')]";
        elsewhere ", part of a batch" => "";
    }
    "A negative byte limit" {
        "fetch::byte_limits", "max_bytes of -1": "UnknownServerError" => "records: [(0..=1";
        "fetch::byte_limits", "partition_max_bytes of -1": "UnknownServerError" => "records: [(0..=1";
    }
    "Colliding names in one CreateTopics" {
        "create_topics::names", "a collision within the request": "\"c_d\", topic_id" => "\"c_d\", error_code: InvalidTopic";
    }
    "Default settings" {
        "create_topics::reported_settings", "flush.ms": "9223372036854775807" => "\"0\"";
        "create_topics::reported_settings", "preallocate": "false" => "true";
        "create_topics::reported_settings", "min.insync.replicas": "config_source: 3" => "config_source: 5";
        "configs::topic_defaults", "flush.ms": "9223372036854775807" => "\"0\"";
        "configs::topic_defaults", "preallocate": "false" => "true";
        "configs::topic_defaults", "min.insync.replicas": "config_source: 3" => "config_source: 5";
        "configs::broker_defaults", "log.flush.interval.ms": "null" => "\"0\"";
        "configs::broker_defaults", "log.preallocate": "\"false\"" => "\"true\"";
        "configs::broker_defaults", "socket.receive.buffer.bytes": "102400" => "-1";
        "configs::broker_defaults", "socket.send.buffer.bytes": "102400" => "-1";
        "configs::broker_defaults", "sasl.server.max.receive.size": "524288" => "65536";
        "configs::broker_defaults", "offsets.topic.segment.bytes": "104857600" => "1048576";
        "configs::broker_defaults", "transaction.state.log.segment.bytes": "104857600" => "1048576";
    }
}
