//! A real PostgreSQL in a scratch folder, on loopback. The benchmark uses it too.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use postgres::{Client, NoTls};

/// PostgreSQL will not run as root.
const NOBODY: u32 = 65_534;

pub struct Cluster {
    folder: tempfile::TempDir,
    programs: PathBuf,
    port: u16,
}

/// On the path, or where Debian puts them.
fn find_programs() -> Result<PathBuf> {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(versions.map(|version| version.path().join("bin")))
        .find(|folder| folder.join("initdb").exists())
        .context("install PostgreSQL, or put its initdb on the path")
}

impl Cluster {
    /// `files` go into its data folder, where `postgresql.auto.conf` holds settings.
    pub fn start(files: &[(&str, &[u8])]) -> Result<Self> {
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let cluster = Self { folder: tempfile::tempdir()?, programs: find_programs()?, port };
        let owner = (cluster.folder.path().metadata()?.uid() == 0).then_some(NOBODY);
        std::os::unix::fs::chown(&cluster.folder, owner, owner)?;
        cluster.run("initdb", &["--username=lineage", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"])?;
        for (name, content) in files {
            let path = cluster.folder.path().join("data").join(name);
            std::fs::write(&path, content)?;
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
            std::os::unix::fs::chown(&path, owner, owner)?;
        }
        cluster.resume().map(|()| cluster)
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        if self.folder.path().metadata()?.uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.current_dir(&self.folder).args(["-D", "data"]).args(arguments).output()?;
        ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// As a crash would: it recovers from its log when it starts again.
    pub fn crash(&self) -> Result<()> {
        self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"])
    }

    /// Keeps its files as they are now, as a standby that then falls behind would.
    pub fn copy_to_standby(&self) -> Result<()> {
        self.crash()?;
        let copied = Command::new("cp").current_dir(&self.folder).args(["-a", "data", "standby"]).status()?;
        ensure!(copied.success(), "its files were not copied");
        self.resume()
    }

    /// Goes on, at the same address, without what was committed since `copy_to_standby`.
    pub fn fail_over(&self) -> Result<()> {
        self.crash()?;
        std::fs::remove_dir_all(self.folder.path().join("data"))?;
        std::fs::rename(self.folder.path().join("standby"), self.folder.path().join("data"))?;
        self.resume()
    }

    pub fn resume(&self) -> Result<()> {
        let options = format!("-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=", self.port);
        self.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &options])
    }

    pub fn url(&self) -> String {
        format!("postgres://lineage@127.0.0.1:{}/postgres", self.port)
    }

    pub fn connect(&self) -> Result<Client> {
        Ok(Client::connect(&self.url(), NoTls)?)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash().ok();
    }
}
