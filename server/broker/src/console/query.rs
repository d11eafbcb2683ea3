//! The parameters of a request.

use std::collections::HashMap;
use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

pub(super) struct Query(HashMap<String, String>);

impl Query {
    fn parse(query: &str) -> Self {
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Self(pairs.map(|(name, value)| (decode(name), decode(value))).collect())
    }

    /// Empty if it is missing.
    pub(super) fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub(super) fn number(&self, name: &str) -> Option<usize> {
        self.text(name).parse().ok()
    }

    /// Passes the names that contain `search`, in either case.
    pub(super) fn search(&self) -> impl Fn(&str) -> bool + use<> {
        let wanted = self.text("search").trim().to_lowercase();
        move |name| wanted.is_empty() || name.to_lowercase().contains(&wanted)
    }
}

impl<State: Sync> FromRequestParts<State> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &State) -> Result<Self, Infallible> {
        Ok(Self::parse(request.uri.query().unwrap_or_default()))
    }
}

/// As a browser does: a `%` that starts no escape stands for itself.
fn decode(text: &str) -> String {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let [first, after @ ..] = rest {
        rest = after;
        if let (b'%', [high, low, after @ ..]) = (first, after)
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = after;
        } else {
            bytes.push(if *first == b'+' { b' ' } else { *first });
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_decoded_and_broken_ones_kept() {
        let query = Query::parse("a=x+%2B%26%c3%a9=&b=%&c=%4&d=%zz%é&e=%ff&f");
        let values = ["a", "b", "c", "d", "e", "f"].map(|name| query.text(name));
        assert_eq!(values, ["x +&é=", "%", "%4", "%zz%é", "\u{fffd}", ""]);
    }
}
