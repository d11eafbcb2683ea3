//! SaslHandshake, where it begins no login: on a listener without SASL, or in a session with no end.

use kafka_protocol::ResponseError::IllegalSaslState;
use kafka_protocol::messages::{SaslHandshakeRequest, SaslHandshakeResponse};

use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, _: SaslHandshakeRequest) -> Outcome {
    call.reply(&SaslHandshakeResponse::default().with_error_code(IllegalSaslState.code()))
}
