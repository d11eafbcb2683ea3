//! In transactions.

differences! {
    "A commit that comes after a timeout" {
        "transactions::ending", "Second, TimedOut: a commit": "InvalidTxnState" => "ProducerFenced";
        "transactions::ending", "Second, Aborted: a commit in the last epoch": "InvalidTxnState" => "ProducerFenced";
    }
    "InitProducerId from a fenced producer" {
        "transactions::initializing", "Classic, Ongoing: an old epoch: afterwards": "CompleteAbort" => "state: \"Ongoing";
        "transactions::initializing", "Second, Ongoing: an old epoch: afterwards": "CompleteAbort" => "state: \"Ongoing";
    }
}
