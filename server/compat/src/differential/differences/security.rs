//! In ACLs.

differences! {
    "A new ACL for any operation" {
        "authorization::rights", "creating with any operation": "UnknownServerError" => "InvalidRequest";
    }
    "An ACL with a name over 4,096 bytes" {
        "authorization::rights", "creating with a long name": "[{}, {}]" => "InvalidRequest";
    }
}
