//! What one check found. A warning or a failure cannot be made without its fix.

use std::fmt::{self, Display};

use skidway_config::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Pass,
    /// A broker runs, but slower or less safely than it could.
    Warn,
    /// A broker does not start, or cannot do its work.
    Fail,
    Skip,
}

#[derive(Debug)]
pub(super) struct Finding {
    pub(super) verdict: Verdict,
    check: &'static str,
    text: String,
    fix: Option<String>,
}

impl Finding {
    pub(super) fn pass(check: &'static str, text: impl Display) -> Self {
        Self { verdict: Verdict::Pass, check, text: text.to_string(), fix: None }
    }

    pub(super) fn skip(check: &'static str, why: impl Display) -> Self {
        Self { verdict: Verdict::Skip, ..Self::pass(check, why) }
    }

    pub(super) fn warn(check: &'static str, text: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Warn, fix: Some(fix.to_string()), ..Self::pass(check, text) }
    }

    pub(super) fn fail(check: &'static str, text: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Fail, ..Self::warn(check, text, fix) }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INDENT: &str = "\n                   ";
        let label = match self.verdict {
            Verdict::Pass => "ok",
            Verdict::Warn => "warn",
            Verdict::Fail => "FAIL",
            Verdict::Skip => "skip",
        };
        let lines = |text: &str| Vec::from_iter(text.lines().map(printable)).join(INDENT);
        write!(f, "{label:4}  {:11}  {}", self.check, lines(&self.text))?;
        self.fix.iter().try_for_each(|fix| write!(f, "{INDENT}Fix: {}", lines(fix)))
    }
}
