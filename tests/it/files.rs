//! Odd files in a folder, and files in other encodings.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::support::*;

const PRUNE: [&str; 4] = ["import", "sql", "m", "--prune"];
/// 订单 in GBK.
const ORDERS: &[u8] = b"\xb6\xa9\xb5\xa5";

fn script(table: &str) -> String {
    format!("insert into db.s.{table} select x from db.s.raw;\n")
}

fn make_pipe(path: &Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

#[test]
fn what_is_hidden_or_not_wanted_is_ignored_whatever_is_wrong_with_it() {
    let folder = Folder::new();
    let at = |name: &str| folder.path().join("m").join(name);
    folder.write("m/a.sql", script("a"));
    for (link, target) in [(".#a.sql", "ann@host.1"), ("notes.txt", "gone"), ("again", "."), ("itself", "itself")] {
        symlink(target, at(link)).unwrap();
    }
    make_pipe(&at("pipe"));
    assert_contains(&folder.run(&PRUNE).ok(), "1 loaded, 0 skipped");
}

#[test]
fn a_wanted_file_that_cannot_be_read_costs_only_itself() {
    type Make = fn(&Path);
    let cases: [(&str, Make); 7] = [
        ("the link leads nowhere", |path| symlink("gone.sql", path).unwrap()),
        ("the link leads nowhere", |path| symlink("b.sql", path).unwrap()),
        ("it is not an ordinary file", make_pipe),
        ("line 1: it holds NUL bytes", |path| fs::write(path, [0; 4096]).unwrap()),
        ("line 2: it holds NUL bytes", |path| fs::write(path, script("other") + "\0\0\0\0").unwrap()),
        ("line 1: its encoding is not known", |path| fs::write(path, [b"drop table ", ORDERS].concat()).unwrap()),
        ("unexpected end of file", |path| fs::write(path, b"\x1f\x8b\x08").unwrap()),
    ];
    let server = Server::start();
    server.folder.write("m/a.sql", script("a")).write("m/b.sql", script("b")).run(&PRUNE).ok();
    let path = server.folder.path().join("m/b.sql");
    for (why, damage) in cases {
        fs::remove_file(&path).unwrap();
        damage(&path);
        let output = server.folder.run(&PRUNE);
        assert_eq!(output.status, 3, "{output:#?}");
        assert_contains(&output.stderr, &format!("m/b.sql: {why}"));
        assert_contains(&output.stdout, "1 loaded, 1 skipped");
        assert_eq!(server.edges(), ["db.s.raw > db.s.a", "db.s.raw > db.s.b"], "{why}");
    }
}

#[test]
fn a_file_whose_name_is_not_utf8_makes_no_task() {
    let folder = Folder::new();
    folder.write("m/a.sql", script("a"));
    fs::write(folder.path().join(std::ffi::OsStr::from_bytes(b"m/caf\xe9.sql")), script("b")).unwrap();
    let output = folder.run(&PRUNE);
    assert_contains(&output.stderr, "its name is not UTF-8");
    assert_contains(&output.stdout, "1 loaded, 1 skipped");
}

#[test]
fn a_folder_that_cannot_be_read_stops_the_pruning() {
    let server = Server::start();
    server.folder.write("m/a.sql", script("a")).write("m/sub/b.sql", script("b")).run(&PRUNE).ok();
    let sub = server.folder.path().join("m/sub");
    fs::set_permissions(&sub, Permissions::from_mode(0o000)).unwrap();
    // The superuser reads everything, until it gives up that right.
    let is_superuser = fs::read_dir(&sub).is_ok();
    let launcher: &[&str] =
        if is_superuser { &["setpriv", "--bounding-set=-dac_override,-dac_read_search"] } else { &[] };
    let output = launched(launcher, server.folder.path()).args(PRUNE).output().unwrap();
    fs::set_permissions(&sub, Permissions::from_mode(0o700)).unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:#?}");
    assert_contains(&String::from_utf8_lossy(&output.stderr), "m/sub: it cannot be looked into");
    assert_eq!(server.edges(), ["db.s.raw > db.s.a", "db.s.raw > db.s.b"]);
}

#[test]
fn an_unknown_encoding_costs_a_script_only_if_its_lineage_depends_on_it() {
    let cases = [
        ("-- @\ninsert into db.s.t select x from db.s.raw", true),
        ("insert into db.s.t select concat(x, '@') as x from db.s.raw /* @ */ where y = '@'", true),
        ("insert into db.s.@ select x from db.s.raw", false),
        ("insert into db.s.t select \"@\" from db.s.raw", false),
        ("insert into db.s.t select x from db.s.raw where @ = 1", false),
        ("copy db.s.t from 's3://lake/@'", false),
    ];
    let folder = Folder::new();
    for (sql, is_read) in cases {
        folder.write("a.sql", sql.split('@').map(str::as_bytes).collect::<Vec<_>>().join(ORDERS));
        let output = folder.run(&["sql", "a.sql", "--dialect", "redshift"]);
        assert_eq!(output.status, if is_read { 0 } else { 2 }, "{sql}: {output:#?}");
        assert_eq!(output.stderr.contains("a.sql: line 1: its encoding is not known"), !is_read, "{sql}");
        let named = folder.run(&["sql", "a.sql", "--dialect", "redshift", "--encoding", "gbk"]).ok();
        folder.write("a.sql", sql.replace('@', "订单"));
        assert_eq!(named, folder.run(&["sql", "a.sql", "--dialect", "redshift"]).ok());
    }
}

#[test]
fn an_import_and_a_check_read_the_encoding_that_is_named() {
    let server = Server::start();
    let folder = server.folder.write("m/a.sql", [b"insert into db.s.", ORDERS, b" select x from db.s.raw"].concat());
    folder.run(&["import", "sql", "m", "--encoding", "gbk"]).ok();
    assert_eq!(server.edges(), ["db.s.raw > db.s.订单"]);
    assert_contains(&folder.run(&["check", "m"]).stderr, "its encoding is not known");
    assert_ne!(folder.run(&["check", "m", "--encoding", "gbk"]).status, 2);
}

#[test]
fn the_configuration_may_have_an_unknown_encoding_only_in_comments() {
    let folder = Folder::new();
    folder.write("m/a.sql", script("a")).write("lineage.toml", [b"# ", ORDERS].concat()).run(&PRUNE).ok();
    let refused = folder.write("lineage.toml", [b"\nignore = ['*.*.", ORDERS, b"']"].concat()).run(&PRUNE);
    assert_contains(&refused.stderr, "lineage.toml is not valid: line 2: its encoding is not known");
}
