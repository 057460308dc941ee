//! Starts the real binary and talks to it as its users do.

mod cluster;
mod entries;
mod events;
mod receiver;
mod server;
mod socket;
mod workload;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use cluster::*;
pub use entries::*;
pub use events::*;
pub use receiver::*;
use serde_json::Value;
pub use server::*;
pub use socket::*;
pub use workload::*;

/// In a folder whose commands use a database, the file that names it.
const STORE_URL: &str = ".store-url";

/// The binary, with nothing inherited that would steer it.
pub fn lineage(folder: &Path) -> Command {
    launched(&[], folder)
}

pub fn launched(launcher: &[&str], folder: &Path) -> Command {
    let binary = std::env::var("LINEAGE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_lineage").into());
    let words = [launcher, &[&binary]].concat();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(folder);
    for name in ["LINEAGE_DATA", "LINEAGE_CONFIG", "LINEAGE_URL", "LINEAGE_TOKEN", "LINEAGE_LISTEN", "LINEAGE_LOG"] {
        command.env_remove(name);
    }
    command.env_remove("LINEAGE_STORE").env("XDG_CONFIG_HOME", folder);
    command.envs(std::fs::read_to_string(folder.join(STORE_URL)).map(|url| ("LINEAGE_STORE", url)));
    command
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its standard output, after checking that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

/// Runs a command in `folder`, with `stdin` as its input.
pub fn run(folder: &Path, arguments: &[&str], stdin: &[u8]) -> Output {
    let mut command = lineage(folder);
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let stdin = stdin.to_vec();
    let writer = std::thread::spawn(move || pipe.write_all(&stdin));
    let output = child.wait_with_output().unwrap();
    writer.join().unwrap().ok();
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    Output {
        status: output.status.code().expect("a signal ended it"),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// A scratch folder to run commands in. Its data folder and `lineage.toml` are the default ones.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// With `LINEAGE_TEST_STORE` set to a `postgres://` URL, its store is a new schema there.
    pub fn new() -> Self {
        let Ok(url) = std::env::var("LINEAGE_TEST_STORE") else { return Self::embedded() };
        let schema = format!("test_{}", fastrand::u64(..));
        let mut database = postgres::Client::connect(&url, postgres::NoTls).unwrap();
        database.batch_execute(&format!("CREATE SCHEMA {schema}")).unwrap();
        Self::on(&format!("{url}?options=-csearch_path%3D{schema}"))
    }

    pub fn embedded() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn on(database: &str) -> Self {
        let folder = Self::embedded();
        folder.write(STORE_URL, database);
        folder
    }

    pub fn copy(&self) -> Self {
        let copy = Self::embedded();
        assert!(Command::new("cp").arg("-a").args([&self.path().join("."), copy.path()]).status().unwrap().success());
        copy
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        run(self.path(), arguments, b"")
    }
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Real producers' output, which is not part of the project. Tests that need it are ignored by default.
pub fn samples(path: &str) -> PathBuf {
    Path::new(&std::env::var("LINEAGE_SAMPLES").expect("set LINEAGE_SAMPLES to the folder of sample data")).join(path)
}

/// The values at a path such as `assets.nodes.name`, through any lists on the way.
#[track_caller]
pub fn pluck<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let flat = |value: &'a Value| value.as_array().map_or(vec![value], |items| items.iter().collect());
    let mut values = flat(value);
    for key in path.split('.').filter(|key| !key.is_empty()) {
        values = values
            .into_iter()
            .flat_map(|value| flat(value.get(key).unwrap_or_else(|| panic!("no `{key}` in {value}"))))
            .collect();
    }
    values
}

/// The same as text.
#[track_caller]
pub fn texts(value: &Value, path: &str) -> Vec<String> {
    pluck(value, path).into_iter().map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect()
}

#[track_caller]
pub fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "expected `{wanted}` in:\n{text}");
}
