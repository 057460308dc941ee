//! Grants, keys and revocations that change while the server runs.

use serde_json::{Value, json};

use crate::support::*;
use crate::tokens::{claims, sign_in, with_secret};

const FOLLOW: &str = "subscription { lineageChanged { assetName } }";
const SHARED: &str = "[auth]\nsecret_env = \"LINEAGE_SECRET\"\n";

fn granting(pattern: &str) -> String {
    format!("[webhooks]\nallow_private = [\"127.0.0.1\"]\n[[grant]]\ngroups = [\"team\"]\nread = [{pattern:?}]\n")
}

fn declare<S: AsRef<str>>(server: &Server, names: impl IntoIterator<Item = S>) {
    server.import(
        json!({ "assets": names.into_iter().map(|name| json!({ "name": name.as_ref() })).collect::<Vec<_>>() }),
    );
}

fn asset_name(event: &Value) -> String {
    texts(event, "data.lineageChanged.assetName").remove(0)
}

/// A command on a machine that has only the configuration and the secret.
fn with_shared_secret(config: &str, secret: &str, arguments: &[&str]) -> String {
    let folder = Folder::new();
    let mut command = lineage(folder.write("lineage.toml", config).path());
    let output = command.args(arguments).env("LINEAGE_SECRET", secret).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(!folder.path().join("lineage-data").exists());
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn new_grants_apply_to_open_sockets_and_subscriptions() {
    let server = Server::configured(&granting("d.old.*"));
    let member = server.member_of(&["team"]);
    let mut socket = Socket::signed_in(&member, PROTOCOLS[0], false);
    let mut events = server_sent(&member, FOLLOW, Some("0"));
    socket.start("1", &FOLLOW.replace("Changed", "Changed(after: \"0\")"));
    let mut expect = |name: &str| {
        assert_eq!([asset_name(&socket.next_payload()), asset_name(&events.next().unwrap().1)], [name, name]);
    };
    declare(&server, ["d.new.a", "d.old.a"]);
    expect("d.old.a");
    server.reconfigure(&granting("d.new.*"));
    declare(&server, ["d.old.b", "d.new.b"]);
    expect("d.new.b");
    socket.start("2", "{ assets { nodes { name } } }");
    assert_eq!(texts(&socket.next_payload(), "data.assets.nodes.name"), ["d.new.a", "d.new.b"]);
}

#[test]
fn changes_that_were_read_but_not_sent_are_judged_again() {
    let server = Server::configured(&granting("d.*"));
    // Each event is so large that the socket is full long before the last.
    let fields: String = (0..200).map(|n| format!("a{n}: assetName ")).collect();
    let document = format!("subscription {{ lineageChanged {{ assetName {fields} }} }}");
    let name = |n: usize| format!("d.{}.{n:01000}", ["kept", "taken"][n % 2]);
    declare(&server, (0..200).map(name));
    let mut names =
        server_sent(&server.member_of(&["team"]), &document, Some("0")).map(|(_, event)| asset_name(&event));
    assert_eq!(names.next(), Some(name(0)));
    server.reconfigure(&granting("d.kept.*"));
    let (kept, taken): (Vec<_>, Vec<_>) =
        names.take_while(|next| *next != name(198)).partition(|name| name.starts_with("d.kept"));
    assert!(kept.into_iter().eq((2..198).step_by(2).map(name)), "none is lost or repeated");
    assert!(!taken.contains(&name(197)));
}

#[test]
fn a_filter_forgets_what_lies_upstream_of_an_asset_that_is_now_hidden() {
    let server = Server::configured(&granting("d.*"));
    server.link(&[("d.open.a", "d.closed.b")]);
    let describe = |text: &str| server.import(json!({ "assets": [{ "name": "d.open.a", "description": text }] }));
    let document = r#"subscription { lineageChanged(filter: { upstreamOf: "d.closed.b" }) { differences { after } } }"#;
    let mut events = server_sent(&server.member_of(&["team"]), document, Some(&server.revision()));
    let mut next = || texts(&events.next().unwrap().1, "data.lineageChanged.differences.after");
    describe("first");
    assert_eq!(next(), ["first"]);
    server.reconfigure(&granting("d.open.*"));
    describe("unseen");
    server.reconfigure(&granting("d.*"));
    describe("last");
    assert_eq!(next(), ["last"]);
}

#[test]
fn new_grants_apply_to_cached_pages_dry_runs_and_webhooks() {
    let server = Server::configured(&granting("d.*"));
    let receiver = Receiver::start();
    let member = server.member_of(&["team"]);
    let input = json!({ "name": "hook", "url": receiver.url(), "viewer": { "subject": "hook", "groups": ["team"] } });
    server.query_with(
        "mutation($input: WebhookInput!) { webhookUpsert(input: $input) { secret } }",
        json!({ "input": input }),
    );
    // Enough for the list to be kept.
    declare(&server, (0..1_200).map(|n| format!("d.many.t{n}")).chain(["d.stays.t".into()]));
    let page = "query($after: String) { assets(first: 2, after: $after) { totalCount nodes { name } pageInfo { endCursor } } }";
    let first = member.query_with(page, json!({}))["assets"].take();
    assert_eq!(first["totalCount"], 1_201);
    let dry_run = texts(&member.post("/rehearsals", &json!({})).json(), "path").remove(0);
    let under_way = receiver.hold();

    server.reconfigure(&granting("d.stays.*"));
    let second = member.query_with(page, json!({ "after": first["pageInfo"]["endCursor"] }))["assets"].take();
    assert_eq!((&second["totalCount"], texts(&second, "nodes.name")), (&json!(1), vec!["d.stays.t".into()]));
    let in_dry_run = member.post(&format!("{dry_run}/graphql"), &json!({ "query": "{ assets { totalCount } }" }));
    assert_eq!(in_dry_run.json()["data"]["assets"]["totalCount"], 1);
    under_way.accept();
    assert_contains(&receiver.take().summary(), "d.stays.t");
}

#[cfg(unix)]
#[test]
fn a_config_maps_swap_and_sighup_both_reload() {
    let folder = Folder::new();
    let link = |folder: &Folder, to: &str, name: &str| {
        std::os::unix::fs::symlink(to, folder.path().join("new")).unwrap();
        std::fs::rename(folder.path().join("new"), folder.path().join(name)).unwrap();
    };
    folder.write("..1/lineage.toml", granting("d.one.*")).write("..2/lineage.toml", granting("d.two.*"));
    link(&folder, "..1", "..data");
    link(&folder, "..data/lineage.toml", "lineage.toml");
    let server = Server::start_in(folder, &[]);
    declare(&server, ["d.one.t", "d.two.t"]);
    let member = server.member_of(&["team"]);
    assert_eq!(member.assets(), ["d.one.t"]);
    server.await_log("reloaded the", || link(&server.folder, "..2", "..data"));
    assert_eq!(member.assets(), ["d.two.t"]);
    server.await_log("reloaded the", || server.signal("HUP"));
    assert_eq!(member.assets(), ["d.two.t"]);
}

#[test]
fn a_bad_file_changes_nothing_and_other_settings_ask_for_a_restart() {
    let server = Server::configured(&granting("d.one.*"));
    declare(&server, ["d.one.t", "d.two.t"]);
    let member = server.member_of(&["team"]);
    let wider = granting("d.*");
    let cases = [
        ("raed = []", "line 6"),
        ("[auth]\nsecret_env = \"NOT_SET_ANYWHERE\"", "NOT_SET_ANYWHERE, which is not set"),
        ("[[auth.revoke]]\nbefore = 2025-01-01", "needs either `id`, or `subject`"),
    ];
    for (fault, logged) in cases {
        server.await_log(logged, || _ = server.folder.write("lineage.toml", format!("{wider}{fault}")));
        assert_eq!(
            (member.assets(), server.metric("lineage_configuration_valid")),
            (vec!["d.one.t".into()], Some(0.0))
        );
    }
    server.await_log("cannot read", || std::fs::remove_file(server.folder.path().join("lineage.toml")).unwrap());
    assert_eq!(member.assets(), ["d.one.t"]);

    server.reconfigure(&format!("ignore = [\"d.*\"]\n{wider}[limits]\npage = 1"));
    assert_eq!(member.assets(), ["d.one.t", "d.two.t"]);
    assert_contains(&server.log(), "need a restart: ignore, limits\n");
    assert_eq!(
        ["valid", "needs_restart"].map(|it| server.metric(&format!("lineage_configuration_{it}"))),
        [Some(1.0); 2]
    );
}

#[test]
fn rotating_the_folders_key_keeps_ids_and_cursors_and_retiring_ends_tokens() {
    let server = Server::start();
    declare(&server, ["d.s.a", "d.s.b"]);
    let document = "{ assets { edges { cursor node { id } } } changes { nodes { cursor } } }";
    let before = server.query(document);
    let mut events = server_sent(&server, FOLLOW, None);
    server.folder.run(&["key", "rotate"]).ok();
    let fresh = server.with_token(Some(server.folder.run(&["token", "--admin"]).ok().trim()));
    assert_eq!([fresh.query(document), server.query(document)], [before.clone(), before.clone()]);

    server.folder.run(&["key", "retire"]).ok();
    assert_contains(&sign_in(&server, server.token.as_ref().unwrap()).unwrap_err(), "another key");
    assert_eq!(texts(&events.next().unwrap().1, "errors.extensions.code"), ["UNAUTHENTICATED"]);
    assert_eq!(fresh.query(document), before);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(
            &server.folder.path().join("lineage-data/signing.key").metadata().unwrap()
        ) & 0o777,
        0o600
    );
    assert_contains(&Folder::new().run(&["key", "rotate"]).stderr, "there is no key");
}

