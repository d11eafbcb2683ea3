//! Keeps what a user wrote from being taken for anything but text.

/// One line, with nothing that a terminal obeys or XML forbids.
pub fn plain(text: &str) -> String {
    let printable = |c| match c {
        '\t' | '\n' | '\r' => ' ',
        // The first two ranges change the direction of the text after them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        _ if char::is_control(c) => '\u{fffd}',
        _ => c,
    };
    text.trim().chars().map(printable).collect()
}

/// For a cell, a heading or a paragraph.
pub(super) fn markdown(text: &str) -> String {
    let text = plain(text);
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let numbers_a_list = || {
            text[..at].bytes().all(|byte| byte.is_ascii_digit()) && text[at + 1..].starts_with(' ')
        };
        match c {
            // A backslash would leave a section's marker whole.
            '<' => escaped.push_str("&lt;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '&' | '>' => {
                escaped.extend(['\\', c]);
            }
            '-' | '+' if at == 0 => escaped.extend(['\\', c]),
            '.' | ')' if numbers_a_list() => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Part of a file's name. Different texts may give the same one.
pub(super) fn slug(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    text.chars().take(40).map(safe).collect()
}
