//! Finds where two transcripts of one scenario disagree, and says so briefly.

use super::differences::{Case, Difference};
use super::transcript::{Step, Transcript, heading};

/// How much of what two answers share is quoted on each side of what they do not.
const CONTEXT_CHARS: usize = 60;
const MISSING: &str = "(no such step)";

/// One step, and Kafka's and Skidway's answers.
struct Pair<'a> {
    label: &'a str,
    version: i16,
    answers: [&'a str; 2],
}

/// Every disagreement that is not allowed, and every allowed one that did not occur.
pub(super) fn complaints(
    scenario: &str,
    kafka: &Transcript,
    skidway: &Transcript,
    allowed: &[&Difference],
) -> Vec<String> {
    let cases: Vec<_> = (allowed.iter())
        .flat_map(|difference| difference.cases.iter().map(|case| (difference.title, case)))
        .filter(|(_, case)| case.scenario == scenario)
        .collect();
    let pairs = pair_up(kafka, skidway);

    let mut complaints = Vec::new();
    for run in pairs.chunk_by(|a, b| (a.label, a.answers) == (b.label, b.answers)) {
        let Pair { label, version, answers } = run[0];
        let complaint = match cases.iter().find(|(_, case)| case.step == label) {
            Some((title, case)) => unlike_listed(title, case, answers),
            None => unlisted(allowed, answers),
        };
        let heading = heading(label, version..=run[run.len() - 1].version);
        complaints.extend(complaint.map(|complaint| format!("{heading}{complaint}")));
    }
    for (title, Case { step, .. }) in cases {
        if pairs.iter().all(|pair| pair.label != *step) {
            complaints.push(format!("\"{title}\" names the step \"{step}\", which was not taken"));
        }
    }
    complaints
}

/// Some labels come from a response, so one transcript may have steps that the other lacks.
fn pair_up<'a>(kafka: &'a Transcript, skidway: &'a Transcript) -> Vec<Pair<'a>> {
    let pair =
        |step: &'a Step, answers| Pair { label: &step.label, version: step.version, answers };
    let mut unpaired: Vec<_> = skidway.steps.iter().collect();
    let mut pairs = Vec::new();
    for step in &kafka.steps {
        let other = unpaired.iter().position(|other| other.label == step.label);
        let other = other.map_or(MISSING, |index| &unpaired.remove(index).answer);
        pairs.push(pair(step, [&step.answer, other]));
    }
    pairs.extend(unpaired.into_iter().map(|step| pair(step, [MISSING, &step.answer])));
    pairs
}

fn unlisted(allowed: &[&Difference], answers: [&str; 2]) -> Option<String> {
    let [kafka, skidway] = answers.map(|answer| {
        let rewrites = allowed.iter().filter_map(|difference| difference.elsewhere);
        rewrites.fold(answer.to_owned(), |answer, (from, to)| answer.replace(from, to))
    });
    (kafka != skidway).then(|| side_by_side(&kafka, &skidway))
}

fn unlike_listed(title: &str, case: &Case, [kafka, skidway]: [&str; 2]) -> Option<String> {
    if kafka == skidway {
        Some(format!(" no longer differs, but is listed under \"{title}\""))
    } else if kafka.contains(case.kafka) && skidway.contains(case.skidway) {
        None
    } else {
        let (listed, found) = ([case.kafka, case.skidway], side_by_side(kafka, skidway));
        Some(format!(" differs, but not as {listed:?} under \"{title}\"{found}"))
    }
}

fn side_by_side(kafka: &str, skidway: &str) -> String {
    let [a, b] = [kafka, skidway].map(|answer| answer.chars().collect::<Vec<_>>());
    let head = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let tails = a[head..].iter().rev().zip(b[head..].iter().rev());
    let tail = tails.take_while(|(a, b)| a == b).count();

    let [head, tail] = [head, tail].map(|shared| shared.saturating_sub(CONTEXT_CHARS));
    let [before, after] = [head, tail].map(|cut| if cut > 0 { "..." } else { "" });
    let [a, b] = [a, b].map(|chars| String::from_iter(&chars[head..chars.len() - tail]));
    format!("\n    Kafka: {before}{a}{after}\n  Skidway: {before}{b}{after}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALLOWED: &[&Difference] = &[&Difference {
        title: "Manners",
        cases: &[Case { scenario: "listed", step: "ask", kafka: "no", skidway: "sorry" }],
        elsewhere: Some((", sorry", "")),
    }];

    /// Each answer is to the step "ask", at versions from 0.
    fn compare(scenario: &str, kafka: &[&str], skidway: &[&str]) -> String {
        let [kafka, skidway] = [kafka, skidway].map(|answers| {
            let step = |(version, &answer): (_, &&str)| Step {
                label: "ask".into(),
                version,
                answer: answer.into(),
            };
            Transcript { steps: (0..).zip(answers).map(step).collect(), ..Transcript::default() }
        });
        complaints(scenario, &kafka, &skidway, ALLOWED).join("\n")
    }

    #[test]
    fn a_disagreement_is_reported_once_for_the_versions_that_share_it() {
        let report = compare("other", &["a", "b", "b"], &["a", "c", "c"]);
        assert_eq!(report, "ask (v1-2)\n    Kafka: b\n  Skidway: c");
    }

    #[test]
    fn a_long_answer_is_cut_to_the_part_that_differs() {
        let [long, kept] = [200, CONTEXT_CHARS].map(|length| "é".repeat(length));
        let report = compare("other", &[&format!("{long}1{long}")], &[&format!("{long}2{long}")]);
        assert!(report.ends_with(&format!("Skidway: ...{kept}2{kept}...")), "{report}");
    }

    #[test]
    fn a_step_that_only_one_broker_took_is_a_disagreement() {
        assert!(compare("other", &["a"], &[]).ends_with("Skidway: (no such step)"));
        assert!(compare("other", &[], &["a"]).contains("Kafka: (no such step)"));
    }

    #[test]
    fn a_listed_difference_must_occur_as_listed() {
        assert_eq!(compare("listed", &["no"], &["no, sorry"]), "");
        assert!(compare("listed", &["no"], &["no"]).contains("no longer differs"));
        assert!(compare("listed", &["no"], &["yes"]).contains("differs, but not as"));
        assert!(compare("listed", &[], &[]).contains("was not taken"));
    }

    #[test]
    fn a_widespread_difference_hides_nothing_but_itself() {
        assert_eq!(compare("other", &["never"], &["never, sorry"]), "");
        assert!(compare("other", &["never"], &["soon, sorry"]).ends_with("Skidway: soon"));
    }
}
