//! A JAAS line: a login module's class, a flag, and `key=value` options up to a semicolon.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

pub(crate) struct Jaas {
    module: String,
    pub(crate) options: BTreeMap<String, String>,
}

/// It never quotes the line, any part of which may be a password.
pub(crate) type Error = &'static str;

impl Jaas {
    pub(crate) fn parse(line: &str) -> Result<Self, Error> {
        let mut scanner = Scanner(line.chars().peekable());
        let module = scanner.word()?;
        let flag = scanner.word()?.to_ascii_lowercase();
        if !["required", "requisite", "sufficient", "optional"].contains(&flag.as_str()) {
            return Err("Expected a login module's class, and then `required`.");
        }
        let mut options = BTreeMap::new();
        while !scanner.takes(';') {
            let key = scanner.word()?;
            if !scanner.takes('=') {
                return Err(r#"Expected each option as key="value"."#);
            }
            options.insert(key, scanner.word()?);
        }
        match scanner.next_visible() {
            None => Ok(Self { module, options }),
            Some(_) => Err("Expected one login module, and nothing after its `;`."),
        }
    }

    /// The class's name without its package.
    pub(crate) fn module(&self) -> &str {
        self.module.rsplit('.').next().unwrap_or_default()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.options.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The names and passwords in the options `user_NAME`.
    pub(crate) fn users(&self) -> impl Iterator<Item = (&str, &str)> {
        self.options.iter().filter_map(|(key, value)| Some((key.strip_prefix("user_")?, &**value)))
    }
}

struct Scanner<'a>(Peekable<Chars<'a>>);

impl Scanner<'_> {
    fn next_visible(&mut self) -> Option<char> {
        while self.0.next_if(|char| char.is_whitespace()).is_some() {}
        self.0.peek().copied()
    }

    fn takes(&mut self, wanted: char) -> bool {
        self.next_visible() == Some(wanted) && self.0.next().is_some()
    }

    fn word(&mut self) -> Result<String, Error> {
        match self.next_visible() {
            None => {
                Err("Expected a `;` at the end. To go on in the next line, end this one with \\.")
            }
            Some('“' | '”' | '‘' | '’') => Err("Expected straight quotes, not curly ones."),
            Some('=' | ';') => Err(r#"Expected a class, `required`, and options as key="value"."#),
            Some(quote @ ('"' | '\'')) => self.quoted(quote),
            Some(_) => {
                let is_bare = |char: &char| !char.is_whitespace() && !"=;\"'".contains(*char);
                Ok(std::iter::from_fn(|| self.0.next_if(is_bare)).collect())
            }
        }
    }

    fn quoted(&mut self, quote: char) -> Result<String, Error> {
        const UNCLOSED: Error = "A quote is not closed.";
        self.0.next();
        let mut text = String::new();
        loop {
            match self.0.next().ok_or(UNCLOSED)? {
                char if char == quote => return Ok(text),
                '\\' => match self.0.next().ok_or(UNCLOSED)? {
                    // Java would make a control character of these, which no password means.
                    'a' | 'b' | 'f' | 'n' | 'r' | 't' | 'v' | '0'..='7' => {
                        return Err(r"In a properties file, write \\\\ for a backslash in quotes.");
                    }
                    escaped => text.push(escaped),
                },
                char => text.push(char),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_however_they_are_quoted_and_spaced() {
        let line =
            r##"a.b.Module  REQUIRED username=admin password = 'p; "q"' user_é@x.y="a\\b\"#";"##;
        let jaas = Jaas::parse(line).unwrap();
        assert_eq!(jaas.module(), "Module");
        assert_eq!((jaas.get("username"), jaas.get("password")), (Some("admin"), Some("p; \"q\"")));
        assert_eq!(Vec::from_iter(jaas.users()), [("é@x.y", r##"a\b"#"##)]);
    }

    #[test]
    fn each_slip_is_named() {
        for (line, cause) in [
            ("M required a=\"b\"", "`;` at the end"),
            ("M a=\"b\";", "`required`"),
            ("M required a=“b”;", "straight quotes"),
            ("M required a=\"b;", "not closed"),
            ("M required a b;", "key=\"value\""),
            ("M required a=;", "key=\"value\""),
            ("M required a=\"x\\ty\";", "backslash"),
            ("M required; N required;", "one login module"),
        ] {
            let error = Jaas::parse(line).err().unwrap_or_else(|| panic!("{line} was accepted"));
            assert!(error.contains(cause), "{line}: {error}");
        }
    }
}