#[test]
fn tokens_are_revoked_by_id_and_by_subject_and_their_subscriptions_end() {
    let server = Server::configured(SHARED);
    let own = |subject| server.folder.run(&["token", "--subject", subject]).ok().trim().to_owned();
    let issued = |changes| with_secret(jsonwebtoken::Algorithm::HS256, SECRET, &claims(changes));
    let id = |token: &String| run(server.folder.path(), &["token", "--id-of", "-"], token.as_bytes()).ok();
    let by_id = [own("etl"), issued(json!({ "jti": "issuers-id" })), issued(json!({ "groups": ["without an id"] }))];
    let by_subject =
        [own("left"), issued(json!({ "sub": "robbed", "iat": 1_000 })), issued(json!({ "sub": "robbed" }))];
    let revoked = [by_id.clone(), by_subject].concat();
    let spared = [own("etl"), own("robbed"), issued(json!({}))];
    assert_eq!(id(&by_id[1]), "issuers-id\n");
    revoked.iter().chain(&spared).for_each(|token| _ = sign_in(&server, token).unwrap());
    let open = |token: &String| Socket::signed_in(&server.with_token(Some(token)), PROTOCOLS[0], false);
    let mut ending = open(&revoked[0]);
    let mut staying = open(&spared[0]);
    let mut events = server_sent(&server.with_token(Some(&revoked[3])), FOLLOW, None);

    let ids = by_id.map(|token| format!("[[auth.revoke]]\nid = {:?}\n", id(&token).trim())).concat();
    let subjects =
        "[[auth.revoke]]\nsubject = \"left\"\n[[auth.revoke]]\nsubject = \"robbed\"\nbefore = 2020-01-01T00:00:00Z";
    server.reconfigure(&format!("{SHARED}{ids}{subjects}"));
    for token in revoked.iter() {
        assert_contains(&sign_in(&server, token).unwrap_err(), "revoked");
    }
    spared.iter().for_each(|token| _ = sign_in(&server, token).unwrap());
    assert_eq!(ending.read(), Err(4403));
    assert_eq!(texts(&events.next().unwrap().1, "errors.message"), ["the token has been revoked"]);
    staying.start("1", "{ revision }");
    assert_eq!(staying.next_payload()["data"]["revision"], "0");
}

