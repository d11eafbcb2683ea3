//! In the deletion of records.

differences! {
    "The greatest timestamp, once its record is deleted" {
        "delete_records::a_late_start", "max timestamp": "timestamp: 9, offset: 2" => "timestamp: 6, offset: 4";
        "delete_records::an_emptied_log", "max timestamp": "timestamp: 4, offset: 1" => "[{}]";
    }
}
