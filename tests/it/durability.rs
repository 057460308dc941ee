//! Crashes, stops, and data folders that must not be opened.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use crate::support::*;

const TASKS_A_WRITE: usize = 25;

/// Many records in one report, so that half of it would show.
fn write(client: &Client, number: usize) -> bool {
    let task = |n| {
        let edge = json!({ "from": format!("d.w{number}.in{n}.c"), "to": "c" });
        json!({ "name": format!("{number}/{n}"), "code": "x".repeat(2_000), "flows": [{ "inputs": [], "output": format!("d.w{number}.out{n}"), "columnEdges": [edge] }] })
    };
    let input = json!({ "tasks": (0..TASKS_A_WRITE).map(task).collect::<Vec<_>>() });
    let body = json!({ "query": "mutation($input: GraphImportInput!) { graphImport(input: $input) { revision } }", "variables": { "input": input } });
    let reply = client
        .open("/graphql", &[], Some(body.to_string().as_bytes()))
        .and_then(|mut reply| reply.body_mut().read_json::<serde_json::Value>());
    reply.is_ok_and(|reply| reply["data"]["graphImport"]["revision"].is_string())
}

/// Writes from four clients until the server is gone, ending it after a few writes and a random moment.
fn write_until(
    server: &mut Server,
    round: usize,
    acknowledged: &Mutex<BTreeSet<usize>>,
    end: impl FnOnce(&mut Server),
) {
    let (client, before) = (Client::clone(server), acknowledged.lock().unwrap().len());
    std::thread::scope(|scope| {
        for sender in 0..4 {
            let client = &client;
            let numbers = (round * 100_000 + sender..).step_by(4);
            scope.spawn(move || {
                numbers
                    .take_while(|number| write(client, *number))
                    .for_each(|number| _ = acknowledged.lock().unwrap().insert(number))
            });
        }
        for _ in (0..6_000).take_while(|_| acknowledged.lock().unwrap().len() < before + 5) {
            std::thread::sleep(Duration::from_millis(10));
        }
        std::thread::sleep(Duration::from_micros(fastrand::Rng::with_seed(round as u64).u64(..30_000)));
        end(server);
    });
    assert!(acknowledged.lock().unwrap().len() >= before + 5);
}

/// The writes that the store holds, after checking that it holds each of them whole.
fn stored(server: &Server) -> BTreeSet<usize> {
    let data = server.query("{ catalogs { schemas assetCount } tasks { totalCount } changes(filter: { kinds: [EDGE_ADDED] }) { totalCount } }");
    let writes: BTreeSet<usize> =
        texts(&data, "catalogs.schemas").iter().map(|schema| schema[1..].parse().unwrap()).collect();
    let counts = ["catalogs.assetCount", "tasks.totalCount", "changes.totalCount"]
        .map(|path| texts(&data, path)[0].parse::<usize>().unwrap());
    assert_eq!(counts, [2, 1, 1].map(|each| each * TASKS_A_WRITE * writes.len()));
    let last = format!("d.w{}.out{}", writes.last().unwrap(), TASKS_A_WRITE - 1);
    assert_eq!(
        texts(&server.asset(&last, "producers { nodes { code } }"), "producers.nodes.code"),
        ["x".repeat(2_000)]
    );
    writes
}

#[test]
fn after_kill_9_every_acknowledged_write_is_there_and_none_in_part() {
    let (mut server, acknowledged) = (Server::start(), Mutex::default());
    for round in 0..std::env::var("LINEAGE_KILLS").map_or(4, |rounds| rounds.parse().unwrap()) {
        write_until(&mut server, round, &acknowledged, Server::kill);
        server.restart();
        assert!(stored(&server).is_superset(&acknowledged.lock().unwrap()), "round {round}");
    }
}

#[test]
fn sigterm_answers_every_write_that_it_stores_and_closes_sockets() {
    let (mut server, acknowledged) = (Server::start(), Mutex::default());
    let mut socket = Socket::signed_in(&server, PROTOCOLS[0], false);
    write_until(&mut server, 0, &acknowledged, |server| server.signal_to_stop());
    assert_eq!((server.wait(), socket.read()), (Some(0), Err(1001)));
    server.restart();
    assert_eq!(stored(&server), *acknowledged.lock().unwrap());
}

#[test]
fn a_folder_in_use_or_of_a_newer_format_is_refused_untouched() {
    let mut server = Server::start();
    server.link(&[("d.s.a", "d.s.b")]);
    let serve = |server: &Server| server.folder.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_contains(&serve(&server).stderr, "in use by another process");

    server.kill();
    server.folder.write("lineage-data/format", "999\n");
    let store = || std::fs::read(server.folder.path().join("lineage-data/store/db")).unwrap();
    let (before, refusal) = (store(), serve(&server));
    assert_eq!(refusal.status, 2);
    assert_contains(&refusal.stderr, "format version 999");
    assert!(store() == before);
}
