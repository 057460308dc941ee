//! Links between pages.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::repository;

fn pages() -> Vec<PathBuf> {
    let docs = walkdir::WalkDir::new(repository("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(repository)).collect()
}

fn without_code(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes them of headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    without_code(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_linked_to() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let mut faults = Vec::new();
    let mut linked = vec![repository("README.md").canonicalize().unwrap()];
    for page in pages() {
        for found in link.captures_iter(&without_code(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_anchor = |anchor: regex::Match| anchors(&target).iter().any(|own| own == anchor.as_str());
            if target.exists() && found.get(2).is_none_or(has_anchor) {
                linked.push(target.canonicalize().unwrap());
            } else {
                faults.push(format!("{} has the dead link {}", page.display(), &found[0]));
            }
        }
    }
    let orphans = pages().into_iter().filter(|page| !linked.contains(&page.canonicalize().unwrap()));
    faults.extend(orphans.map(|page| format!("nothing links to {}", page.display())));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
