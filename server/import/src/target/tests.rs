use std::fs;

use skidway_config::Sources;
use uuid::Uuid;

use super::{ClusterId, LEDGER, Source, Target};

#[test]
fn a_directory_that_fills_before_it_is_locked_is_refused() {
    // Beside the test's binary, since a temporary directory may have no O_DIRECT.
    let home = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
    let [from, to] = ["kafka", "skidway"].map(|name| home.path().join(name));
    fs::create_dir(&from).unwrap();
    fs::write(from.join("meta.properties"), "version=1\nnode.id=1\ncluster.id=x\n").unwrap();
    let overrides = vec![format!("log.dirs={}", to.display())];
    let sources = Sources { file: None, environment: Default::default(), overrides };
    let settings = skidway_config::load(sources).unwrap().settings;
    let target = Target::inspect(&settings, &Source::open(&[from]).unwrap()).unwrap();

    fs::create_dir_all(to.join("events-0")).unwrap();
    let refusal = target.claim(ClusterId(Uuid::max()), &[]).err().expect("it was claimed");
    assert!(refusal.to_string().contains("is not empty: it has \"events-0\""), "{refusal}");
    assert!(!to.join(LEDGER).exists());
}
