use crate::support::*;

#[test]
fn an_empty_file_is_reported_and_erases_nothing() {
    let server = Server::start();
    server.folder.write("m/b.sql", "insert into db.s.b select x from db.s.a").write("m/c.sql", "drop table db.s.c");
    server.folder.run(&["import", "sql", "m"]).ok();
    let output = server.folder.write("m/b.sql", " \n").run(&["import", "sql", "m", "--prune"]);
    assert_contains(&output.stderr, "m/b.sql is empty");
    assert_contains(&output.ok(), "1 loaded, 1 skipped");
    assert_eq!(server.edges(), ["db.s.a > db.s.b"]);
    server.folder.write("m/b.sql", "-- No longer needed.\n").run(&["import", "sql", "m"]).ok();
    assert_eq!(server.edges(), [""; 0]);
}
