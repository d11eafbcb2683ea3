//! What consumers put in the classic protocol's opaque bytes. Other protocol types are never read.

use crate::record::Reader;

pub(crate) const CONSUMER_TYPE: &str = "consumer";

/// Every version of a subscription starts with these.
pub(crate) fn subscribed_topics(metadata: &[u8]) -> Option<Vec<&str>> {
    let (0.., mut subscription) = Reader::versioned(metadata).ok()? else { return None };
    subscription.array(Reader::str).ok()
}
