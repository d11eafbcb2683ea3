//! In running a cluster.

differences! {
    "Default timings" {
        "configs::broker_defaults", "broker.heartbeat.interval.ms": "2000" => "\"200\"";
        "configs::broker_defaults", "broker.session.timeout.ms": "9000" => "1500";
        "configs::broker_defaults", "controller.quorum.fetch.timeout.ms": "2000" => "1000";
    }
    "RemoveRaftVoter with `controller.quorum.voters`" {
        "quorum::removing", "a stranger": "UnsupportedVersion" => "VoterNotFound";
    }
    "Cancelling no reassignment" {
        "replicas::reassignments", "cancelling nothing": "error_message: null}" => "error_message: <text>}";
        "replicas::reassignments", "a topic twice": "error_message: null}" => "error_message: <text>}";
    }
    "Unregistering a broker that runs" {
        "replicas::unregistering", "itself": "{}" => "InvalidRequest";
    }
}
