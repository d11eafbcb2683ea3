//! Kafka's two lists of rules for making a user's name: of a certificate's subject, and of a
//! Kerberos principal. In both, the first rule that applies decides, and none means a refusal.

use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};

use crate::{Fault, Properties};

const DEFAULT: &str = "DEFAULT";

#[derive(Debug)]
pub(crate) struct SubjectRules(Vec<Option<Rewrite>>);

#[derive(Debug)]
pub(crate) struct KerberosRules(Vec<Option<KerberosRule>>);

#[derive(Debug)]
struct KerberosRule {
    /// Of the principal, not counting its realm.
    components: usize,
    format: String,
    rewrite: Rewrite,
}

#[derive(Debug)]
struct Rewrite {
    /// Must match the whole of the text.
    filter: Option<Regex>,
    substitution: Option<(Regex, String)>,
    replaces_all: bool,
    /// `L` or `U`.
    case: Option<char>,
}

impl SubjectRules {
    pub(crate) fn new(properties: &Properties) -> Result<Self, Fault> {
        static RULE: LazyLock<Regex> = LazyLock::new(|| {
            syntax(r"RULE:(?<from>(?:\\.|[^\\/])*)/(?<to>(?:\\.|[^\\/])*)/(?<case>[LU])?")
        });
        let expected = "DEFAULT or RULE:pattern/replacement/[LU]";
        let rules = list(properties, "ssl.principal.mapping.rules", &RULE, expected, |parts| {
            Rewrite::new(parts, parts.name("from").map(|it| it.as_str()), true)
        });
        rules.map(Self)
    }

    pub(crate) fn apply(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|rule| match rule {
            Some(rewrite) => rewrite.apply(subject),
            None => Some(subject.to_owned()),
        })
    }
}

#[cfg_attr(not(feature = "gssapi"), allow(dead_code))]
impl KerberosRules {
    pub(crate) fn new(properties: &Properties) -> Result<Self, Fault> {
        static RULE: LazyLock<Regex> = LazyLock::new(|| {
            syntax(concat!(
                r"RULE:\[(?<count>\d{1,3}):(?<format>[^\]]*)\](?:\((?<filter>[^)]*)\))?",
                r"(?:s/(?<from>[^/]*)/(?<to>[^/]*)/(?<all>g)?)?/?(?<case>[LU])?",
            ))
        });
        let expected = "DEFAULT or RULE:[n:format](filter)s/pattern/replacement/[g][/L]";
        let name = "sasl.kerberos.principal.to.local.rules";
        let rules = list(properties, name, &RULE, expected, |parts| {
            let filter = parts.name("filter").map(|it| it.as_str());
            Ok(KerberosRule {
                components: parts["count"].parse().expect("it has three digits at most"),
                format: parts["format"].to_owned(),
                rewrite: Rewrite::new(parts, filter, parts.name("all").is_some())?,
            })
        });
        rules.map(Self)
    }

    pub(crate) fn apply(&self, principal: &str, default_realm: &str) -> Option<String> {
        // An escaped separator could make one principal pass for another.
        let (name, realm) = principal.split_once('@').filter(|_| !principal.contains('\\'))?;
        let parts = Vec::from_iter([realm].into_iter().chain(name.split('/')));
        let name = self.0.iter().find_map(|rule| match rule {
            None => (realm == default_realm && parts.len() <= 3).then(|| parts[1].to_owned()),
            Some(rule) if rule.components + 1 == parts.len() => {
                rule.rewrite.apply(&expand(&rule.format, |index| parts.get(index).copied()))
            }
            Some(_) => None,
        });
        name.filter(|name| !name.contains(['/', '@']))
    }
}

impl Rewrite {
    fn new(
        parts: &Captures<str>,
        filter: Option<&str>,
        replaces_all: bool,
    ) -> Result<Self, String> {
        let compile = |pattern: &str| Regex::new(pattern).map_err(|error| error.to_string());
        let substitution = parts.name("from").map(|from| compile(from.as_str()));
        Ok(Self {
            filter: filter.map(|filter| compile(&format!(r"\A(?:{filter})\z"))).transpose()?,
            substitution: substitution.transpose()?.map(|from| (from, parts["to"].to_owned())),
            replaces_all,
            case: parts.name("case").and_then(|case| case.as_str().chars().next()),
        })
    }

    /// A pattern that takes too long gives an empty name, which is refused. Passing on to the next
    /// rule instead would let a peer choose its rule.
    fn apply(&self, text: &str) -> Option<String> {
        match self.filter.as_ref().map(|filter| filter.is_match(text)) {
            Some(Ok(false)) => return None,
            Some(Err(_)) => return Some(String::new()),
            Some(Ok(true)) | None => {}
        }
        let rewritten = match &self.substitution {
            None => text.into(),
            Some((from, to)) => {
                let replace = |found: &Captures<str>| {
                    let group = |index| found.get(index).map_or("", |group| group.as_str());
                    expand(to, |index| (index < found.len()).then(|| group(index)))
                };
                from.try_replacen(text, usize::from(!self.replaces_all), replace)
                    .unwrap_or_default()
            }
        };
        Some(match self.case {
            Some('L') => rewritten.to_lowercase(),
            Some(_) => rewritten.to_uppercase(),
            None => rewritten.into_owned(),
        })
    }
}

