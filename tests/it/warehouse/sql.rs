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

#[test]
fn warnings_are_grouped_by_cause() {
    let folder = Folder::new();
    for file in 0..60 {
        folder.write(&format!("m/{file:02}.sql"), format!("create table db.s.t{file} as select * from db.s.raw"));
    }
    folder.write("m/odd.sql", "insert into db.${env}.t select x from db.s.raw");
    let output = folder.run(&["import", "sql", "m", "--format", "json"]);
    assert_eq!(output.stderr.lines().filter(|line| line.starts_with("warning: ")).count(), 2, "{output:#?}");
    assert_contains(&output.stderr, "are not known (60 times)\n  for example: 00.sql:1: ");
    assert_contains(&output.stderr, "\n  fix: give its value: --var NAME=VALUE");
    let summary = output.json();
    assert_eq!(texts(&summary, "warningGroups.count"), ["60", "1"]);
    assert_contains(&texts(&summary, "warningGroups.fix")[0], "lineage import columns");
    assert_eq!(texts(&summary, "warnings").len(), 61);
}
