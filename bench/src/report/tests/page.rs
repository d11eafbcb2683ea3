use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::Mode::*;
use super::*;
use crate::report::page::{SECTIONS, check, replace_section, write, write_as_one};

fn page(text: &str) -> (TempDir, PathBuf) {
    let dir = TempDir::new().unwrap();
    let page = dir.path().join("page.md");
    fs::write(&page, text).unwrap();
    (dir, page)
}

fn sections(names: &[&str]) -> String {
    names.iter().map(|name| format!("<!-- begin {name} -->stale<!-- end {name} -->\n")).collect()
}

#[test]
fn only_the_named_section_is_replaced() {
    let (_dir, page) = page(&format!("Prose\n{}", sections(&["a", "ab"])));
    replace_section(&page, "a", "new\n").unwrap();
    assert_eq!(
        fs::read_to_string(&page).unwrap(),
        format!("Prose\n<!-- begin a -->\n\nnew\n\n<!-- end a -->\n{}", sections(&["ab"]))
    );
    assert!(replace_section(&page, "a", "<!-- end ab -->").is_err());
    check(&page, &["a", "ab"]).unwrap();
}

#[test]
fn a_page_with_bad_markers_is_refused_and_unharmed() {
    for bad in [
        "",
        "<!-- begin results -->",
        "<!-- end results --><!-- begin results -->",
        &sections(&["results", "results"]),
    ] {
        let text = sections(&["method", "targets"]) + bad;
        let (dir, page) = page(&text);
        for refusal in [
            check(&page, &SECTIONS),
            replace_section(&page, "results", "new"),
            write(&results([trial("bulk", Timed, SKIDWAY)]), &page),
        ] {
            assert_has(
                &refusal.unwrap_err().to_string(),
                "page.md must have one `<!-- begin results -->`",
            );
        }
        assert_eq!(fs::read_to_string(&page).unwrap(), text);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_page_gets_each_figure_once_and_a_plot_for_each_workload() {
    let (dir, page) = page(&sections(&SECTIONS));
    let trials = [
        trial("thin", Timed, SKIDWAY).mib(456),
        trial("thin", Timed, KAFKA),
        trial("a b", Timed, SKIDWAY).rate(10).ack_us(1230),
        trial("a/b", Timed, SKIDWAY).rate(10),
    ];
    write(&results(trials), &page).unwrap();
    let text = fs::read_to_string(&page).unwrap();
    for once in ["skidway-bench compare", "| 456 |", "4.56×", "| 1,500 |", "About thin."] {
        assert_eq!(text.matches(once).count(), 1, "`{once}` in:\n{text}");
    }
    assert_has(&text, "| timed | 10 | Skidway | 100 | 1.23 | 1.23 | 1.23 | 5.12 |");
    for plot in ["thin_throughput", "a-b_1_latency", "a-b_2_latency"] {
        let path = format!("performance/{plot}.svg");
        assert_has(&text, &format!("]({path})"));
        assert_has(&fs::read_to_string(dir.path().join(path)).unwrap(), "fill=\"#FFFFFF\"");
    }
}

#[test]
fn a_report_in_one_section_leaves_the_standard_ones_alone() {
    let (_dir, page) = page(&(sections(&SECTIONS) + &sections(&["own"])));
    let run = |name| trial(name, Timed, SKIDWAY).rate(10);
    write_as_one(&results([run("updates"), run("retention").removed(0.25)]), &page, "own").unwrap();
    let text = fs::read_to_string(&page).unwrap();
    assert!(text.starts_with(&sections(&SECTIONS)), "{text}");
    for part in ["| unsettled |", "skidway-bench compare", "| 25.0 |", "removed only 25.0% as much"]
    {
        assert_has(&text, part);
    }
}

#[test]
fn a_users_text_stays_text_so_the_page_can_be_written_again() {
    let (_dir, page) = page(&sections(&SECTIONS));
    let [first, second] = [(); 2].map(|()| {
        write(&hostile(), &page).unwrap();
        fs::read_to_string(&page).unwrap()
    });
    assert_eq!(first, second);
    assert_has(&first, r"### ../&lt;script\>\|\*x\* &lt;!-- end results --\>");
    assert!(!first.contains("<script") && !first.contains('\u{1b}'), "{first}");
}
