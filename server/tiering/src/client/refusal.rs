//! Cuts a store's refusal down to its status and error code.
//!
//! The rest of its body may quote the request, with a key or a session token. Those that come from the
//! environment are not known here, so they cannot be picked out.

/// How `object_store` brings in a response's body, and the status before it if that is not a success.
const RESPONSE: &str = "Server returned ";
const STATUS: &str = "non-2xx status code: ";

const MAX_CODE_CHARS: usize = 64;

/// Any other error's text is left as it is.
pub(super) fn without_body(text: String) -> String {
    let Some((_, response)) = text.split_once(RESPONSE) else { return text };
    let status = response.strip_prefix(STATUS).and_then(|rest| rest.get(..3));
    let status = status.map_or("an error".into(), |status| format!("status {status}"));
    match code(response) {
        Some(code) => format!("it answered with {status}, {code}"),
        None => format!("it answered with {status}"),
    }
}

/// All three clouds give it so.
fn code(body: &str) -> Option<&str> {
    let (code, _) = body.split_once("<Code>")?.1.split_once("</Code>")?;
    let is_word = code.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_word && (1..=MAX_CODE_CHARS).contains(&code.len())).then_some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_a_body_is_kept_but_its_code() {
        let cases = [
            (
                "PUT x - Server returned non-2xx status code: 400 Bad Request: \
                 <Error><Code>ExpiredToken</Code><Token-0>hush</Token-0></Error>",
                "it answered with status 400, ExpiredToken",
            ),
            (
                "Server returned non-2xx status code: 403 Forbidden: <Code>key=hush</Code>",
                "it answered with status 403",
            ),
            ("Server returned error response: hush", "it answered with an error"),
            ("Connection refused", "Connection refused"),
        ];
        for (text, expected) in cases {
            assert_eq!(without_body(text.into()), expected);
        }
    }
}
