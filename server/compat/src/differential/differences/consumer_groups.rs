//! In groups that use the consumer protocol.

differences! {
    "A static member that joins again under its own id" {
        "consumer_heartbeat::static_members", "it joins again under one id": "UnreleasedInstanceId" => "member_id: \"next\"";
    }
    "The records of a deleted consumer group" {
        "consumer_admin::records", "deleted":
            r"(<now> \00\04\00\18~g = null)" =>
            r"[(<now> \00\06\00\18~g = null), (<now> \00\03\00\18~g = null)]";
    }
}
