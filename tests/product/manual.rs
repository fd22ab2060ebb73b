//! The manual points only at things that exist.

use std::{fs, path::Path, process::Command};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn every_test_that_the_security_page_names_exists() {
    let code = Command::new("grep")
        .args(["-rh", "--include=*.rs", "fn ", "src", "tests"])
        .current_dir(PROJECT)
        .output()
        .unwrap();
    let code = String::from_utf8(code.stdout).unwrap();
    let cells =
        include_str!("../../SECURITY.md").lines().filter_map(|row| row.strip_suffix(" |")?.rsplit(" | ").next());
    let names: Vec<&str> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(names.len() > 40);
    assert_eq!(names.into_iter().filter(|name| !code.contains(&format!("fn {name}()"))).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_link_between_pages_leads_to_a_file() {
    let pages = fs::read_dir(Path::new(PROJECT).join("docs")).unwrap().map(|page| page.unwrap().path());
    for page in pages.chain(["README.md", "SECURITY.md"].map(|name| Path::new(PROJECT).join(name))) {
        let text = fs::read_to_string(&page).unwrap();
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()).filter(|link| !link.contains(':'))
        {
            assert!(page.parent().unwrap().join(link).exists(), "{} links to {link}", page.display());
        }
    }
}
