//! A client's regular expression. It has RE2's syntax, and must match the whole of a name.

use regex::bytes::{Regex, RegexBuilder};

/// Compiling and matching take time in proportion to this.
const MAX_COMPILED_BYTES: usize = 1 << 20;

pub struct Pattern(Regex);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, regex::Error> {
        let source = escape_quoted(source);
        // Alone first, or `a)|(b` would pass.
        compile(&source)?;
        compile(&format!("^(?:{source})$")).map(Self)
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.0.is_match(topic.as_bytes())
    }
}

/// Topics' names are ASCII, and `\w` is a thousand times larger with Unicode. But `\pL` needs it.
/// Folding the case of one Unicode class takes milliseconds that no size limit counts, so that is
/// never done. RE2 has no flag for Unicode.
fn compile(source: &str) -> Result<Regex, regex::Error> {
    let has_flag = |flag| {
        let mut groups = source.split("(?").skip(1);
        groups.any(|group| group.split([':', ')', '<']).next().is_some_and(|it| it.contains(flag)))
    };
    if has_flag('u') {
        return Err(regex::Error::Syntax("unrecognized flag".into()));
    }
    let mut builder = RegexBuilder::new(source);
    builder.size_limit(MAX_COMPILED_BYTES).octal(true);
    builder.unicode(false).build().or_else(|_| builder.unicode(!has_flag('i')).build())
}

/// Spells out `\Q...\E`, which Java's `Pattern.quote` makes and the `regex` crate lacks.
fn escape_quoted(mut rest: &str) -> String {
    let mut source = String::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        source += plain;
        if let Some(quoted) = escaped.strip_prefix('Q') {
            let (literal, after) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            source += &regex::escape(literal);
            rest = after;
        } else {
            let mut after = escaped.chars();
            source.push('\\');
            source.extend(after.next());
            rest = after.as_str();
        }
    }
    source + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names() {
        for (source, matched, unmatched) in [
            ("a|ab", "ab", "abc"),
            ("b.*", "bc", "abc"),
            (r"\Qa.b\E-\d", "a.b-1", "axb-1"),
            (r"a\\Q|x\.\Qy.", "x.y.", "x.yz"),
            ("(?i)(?P<user>[[:alpha:]]+)", "Ab", "a1"),
            (r"\pL+", "Ab", "a1"),
            (r"\w{3,249}", "a_1", "a-1"),
        ] {
            let pattern = Pattern::new(source).unwrap();
            assert!(pattern.matches(matched) && !pattern.matches(unmatched), "{source}");
        }
    }

    #[test]
    fn a_malformed_or_huge_pattern_is_refused() {
        let deep = format!("{}a{}", "(".repeat(10_000), ")".repeat(10_000));
        let slow = ["(?i)", "(?iu)"].map(|flags| flags.to_owned() + &r"\p{Any}{0}".repeat(3000));
        let large = "((a{100}){100}){100}";
        for source in ["[", "a)|(b", "a\\", "(?=a)", large, &deep, &slow[0], &slow[1]] {
            assert!(Pattern::new(source).is_err(), "{source}");
        }
    }
}
