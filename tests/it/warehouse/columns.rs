use super::import;
use crate::support::*;

const HEADER: &str = "TABLE_CATALOG;TABLE_SCHEMA;TABLE_NAME;COLUMN_NAME;ORDINAL_POSITION;DATA_TYPE\n";

#[test]
fn an_export_gives_whole_lists_in_their_order() {
    let server = Server::start();
    let rows = "db;s;t;null;10;int\ndb;s;t;a;9;text\ndef;crm;u;id;0;int\ndb;information_schema;x;y;1;int\n";
    assert_contains(&import(&server, "columns", &format!("Export\n\n{HEADER}{rows}"), &[]).ok(), "3 loaded, 1 skipped");
    assert_eq!(server.assets(), ["db.s.t", "mysql.crm.u"]);
    assert_eq!(server.columns("db.s.t"), ["a", "null"]);
    import(&server, "columns", &format!("{HEADER}db;s;t;a;1;text\n"), &[]).ok();
    assert_eq!(server.columns("db.s.t"), ["a"]);
}

#[test]
fn a_file_that_is_cut_short_removes_no_column() {
    let server = Server::start();
    let whole = format!("{HEADER}db;s;t;a;1;text\ndb;s;t;b;2;text\n");
    import(&server, "columns", &whole, &[]).ok();
    let cut = import(&server, "columns", &whole[..whole.len() - 11], &[]);
    assert_eq!(cut.status, 3);
    assert_contains(&cut.stderr, "input:3");
    assert_eq!(server.columns("db.s.t"), ["a", "b"]);
}

#[test]
fn rows_that_spell_a_table_differently_give_one_list() {
    let server = Server::start();
    let rows = "db;s;t;a;1;int\nDB;S;T;b;2;int\ndb;[s];\"\"\"t\"\"\";c;3;int\ndb;s;`t`;d;4;int\nDB;S;T;A;1;int\n";
    assert_contains(&import(&server, "columns", &format!("{HEADER}{rows}"), &[]).ok(), "5 loaded, 0 skipped, 0 warn");
    assert_eq!(server.assets(), ["db.s.t"]);
    assert_eq!(server.columns("db.s.t"), ["a", "b", "c", "d"]);
}

#[test]
fn two_tables_that_differ_only_in_case_keep_their_lists() {
    let server = Server::configured("[[catalog]]\nname = \"db\"\ncase_sensitive = true\n");
    let output = import(&server, "columns", &format!("{HEADER}db;s;t;a;1;int\ndb;s;T;b;1;int\n"), &[]);
    assert_contains(&output.stderr, "`db.s.T` and `db.s.t` differ only in case");
    assert_eq!([server.columns("db.s.t"), server.columns("db.s.T")], [["a"], ["b"]]);
}

#[test]
fn a_part_that_cannot_be_read_removes_no_column() {
    let server = Server::start();
    server.folder.write("parts/1.csv", format!("{HEADER}db;s;t;a;1;int\n"));
    for (second, status) in [(format!("{HEADER}db;s;t;b;2;int\n"), 0), (String::new(), 3)] {
        assert_eq!(server.folder.write("parts/2.csv", second).run(&["import", "columns", "parts"]).status, status);
        assert_eq!(server.columns("db.s.t"), ["a", "b"]);
    }
}
