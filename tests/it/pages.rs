//! The page routes, in a build with the explorer or without it. What the pages do is tested in web/tests.

use crate::support::Server;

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