/// One item at the start of a list, and the comma after it.
fn syntax(rule: &str) -> Regex {
    Regex::new(&format!(r"\A\s*(?:(?<default>{DEFAULT})|{rule})\s*(?:,|\z)")).expect("it is valid")
}

/// `None` stands for DEFAULT.
fn list<Rule>(
    properties: &Properties,
    name: &str,
    syntax: &Regex,
    expected: &str,
    build: impl Fn(&Captures<str>) -> Result<Rule, String>,
) -> Result<Vec<Option<Rule>>, Fault> {
    let (mut rest, mut rules) = (properties.get(name).unwrap_or(DEFAULT), Vec::new());
    while !rest.trim().is_empty() {
        let fault = |text| properties.fault(name, format!("Rule {}: {text}.", rules.len() + 1));
        let parts = syntax.captures(rest).ok().flatten();
        let parts = parts.ok_or_else(|| fault(format!("expected {expected}")))?;
        let rule = parts.name("default").is_none().then(|| build(&parts).map_err(fault));
        rules.push(rule.transpose()?);
        rest = &rest[parts[0].len()..];
    }
    Ok(rules)
}

/// Fills in `$1` and the like as Java does: the longest number that names a part counts, and a
/// backslash makes the next character plain.
fn expand<'a>(template: &str, part: impl Fn(usize) -> Option<&'a str>) -> String {
    let (mut chars, mut out) = (template.chars(), String::new());
    while let Some(char) = chars.next() {
        let rest = chars.as_str();
        let numbered = |digits: usize| Some((part(rest.get(..digits)?.parse().ok()?)?, digits));
        match char {
            '\\' => out.extend(chars.next()),
            '$' if let Some((text, digits)) = numbered(2).or_else(|| numbered(1)) => {
                out.push_str(text);
                chars = rest[digits..].chars();
            }
            char => out.push(char),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn with<T>(
        key: &str,
        rules: &str,
        new: fn(&Properties) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let given = BTreeMap::from([(key.to_owned(), rules.to_owned())]);
        new(&Properties::new(&given, &Default::default()))
    }

    fn subjects(rules: &str) -> Result<SubjectRules, Fault> {
        with("ssl.principal.mapping.rules", rules, SubjectRules::new)
    }

    #[test]
    fn the_first_rule_that_matches_a_whole_subject_names_the_user() {
        let rules = r"RULE:^CN=(.*?),OU=Services.*$/$1/, RULE:CN=(\w+),OU=(a\/b|c)/$1_$2$3/U,
                      RULE:.*CN=(?!root)(\w+)/$1@x/L";
        let rules = subjects(rules).unwrap();
        for (subject, name) in [
            ("CN=Billing,OU=Services,O=Acme", Some("Billing")),
            ("CN=ann,OU=a/b", Some("ANN_A/B$3")),
            ("O=Acme,CN=Bob", Some("bob@x")),
            ("O=Acme,CN=root", None),
            ("CN=ann,OU=c,O=Other", None),
        ] {
            assert_eq!(rules.apply(subject).as_deref(), name, "{subject}");
        }
        assert_eq!(subjects("RULE:x/y/,DEFAULT").unwrap().apply("CN=a").unwrap(), "CN=a");
    }

    #[test]
    fn a_bad_rule_is_named_by_its_place() {
        assert!(subjects("DEFAULT,RULE:a/b").unwrap_err().text.starts_with("Rule 2: expected"));
        assert!(subjects("RULE:(/b/").unwrap_err().text.starts_with("Rule 1: "));
    }

    #[test]
    fn kerberos_principals_of_other_realms_need_a_rule() {
        let rules = r"RULE:[1:$1@$0](.*@PARTNER)s/@.*//L,RULE:[2:$1.$2](app\..*)s/\./-/g/U,DEFAULT";
        let rules =
            with("sasl.kerberos.principal.to.local.rules", rules, KerberosRules::new).unwrap();
        for (principal, name) in [
            ("ann@HOME", Some("ann")),
            ("kafka/host.example@HOME", Some("kafka")),
            ("Bob@PARTNER", Some("bob")),
            ("app/a.b@ANY", Some("APP-A-B")),
            ("ann@OTHER", None),
            (r"ann\@HOME@OTHER", None),
        ] {
            assert_eq!(rules.apply(principal, "HOME").as_deref(), name, "{principal}");
        }
    }
}
