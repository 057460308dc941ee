//! The page routes, in a build with the explorer or without it, and the fields that only the explorer calls for.
//! What the pages do is tested in web/tests.

use crate::support::{Server, texts};

#[test]
fn a_page_is_served_under_a_policy_or_says_why_it_is_missing() {
    let server = Server::start();
    for path in ["/", "/graphiql"] {
        let reply = server.with_token(None).request(path, &[("accept-encoding", "gzip;q=0")], None);
        if reply.status == 501 {
            assert!(reply.text.contains("built without the explorer"), "{reply:?}");
        } else {
            assert!(reply.text.starts_with("<!doctype html>"), "{reply:?}");
            let policy = reply.headers["content-security-policy"].to_str().unwrap();
            assert!(policy.starts_with("default-src 'none'; script-src 'self';"), "{policy}");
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
