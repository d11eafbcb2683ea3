use skidway_cluster::{ClusterId, TopicId};
use uuid::Uuid;

#[test]
fn ids_are_written_and_read_in_url_safe_base64() {
    for (bits, text) in [(1, "AAAAAAAAAAAAAAAAAAAAAQ"), (0xfbff << 112, "-_8AAAAAAAAAAAAAAAAAAA")] {
        let uuid = Uuid::from_u128(bits);
        assert_eq!(TopicId(uuid).to_string(), text);
        assert_eq!(ClusterId(uuid).to_string(), text);
        assert_eq!(text.parse(), Ok(ClusterId(uuid)));
    }
}

#[test]
fn other_text_is_not_a_cluster_id() {
    for text in ["", "AAAA", "+/8AAAAAAAAAAAAAAAAAAA", "00000000-0000-0000-0000-000000000001"] {
        let message = text.parse::<ClusterId>().unwrap_err().to_string();
        assert!(message.starts_with(&format!("{text:?} is not a cluster id")), "{message}");
    }
}
