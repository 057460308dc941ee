//! Crashes, stops, a full disk, and data folders that must not be opened.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;

use crate::support::*;

/// `LINEAGE_KILLS` asks for more.
fn rounds(usual: usize) -> usize {
    std::env::var("LINEAGE_KILLS").map_or(usual, |rounds| rounds.parse().unwrap())
}

/// Writes from four clients until the server is gone, ending it after a few writes and a random moment.
fn write_until(
    server: &mut Server,
    round: usize,
    acknowledged: &Mutex<BTreeSet<usize>>,
    end: impl FnOnce(&mut Server),
) {
    let client = Client::clone(server);
    let before = acknowledged.lock().unwrap().len();
    std::thread::scope(|scope| {
        for sender in 0..4 {
            let client = &client;
            let numbers = (round * 100_000 + sender..).step_by(4);
            scope.spawn(move || {
                numbers
                    .take_while(|number| numbered_write(client, *number))
                    .for_each(|number| _ = acknowledged.lock().unwrap().insert(number))
            });
        }
        for _ in (0..60_000).take_while(|_| acknowledged.lock().unwrap().len() < before + 5) {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(Rng::with_seed(round as u64).u64(..30_000)));
        end(server);
    });
    assert!(acknowledged.lock().unwrap().len() >= before + 5);
}

#[test]
fn after_kill_9_every_acknowledged_write_is_there_and_none_in_part() {
    let mut server = Server::start();
    let acknowledged = Mutex::default();
    for round in 0..rounds(4) {
        write_until(&mut server, round, &acknowledged, Server::kill);
        // Every other time it is killed again at once, while the store takes in what the last kill left.
        (0..=round % 2).for_each(|_| server.restart());
        assert!(whole_writes(&server).is_superset(&acknowledged.lock().unwrap()), "round {round}");
    }
}

#[test]
fn sigterm_answers_every_write_that_it_stores_and_closes_sockets() {
    let mut server = Server::start();
    let acknowledged = Mutex::default();
    let mut socket = Socket::signed_in(&server, PROTOCOLS[0], false);
    write_until(&mut server, 0, &acknowledged, |server| server.signal_to_stop());
    assert_eq!((server.wait(), socket.read()), (Some(0), Err(1001)));
    server.restart();
    assert_eq!(whole_writes(&server), *acknowledged.lock().unwrap());
}

/// A limit on the size of files fails a write part of the way through, as a full disk does, and needs no privilege.
#[test]
fn on_a_full_disk_writes_are_refused_and_reads_go_on() {
    const SMALL_DISK: &[&str] = &["sh", "-c", r#"trap '' XFSZ; ulimit -f 4000; exec "$@""#, "sh"];
    let mut server = Server::launched(SMALL_DISK, Folder::embedded(), &[]);
    let acknowledged: BTreeSet<_> = (0..10_000).take_while(|number| numbered_write(&server, *number)).collect();
    assert!((3..10_000).contains(&acknowledged.len()));
    assert_eq!(whole_writes(&server), acknowledged);
    let refusal = server.post("/api/v1/lineage", &plain_event("COMPLETE", "job/1", 0, &["a"], &["b"]));
    for reply in [refusal, server.request("/readyz", &[], None)] {
        assert_eq!(reply.status, 503);
        assert_contains(&reply.text, "File too large");
    }

    server.kill();
    let with_room = Server::start_in(server.folder.copy(), &[]);
    assert!(whole_writes(&with_room).is_superset(&acknowledged));
    assert!(numbered_write(&with_room, 20_000));
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder.join("lineage-data/store")).into_iter().map(Result::unwrap);
    entries
        .filter(|it| it.path().is_file())
        .map(|it| (it.path().to_owned(), std::fs::read(it.path()).unwrap()))
        .collect()
}

/// Some of its writes are in the tree, and some only in the journal.
fn killed_store() -> (Server, BTreeSet<usize>) {
    let mut server = Server::start_in(Folder::embedded(), &[]);
    assert!((0..24).all(|number| numbered_write(&server, number)));
    server.restart();
    server.signal_to_stop();
    server.wait();
    server.folder.run(&["compact"]).ok();
    server.restart();
    assert!((24..30).all(|number| numbered_write(&server, number)));
    server.kill();
    (server, (0..30).collect())
}

