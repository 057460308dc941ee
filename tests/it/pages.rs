//! The page routes, and the fields that only the explorer calls for.
//! What the pages do is tested in web/tests.

use std::process::Command;

use crate::support::{Server, assert_contains, texts};

/// The build leaves the pages out only when it is told to, or finds no npm. A bundle that fails to build must not pass.
fn is_built_with_pages() -> bool {
    let has_npm = Command::new("npm").arg("--version").output().is_ok_and(|output| output.status.success());
    has_npm && option_env!("LINEAGE_SKIP_WEB").is_none_or(str::is_empty)
}

#[test]
fn each_page_and_its_files_are_served_wherever_they_can_be_built() {
    let server = Server::start();
    let get = |path: &str| server.with_token(None).request(path, &[("accept-encoding", "gzip;q=0")], None);
    for path in ["/", "/graphiql"] {
        let page = get(path);
        if !is_built_with_pages() {
            assert_eq!(page.status, 501);
            assert_contains(&page.text, "built without the explorer");
            continue;
        }
        assert_eq!(page.status, 200, "{}", page.text);
        let policy = page.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';"), "{policy}");
        let files: Vec<_> = page.text.split('"').filter(|part| part.contains("assets/")).collect();
        assert!(files.iter().any(|file| file.ends_with(".js")), "{}", page.text);
        for file in files {
            let reply = get(&format!("/{}", file.trim_start_matches(['.', '/'])));
            assert!(reply.status == 200 && !reply.text.is_empty(), "{file}");
        }
    }
}

#[test]
fn only_bundled_files_are_served() {
    let server = Server::start();
    for path in ["/assets/nothing.js", "/assets/..%2Findex.html"] {
        assert_eq!(server.request(path, &[], None).status, 404, "{path}");
    }
}

#[test]
fn the_latest_changes_are_the_end_of_the_feed_backwards() {
    let server = Server::start();
    for step in 0..9 {
        server.link(&[(&format!("d.s.t{step}"), &format!("d.s.t{}", step + 1))]);
    }
    for (filter, first) in [("", 0), ("", 3), ("", 1000), (r#"pattern: "d.s.t1""#, 2)] {
        let found = server.query(&format!(
            "{{ changes(filter: {{ {filter} }}) {{ nodes {{ cursor }} }}
                latestChanges(filter: {{ {filter} }}, first: {first}) {{ cursor }} }}"
        ));
        let expected: Vec<_> = texts(&found, "changes.nodes.cursor").into_iter().rev().take(first).collect();
        assert_eq!(texts(&found, "latestChanges.cursor"), expected, "{filter} {first}");
    }
}