#[test]
fn servers_that_share_only_a_secret_take_the_same_tokens_while_it_rotates() {
    const NEXT: &str = "the-secret-that-comes-after-the-first";
    let servers = [(); 2].map(|()| {
        let folder = Folder::new();
        folder.write("lineage.toml", SHARED);
        Server::launched(&["env", "NEXT=the-secret-that-comes-after-the-first"], folder, &[])
    });
    let [old, new] = [SECRET, NEXT].map(|secret| with_shared_secret(SHARED, secret, &["token", "--admin"]));
    let takes = |server: &Server| [&old, &new].map(|token| sign_in(server, token).is_ok_and(|it| it["admin"] == true));
    assert_eq!(servers.each_ref().map(takes), [[true, false]; 2]);
    let server = &servers[0];
    declare(server, ["d.s.found"]);
    assert_contains(&with_shared_secret(SHARED, SECRET, &["search", "found", "--url", &server.url]), "d.s.found");

    server.reconfigure("[auth]\nsecret_env = \"NEXT\"\nother_secret_envs = [\"LINEAGE_SECRET\"]");
    assert_eq!(takes(server), [true, true]);
    server.folder.write("secrets", format!("\u{feff}{SECRET}\r\n\r\n{NEXT}\r\n"));
    server.reconfigure("[auth]\nsecret_file = \"secrets\"");
    assert_eq!(takes(server), [true, true]);
    server.folder.write("secrets", NEXT);
    eventually(|| (takes(server) == [false, true]).then_some(()));
    assert!(sign_in(&servers[1], server.folder.run(&["token"]).ok().trim()).is_err());

    // An issuer who has the secret signs with the secret itself, and makes no administrator whatever it writes.
    let header = jsonwebtoken::Header { kid: Some("lineage".into()), ..Default::default() };
    let key = jsonwebtoken::EncodingKey::from_secret(NEXT.as_bytes()).unwrap();
    let lookalike = jsonwebtoken::encode(&header, &claims(json!({ "iss": "lineage", "admin": true })), &key).unwrap();
    assert_contains(&sign_in(server, &lookalike).unwrap_err(), "another key");
}