#[test]
fn a_damaged_store_opens_whole_or_is_refused_untouched() {
    let (original, written) = killed_store();
    let mut refusals = 0;
    for round in 0..rounds(12) {
        let folder = original.folder.copy();
        let mut rng = Rng::with_seed(round as u64);
        let name = ["db", "journal.0", "db", "blobs", "conf", "journal.version"][round % 6];
        let is_meant = |path: &Path| path.iter().any(|part| part == name);
        let found: Vec<_> = files(folder.path()).into_iter().filter(|(path, _)| is_meant(path)).collect();
        let Some((path, mut bytes)) = rng.choice(found) else { continue };
        let place = rng.usize(..=bytes.iter().rposition(|byte| *byte != 0).unwrap());
        match rng.u32(..4) {
            0 => bytes.truncate(place),
            1 => {
                for byte in bytes.iter_mut().skip(place).take(4_096) {
                    *byte = 0;
                }
            }
            2 => bytes[place] ^= 1 << rng.u32(..8),
            _ => bytes.clear(),
        }
        std::fs::write(&path, bytes).unwrap();

        let before = files(folder.path());
        let mut serve = lineage(folder.path());
        serve.args(["serve", "--listen", "127.0.0.1:0", "--no-auth"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = serve.spawn().unwrap();
        let greeting = BufReader::new(child.stdout.take().unwrap()).lines().next().map(Result::unwrap);
        let graph = greeting.map(|line| {
            let client = Client::new(line.rsplit(' ').next().unwrap(), None);
            let graph = client.graphql("{ catalogs { schemas } }", serde_json::json!({}));
            child.kill().unwrap();
            graph
        });
        let ended = child.wait_with_output().unwrap();
        let message = format!("round {round}, {}: {}", path.display(), String::from_utf8_lossy(&ended.stderr));
        match graph {
            Some(graph) => assert_eq!(texts(&graph, "data.catalogs.schemas").len(), written.len(), "{message}"),
            None => {
                assert!(ended.status.code() == Some(2) && message.contains("the store is damaged"), "{message}");
                assert!(files(folder.path()) == before, "{message}");
                refusals += 1;
            }
        }
    }
    assert!(refusals > 0);
}

#[test]
fn compaction_survives_being_killed() {
    let (mut server, written) = killed_store();
    let started = std::time::Instant::now();
    server.folder.copy().run(&["compact"]).ok();
    let takes = started.elapsed();
    let mut rng = Rng::with_seed(3);
    for round in 0..rounds(4) {
        let mut compacting = lineage(server.folder.path()).arg("compact").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(takes.mul_f64(rng.f64()));
        compacting.kill().unwrap();
        compacting.wait().unwrap();
        server.restart();
        assert_eq!(whole_writes(&server), written, "round {round}");
        server.kill();
    }

    // The one moment at which there is no folder of that name is too short to hit by chance.
    let data = server.folder.path().join("lineage-data");
    std::fs::rename(data.join("store"), data.join("store.next")).unwrap();
    std::fs::create_dir(data.join("store.old")).unwrap();
    server.restart();
    assert_eq!(whole_writes(&server), written);
}

#[test]
fn a_folder_in_use_or_of_a_newer_format_is_refused_untouched() {
    let mut server = Server::start_in(Folder::embedded(), &[]);
    server.link(&[("d.s.a", "d.s.b")]);
    let serve = |server: &Server| server.folder.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_contains(&serve(&server).stderr, "in use by another process");
    assert_contains(&server.folder.run(&["compact"]).stderr, "stop its servers first");

    server.kill();
    server.folder.write("lineage-data/format", "999\n");
    let before = files(server.folder.path());
    let refusal = serve(&server);
    assert_eq!(refusal.status, 2);
    assert_contains(&refusal.stderr, "format version 999");
    assert!(files(server.folder.path()) == before);
}
