//! Follows each link within the repository.

use super::*;

/// As GitHub makes one.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    String::from_iter(kept).to_lowercase().replace(' ', "-")
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    repository().join(&path).exists()
        && (fragment.is_empty()
            || Page::read(path).headings.iter().any(|it| anchor(it) == fragment))
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        let links = page.links.iter().filter(|link| !link.contains("://"));
        let bad = links.filter(|link| !resolves(&page, link));
        broken.extend(bad.map(|link| format!("{}: {link}", page.path.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_path_that_a_page_names_exists() {
    let folders = [
        "actors/",
        "cli/",
        "events/",
        "examples/",
        "plugins/",
        "projections/",
        "scripts/",
        "tests/",
    ];
    let mut missing = Vec::new();
    for page in pages() {
        let paths = page.spans.iter().filter_map(|span| span.split(' ').next());
        let ours = paths.filter(|path| folders.iter().any(|folder| path.starts_with(folder)));
        let bad = ours.filter(|path| !repository().join(path).exists());
        missing.extend(bad.map(|path| format!("{}: {path}", page.path.display())));
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let pages = pages();
    for page in pages.iter().skip(1).filter(|page| !page.path.starts_with("docs/catalogues")) {
        assert!(
            pages[0].links.iter().any(|link| page.path.as_os_str() == &**link),
            "{:?}",
            page.path
        );
    }
}
