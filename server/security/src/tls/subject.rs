//! A certificate's subject, spelt as Java spells it (RFC 2253), so that Kafka's ACLs and rules fit.

use std::fmt::Write;

use x509_parser::asn1_rs::{Tag, ToDer};
use x509_parser::parse_x509_certificate;
use x509_parser::x509::AttributeTypeAndValue;

/// Any other attribute is given by number, with its value in hex.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

pub(crate) fn subject(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    let names = certificate
        .subject()
        .iter()
        .map(|name| Some(name.iter().map(attribute).collect::<Option<Vec<_>>>()?.join("+")));
    let mut names = names.collect::<Option<Vec<_>>>()?;
    names.reverse();
    Some(names.join(","))
}

fn attribute(attribute: &AttributeTypeAndValue) -> Option<String> {
    let (number, value) = (attribute.attr_type().to_id_string(), attribute.attr_value());
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == number).map(|&(_, keyword)| keyword);
    let text = match value.tag() {
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::T61String => {
            str::from_utf8(value.data).ok()
        }
        _ => None,
    };
    if let Some((keyword, text)) = keyword.zip(text) {
        return Some(format!("{keyword}={}", escaped(text)));
    }
    let mut spelt = format!("{}=#", keyword.unwrap_or(&number));
    value.to_der_vec().ok()?.iter().try_for_each(|byte| write!(spelt, "{byte:02x}")).ok()?;
    Some(spelt)
}

fn escaped(text: &str) -> String {
    const PADDING: [char; 2] = [' ', '\r'];
    let inner =
        text.len() - text.trim_start_matches(PADDING).len()..text.trim_end_matches(PADDING).len();
    let mut escaped = String::new();
    for (index, char) in text.char_indices() {
        match char {
            '\0' => escaped.push_str(r"\00"),
            _ if r#",=+<>#;"\"#.contains(char) || !inner.contains(&index) => {
                escaped.extend(['\\', char])
            }
            _ => escaped.push(char),
        }
    }
    escaped
}
