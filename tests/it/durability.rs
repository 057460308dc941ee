//! Crashes, stops, a full disk, and data folders that must not be opened.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use lineage_core::engine::{Engine, EngineSettings};
use lineage_core::plan::Rules;
use lineage_core::store::{Embedded, Store};
use serde_json::Value;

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

/// A server exits while its other threads still hold the engine, so nothing is dropped.
#[test]
fn closing_the_engine_closes_the_store() {
    let folder = Folder::embedded();
    let store = Arc::new(Embedded::open(folder.path()).unwrap());
    let rules = Rules { accumulate: Vec::new(), keep_flows: Duration::MAX };
    let settings =
        EngineSettings { naming: Arc::default(), policy: Arc::default(), rules, grants: Vec::new(), queue: 1 };
    let engine = Engine::open(store.clone(), settings).unwrap();
    engine.close();
    assert_contains(&store.begin().err().unwrap().to_string(), "it is closed");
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

/// Some of its writes are in a checkpoint and sled, and some only in the log. Also returns all that it holds.
fn killed_store() -> (Server, Value) {
    let mut server = Server::start_in(Folder::embedded(), &[]);
    assert!((0..24).all(|number| numbered_write(&server, number)));
    server.kill();
    server.folder.run(&["compact"]).ok();
    server.restart();
    assert!((24..30).all(|number| numbered_write(&server, number)));
    let written = portrait(&server);
    server.kill();
    (server, written)
}

/// The first file whose path in the store has a part that starts so.
#[track_caller]
fn file_named(folder: &Folder, start: &str) -> PathBuf {
    let is_meant = |path: &PathBuf| {
        path.strip_prefix(folder.path()).unwrap().iter().any(|part| part.to_string_lossy().starts_with(start))
    };
    files(folder.path()).into_keys().find(is_meant).unwrap_or_else(|| panic!("the store has no file `{start}`"))
}

/// Deletes it, cuts it, zeroes a part or flips a bit.
fn damage(path: &Path, way: usize) {
    let mut rng = Rng::with_seed(way as u64);
    let mut bytes = std::fs::read(path).unwrap();
    let used: Vec<_> = (0..bytes.len()).filter(|place| bytes[*place] != 0).collect();
    let place = rng.choice(used).unwrap();
    match way % 4 {
        0 => return std::fs::remove_file(path).unwrap(),
        1 => bytes.truncate(place),
        2 => bytes.iter_mut().skip(place).take(4_096).for_each(|byte| *byte = 0),
        _ => bytes[place] ^= 1 << rng.u32(..8),
    }
    std::fs::write(path, bytes).unwrap();
}

#[test]
fn damage_to_a_file_that_is_not_the_only_copy_loses_nothing() {
    let (original, written) = killed_store();
    for (place, name) in ["db", "conf", "snap.", "checkpoint-", "acknowledged", "manifest"].into_iter().enumerate() {
        for way in (place..).take(rounds(2)) {
            let folder = original.folder.copy();
            damage(&file_named(&folder, name), way);
            if name == "checkpoint-" {
                assert_contains(&folder.copy().run(&["search", "anything"]).stderr, "writing it again from sled");
            }
            assert!(portrait(&Server::start_in(folder, &[])) == written, "{name}, way {way}");
        }
    }
}

#[test]
fn damage_to_the_only_copy_is_refused_with_the_name_of_the_file() {
    let (original, _) = killed_store();
    for names in [&["log-"][..], &["manifest", "manifest-copy"], &["checkpoint-", "db"]] {
        for way in 0..rounds(4) {
            let folder = original.folder.copy();
            let path = file_named(&folder, names[0]);
            damage(&path, way);
            for name in &names[1..] {
                damage(&file_named(&folder, name), 0);
            }
            let durable_files = || {
                let mut files = files(folder.path());
                files.retain(|file, _| file.parent() == path.parent());
                files
            };
            let before = durable_files();
            let refusal = folder.run(&["search", "anything"]);
            assert_eq!(refusal.status, 2, "{names:?}, way {way}");
            assert_contains(&refusal.stderr, "the store is damaged");
            assert_contains(&refusal.stderr, path.file_name().unwrap().to_str().unwrap());
            assert!(durable_files() == before, "{names:?}, way {way}");
        }
    }
}

#[test]
fn starts_on_a_full_disk_lose_nothing() {
    let (mut server, written) = killed_store();
    let mut refusals = 0;
    for blocks in [0, 1, 64, 1_024] {
        // Leaves sled with a snapshot to write at the next start.
        server.folder.run(&["compact"]).ok();
        let limit = format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$@""#);
        for _ in 0..2 {
            // Unlike a command that reads, it opens sled as a server does.
            let mut compact = launched(&["sh", "-c", &limit, "sh"], server.folder.path());
            let ended = compact.arg("compact").output().unwrap();
            assert!(matches!(ended.status.code(), Some(0 | 2)), "{ended:?}");
            refusals += usize::from(!ended.status.success());
        }
        server.restart();
        assert!(portrait(&server) == written, "{blocks} blocks");
        server.kill();
    }
    assert!(refusals > 0);
}

#[test]
fn a_start_without_room_does_not_keep_the_next_from_mending_a_checkpoint() {
    let (original, written) = killed_store();
    // The first fails the write, and the second kills the process.
    for limit in [r#"trap '' XFSZ; ulimit -f 0; exec "$@""#, r#"ulimit -c 0; ulimit -f 0; exec "$@""#] {
        let folder = original.folder.copy();
        folder.run(&["compact"]).ok();
        damage(&file_named(&folder, "checkpoint-"), 3);
        let ended = launched(&["sh", "-c", limit, "sh"], folder.path()).args(["search", "anything"]).output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(!ended.status.success() && !said.contains("restore a backup"), "{ended:?}");
        assert!(portrait(&Server::start_in(folder, &[])) == written, "{limit}");
    }
}

/// Any write to a file kills it, even of bytes that are there already.
#[test]
fn a_command_that_reads_writes_nothing() {
    let (server, _) = killed_store();
    let before = files(server.folder.path());
    let mut search = launched(&["sh", "-c", r#"ulimit -c 0; ulimit -f 0; exec "$@""#, "sh"], server.folder.path());
    let ended = search.args(["search", "d.w2.t0"]).output().unwrap();
    assert!(ended.status.success(), "{ended:?}");
    assert_contains(&String::from_utf8_lossy(&ended.stdout), "d.w2.t0");
    assert!(files(server.folder.path()) == before);
}

#[test]
fn the_store_is_private_in_a_folder_that_others_may_read() {
    let folder = Folder::embedded();
    let data = folder.path().join("lineage-data");
    std::fs::create_dir_all(data.join("store")).unwrap();
    for path in [&data, &data.join("store")] {
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let server = Server::launched(&["sh", "-c", r#"umask 022; exec "$@""#, "sh"], folder, &[]);
    assert!(numbered_write(&server, 0));
    for path in [data.join("store"), data.join("signing.key"), file_named(&server.folder, "log-")] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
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
        assert!(portrait(&server) == written, "round {round}");
        server.kill();
    }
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
