//! Several servers on one real PostgreSQL.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock};

use serde_json::{Value, json};

use crate::support::*;

const CHANGES: &str = "subscription { lineageChanged { cursor } }";

/// They start at the same time, on a database that has no tables yet.
fn replicas<const N: usize>(cluster: &Cluster, config: &str) -> [Server; N] {
    let start = || {
        let folder = Folder::on(&cluster.url());
        folder.write("lineage.toml", config).write("secret", SECRET);
        Server::start_in(folder, &[])
    };
    std::thread::scope(|scope| [(); N].map(|()| scope.spawn(start)).map(|starting| starting.join().unwrap()))
}

fn await_readiness(server: &Server, status: u16) -> String {
    eventually(|| Some(server.request("/readyz", &[], None)).filter(|reply| reply.status == status)).text
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_lets_each_request_of_an_import_go_to_another_server() {
    let cluster = Cluster::start(&[]).unwrap();
    let [first, second] = replicas(&cluster, "");
    for tables in [["d.s.old", "d.s.both"], ["d.s.both", "d.s.new"]] {
        let begin = r#"mutation { importBegin(input: { source: { format: "mine" }, prune: true }) { import { id } } }"#;
        let id = texts(&first.query(begin), "importBegin.import.id").remove(0);
        second.import(json!({ "import": id, "assets": [{ "name": tables[0] }] }));
        first.import(json!({ "import": id, "assets": [{ "name": tables[1] }] }));
        second.query(&format!("mutation {{ importEnd(input: {{ id: {id}, complete: true }}) {{ removedAssets }} }}"));
    }
    assert_eq!(first.assets(), ["d.s.both", "d.s.new"]);
    assert_eq!(
        first.query("mutation { importUndo { removedAssets } }")["importUndo"]["removedAssets"],
        json!(["d.s.new"])
    );
    assert_eq!(second.assets(), ["d.s.both", "d.s.old"]);
    assert!(
        second.query("{ sources { lastImport { undoneAt } } }")["sources"][0]["lastImport"]["undoneAt"].is_string()
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_lets_any_server_go_on_from_what_another_gave() {
    for config in ["", "[auth]\nsecret_file = 'secret'"] {
        let cluster = Cluster::start(&[]).unwrap();
        let [first, second] = replicas(&cluster, config);
        let second = second.with_token(first.token.as_deref());
        let mut socket = Socket::signed_in(&second, PROTOCOLS[0], false);
        for number in 0..20 {
            let (writer, reader) = if number % 2 == 0 { (&*first, &second) } else { (&second, &*first) };
            assert!(numbered_write(writer, number));
            assert_eq!(whole_writes(reader).len(), number + 1);
        }
        assert_eq!(portrait(&first), portrait(&second));

        let reply = first.post("/api/v1/lineage", &plain_event("COMPLETE", "job/1", 0, &["a"], &["b"]));
        let revision = reply.headers["lineage-revision"].to_str().unwrap();
        socket.start("1", &format!("subscription {{ lineageChanged(after: {revision:?}) {{ assetName }} }}"));
        let asked = second.request("/graphql?query=%7Brevision%7D", &[("lineage-revision", revision)], None);
        assert_eq!(asked.json()["data"]["revision"], revision);
        first.write(r#"assetUpsert(input: { name: "d.s.next" })"#);
        assert_eq!(socket.next_payload()["data"]["lineageChanged"]["assetName"], "d.s.next");

        let page = |client: &Client, after: &Value| {
            let document =
                "query($after: String) { assets(first: 5, after: $after) { nodes { id } pageInfo { endCursor } } }";
            client.query_with(document, json!({ "after": after }))["assets"].take()
        };
        let cursor = page(&first, &Value::Null)["pageInfo"]["endCursor"].take();
        assert_eq!(page(&second, &cursor), page(&first, &cursor));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_and_its_servers_crash_under_load_and_nothing_is_lost_or_repeated() {
    let cluster = Cluster::start(&[]).unwrap();
    let mut servers = replicas::<3>(&cluster, "");
    let clients = RwLock::new(servers.each_ref().map(|server| Client::clone(server)));
    let client = |turn: usize| clients.read().unwrap()[turn % 3].clone();
    let next = AtomicUsize::new(0);
    let acknowledged = Mutex::new(BTreeSet::new());
    let is_done = AtomicBool::new(false);
    let write = || {
        while !is_done.load(Ordering::Relaxed) {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let is_acknowledged = numbered_write(&client(number / 3), number);
            acknowledged.lock().unwrap().extend(is_acknowledged.then_some(number));
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
    };
    let await_writes = || {
        let before = acknowledged.lock().unwrap().len();
        eventually(|| (acknowledged.lock().unwrap().len() > before + 6).then_some(()));
    };
    // It moves on to the next server whenever its own fails it, and after a few changes anyway.
    let heard = Mutex::new(Vec::<String>::new());
    let follow = |turn: usize, most: usize| {
        let last = heard.lock().unwrap().last().cloned().unwrap_or("0".into());
        let events = try_server_sent(&client(turn), CHANGES, Some(&last)).into_iter().flatten();
        for it in events.take_while(|(cursor, _)| !cursor.is_empty()).take(most) {
            heard.lock().unwrap().push(it.0);
        }
    };

    std::thread::scope(|scope| {
        let writers = [(); 3].map(|()| scope.spawn(write));
        let is_following = || !is_done.load(Ordering::Relaxed);
        let follower = scope.spawn(move || (0..).take_while(|_| is_following()).for_each(|turn| follow(turn, 100)));
        let chaos = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for round in 0..std::env::var("LINEAGE_KILLS").map_or(4, |rounds| rounds.parse().unwrap()) {
                await_writes();
                if round % 3 == 1 {
                    cluster.crash().unwrap();
                    assert_contains(&await_readiness(&servers[0], 503), "the database is unavailable");
                    assert!(servers[0].query("{ assets { totalCount } }")["assets"]["totalCount"] != 0);
                    cluster.resume().unwrap();
                    servers.iter().for_each(|server| _ = await_readiness(server, 200));
                } else {
                    let place = round / 2 % 3;
                    servers[place].restart();
                    clients.write().unwrap()[place] = Client::clone(&servers[place]);
                }
            }
            await_writes();
        }));
        is_done.store(true, Ordering::Relaxed);
        for writer in writers {
            writer.join().unwrap();
        }
        // The follower may be waiting for more.
        while !follower.is_finished() {
            numbered_write(&client(0), next.fetch_add(1, Ordering::Relaxed));
        }
        chaos.unwrap();
    });

    assert!(whole_writes(&servers[0]).is_superset(&acknowledged.lock().unwrap()));
    let [fresh] = replicas(&cluster, "");
    let all = portrait(&fresh);
    assert!(servers.iter().all(|server| portrait(server) == all));
    let cursors = texts(&all, "changes.nodes.cursor");
    let missing = cursors.len().saturating_sub(heard.lock().unwrap().len());
    follow(0, missing);
    assert!(heard.lock().unwrap()[..cursors.len()] == cursors);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_lets_one_server_at_a_time_deliver_a_webhook() {
    let cluster = Cluster::start(&[]).unwrap();
    let receiver = Receiver::start();
    let mut servers = Vec::from(replicas::<3>(&cluster, "[webhooks]\nallow_private = ['127.0.0.1']"));
    let input = format!(r#"name: "hook", url: {:?}, viewer: {{ subject: "hook", admin: true }}"#, receiver.url());
    servers[1].query(&format!("mutation {{ webhookUpsert(input: {{ {input} }}) {{ secret }} }}"));
    for delivered in [3, 6, 9] {
        let names: Vec<_> = (0..3).map(|number| format!("d.s.t{delivered}_{number}")).collect();
        for (name, server) in names.iter().zip(servers.iter().cycle()) {
            server.write(&format!("assetUpsert(input: {{ name: {name:?} }})"));
        }
        for name in names.iter() {
            assert_contains(&receiver.take().summary(), name);
        }
        let count = || servers[0].query("{ webhooks { delivered } }")["webhooks"][0]["delivered"].take();
        eventually(|| (count() == delivered).then_some(()));
        assert!(receiver.is_quiet());

        let leaders: Vec<_> = servers.extract_if(.., |server| server.log().contains("now delivers")).collect();
        assert_eq!(leaders.len(), 1);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_fails_over_to_a_lagging_standby_and_a_paused_server_reloads() {
    let write = |server: &Server, number| eventually(|| numbered_write(server, number).then_some(()));
    // While it is paused, fewer commits than were lost follow, as many, and more.
    for commits_since in [0, 1, 3] {
        let cluster = Cluster::start(&[]).unwrap();
        let [mut paused, unaffected] = replicas(&cluster, "");
        write(&paused, 0);
        assert_eq!(whole_writes(&unaffected), [0].into());
        unaffected.signal("STOP");
        cluster.copy_to_standby().unwrap();
        write(&paused, 1);
        paused.signal("STOP");

        cluster.fail_over().unwrap();
        unaffected.signal("CONT");
        let mut wanted = BTreeSet::from([0]);
        for number in (2..).take(commits_since) {
            write(&unaffected, number);
            wanted.insert(number);
        }
        paused.signal("CONT");
        write(&paused, 9);
        wanted.insert(9);

        let [fresh] = replicas(&cluster, "");
        await_readiness(&unaffected, 200);
        assert_eq!(whole_writes(&fresh), wanted);
        assert!(portrait(&paused) == portrait(&fresh) && portrait(&unaffected) == portrait(&fresh));
        let reloads = |server: &Server| server.log().matches("loading the graph again").count();
        assert_eq!((reloads(&paused), reloads(&unaffected)), (1, 0));
        paused.signal_to_stop();
        assert_eq!(paused.wait(), Some(0));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_that_is_newer_is_refused() {
    let cluster = Cluster::start(&[]).unwrap();
    drop(replicas::<1>(&cluster, ""));
    let mut database = cluster.connect().unwrap();
    database.batch_execute(r"UPDATE lineage_records SET value = '\x63' WHERE key = 'mformat'").unwrap();
    let refusal = Folder::on(&cluster.url()).run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!(refusal.status, 2);
    assert_contains(&refusal.stderr, "format version 99");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_is_reached_over_tls_and_its_password_is_never_shown() {
    let keys = Folder::embedded();
    let certify = |name: &str, more: &str| {
        let request = format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} {more}");
        let mut openssl = Command::new("openssl");
        openssl.current_dir(keys.path()).args(request.split_whitespace());
        let made = openssl.args(["-keyout", &format!("{name}.key"), "-out", &format!("{name}.crt")]).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    };
    certify("authority", "");
    certify("stranger", "");
    let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    certify("server", &format!("-CA authority.crt -CAkey authority.key {leaf}"));
    let read = |name: &str| std::fs::read(keys.path().join(name)).unwrap();
    let cluster = Cluster::start(&[
        ("server.key", &read("server.key")),
        ("server.crt", &read("server.crt")),
        ("postgresql.auto.conf", b"ssl = on"),
        ("pg_hba.conf", b"hostssl all all 127.0.0.1/32 trust"),
    ])
    .unwrap();

    let trusting = |name: &str| format!("sslmode=verify-full&sslrootcert={}/{name}.crt", keys.path().display());
    for (parameters, refusal) in [
        (trusting("authority"), None),
        ("sslmode=require".into(), None),
        (trusting("stranger"), Some("invalid peer certificate")),
        ("sslmode=verify-full".into(), Some("invalid peer certificate")),
        ("sslmode=disable".into(), Some("no pg_hba.conf entry")),
        ("sslmode=what".into(), Some("but must be disable")),
    ] {
        let url = format!("{}?{parameters}", cluster.url().replace('@', ":hunter2@"));
        let output = Folder::on(&url).run(&["search", "anything"]);
        assert_eq!(output.status, if refusal.is_some() { 2 } else { 0 }, "{output:?}");
        assert_contains(&output.stderr, refusal.unwrap_or_default());
        assert!(!output.stderr.contains("hunter2"));
    }
}
