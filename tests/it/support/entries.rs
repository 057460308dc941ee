//! What a store holds, byte for byte, by way of its backup.

use std::collections::BTreeMap;
use std::io::Cursor;

use lineage_core::store::backup_file::{Reader, Writer};
use lineage_core::store::format::FORMAT;

use super::{Cluster, Folder, Server, eventually};

pub type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

pub fn stored_entries(server: &Server) -> Entries {
    server.folder.run(&["backup", "entries.backup"]).ok();
    let backup = std::fs::read(server.folder.path().join("entries.backup")).unwrap();
    let entries = Reader::new(Cursor::new(backup)).unwrap().entries().unwrap();
    let mut latest = Entries::new();
    for (key, value) in entries.map(Result::unwrap) {
        match value {
            Some(value) => latest.insert(key, value),
            None => latest.remove(&key),
        };
    }
    latest
}

pub fn restore_entries(folder: &Folder, entries: &Entries) {
    let file = std::fs::File::create(folder.path().join("entries.backup")).unwrap();
    let mut backup = Writer::new(file, FORMAT).unwrap();
    for (key, value) in entries {
        backup.add(key, Some(value)).unwrap();
    }
    backup.finish().unwrap();
    folder.run(&["restore", "entries.backup"]).ok();
}

/// Waits until a server is held up by a record that the test has locked.
pub fn await_blocked_write(cluster: &Cluster) {
    let mut database = cluster.connect().unwrap();
    eventually(|| database.query("SELECT FROM pg_locks WHERE NOT granted", &[]).unwrap().pop());
}
