//! The server's own TLS.

use std::process::Command;

use crate::support::*;

/// Makes an authority of that name, and a certificate from it.
fn issue(folder: &Folder, authority: &str) {
    let own = format!("req -x509 -nodes -subj /CN={authority} -keyout {authority}.key -out {authority}.crt");
    let server = format!(
        "req -x509 -nodes -subj /CN=lineage -keyout server.key -out server.crt -CA {authority}.crt -CAkey {authority}.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost"
    );
    for request in [own, server] {
        let made =
            Command::new("openssl").current_dir(folder.path()).args(request.split_whitespace()).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
}

#[test]
#[ignore = "needs openssl"]
fn it_speaks_tls_and_takes_a_new_certificate_while_it_runs() {
    let folder = Folder::new();
    issue(&folder, "first");
    folder.write("lineage.toml", "[tls]\ncertificate = 'server.crt'\nkey = 'server.key'");
    let server = Server::start_in(folder, &[]);
    let url = server.url.replace("https://127.0.0.1", "https://localhost");
    let is_from = |authority: &str| {
        let mut command = lineage(server.folder.path());
        command.env("SSL_CERT_FILE", format!("{authority}.crt")).args(["sources", "--url", &url]);
        command.output().unwrap().status.success()
    };
    assert!(is_from("first"));
    server.folder.run(&["sources"]).ok();
    let plain = Client::new(&server.url.replace("https", "http"), None).request("/healthz", &[], None);
    assert_eq!((plain.status, plain.text.as_str()), (400, "This port speaks HTTPS.\n"));

    let other_key = std::fs::read(server.folder.path().join("first.key")).unwrap();
    server.await_log("is not the key of", || _ = server.folder.write("server.key", other_key));
    assert!(is_from("first"));
    issue(&server.folder, "second");
    eventually(|| is_from("second").then_some(()));
    assert!(!is_from("first"));
}
