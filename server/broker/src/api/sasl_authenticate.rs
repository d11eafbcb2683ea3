//! SaslAuthenticate, where it is no part of a login. Those that are go to the connection's gate.

use kafka_protocol::ResponseError::IllegalSaslState;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse};

use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, _: SaslAuthenticateRequest) -> Outcome {
    let response = SaslAuthenticateResponse::default().with_error_code(IllegalSaslState.code());
    call.reply(&response.with_error_message(Some("No login is under way.".into())))
}
