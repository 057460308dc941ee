//! The git repository around a folder, by which another checkout of it is known.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use url::Url;

use super::Repository;

/// None if git is missing, or has no answer.
fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    // A hook sets these for its own repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    let output = command.arg("-C").arg(folder).args(arguments).stdin(Stdio::null()).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    (output.status.success() && !answer.is_empty()).then_some(answer)
}

/// The root of the checkout around an absolute path.
pub fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// Without a path in it. A clone of a folder on this machine is that folder's repository.
pub fn repository_at(root: &Path) -> Repository {
    const MAX_CLONES_OF_CLONES: usize = 4;
    let mut repository = Repository::default();
    let mut folder = root.to_owned();
    for _ in 0..MAX_CLONES_OF_CLONES {
        repository.first_commit = repository.first_commit.or_else(|| first_commit(&folder));
        let Some(remote) = remote(&folder) else { break };
        match local_folder(&folder, &remote) {
            Some(original) => folder = original,
            None => return Repository { remote: Some(normal_remote(&remote)), ..repository },
        }
    }
    repository
}

fn first_commit(folder: &Path) -> Option<String> {
    git(folder, &["rev-parse", "--is-shallow-repository"]).filter(|answer| answer == "false")?;
    git(folder, &["rev-list", "--max-parents=0", "--first-parent", "HEAD"])
}

fn remote(folder: &Path) -> Option<String> {
    let names = git(folder, &["remote"])?;
    let names: Vec<_> = names.lines().collect();
    let name = names.iter().find(|name| **name == "origin").or(names.first())?;
    git(folder, &["config", "--get", &format!("remote.{name}.url")])
}

fn local_folder(clone: &Path, remote: &str) -> Option<PathBuf> {
    Some(clone.join(remote.strip_prefix("file://").unwrap_or(remote))).filter(|folder| folder.is_dir())
}

/// The host and the path, which are the same over SSH and HTTPS, and hold no login.
fn normal_remote(remote: &str) -> String {
    let as_url =
        if remote.contains("://") { remote.to_owned() } else { format!("ssh://{}", remote.replacen(':', "/", 1)) };
    let address = match Url::parse(&as_url) {
        Ok(url) => format!("{}{}", url.host_str().unwrap_or_default(), url.path()),
        Err(_) => remote.rsplit('@').next().unwrap_or_default().to_owned(),
    };
    let address = address.to_lowercase().replace("ssh.dev.azure.com/v3/", "dev.azure.com/").replace("/_git/", "/");
    address.trim_end_matches('/').trim_end_matches(".git").to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remote_is_the_same_however_it_is_reached() {
        for (remote, normal) in [
            ("https://example.com/Acme/dwh.git", "example.com/acme/dwh"),
            ("https://ci-token:secret@example.com/acme/dwh/", "example.com/acme/dwh"),
            ("git@example.com:acme/dwh.git", "example.com/acme/dwh"),
            ("ssh://git@example.com:2222/acme/dwh.git", "example.com/acme/dwh"),
            ("git@ssh.dev.azure.com:v3/acme/data/dwh", "dev.azure.com/acme/data/dwh"),
            ("https://acme@dev.azure.com/acme/data/_git/dwh", "dev.azure.com/acme/data/dwh"),
        ] {
            assert_eq!(super::normal_remote(remote), normal);
        }
    }
}
