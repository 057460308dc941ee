//! Why `path` finds no route, and that the fix which it gives makes one.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const BREAKS: &str = "query($from: String!, $to: String!) {
  path(from: $from, to: $to) { __typename }
  pathBreaks(from: $from, to: $to) { kind message fix command completesRoute asset { name } other { name } task { name } }
}";

fn ask(client: &Client, from: &str, to: &str) -> Value {
    client.query_with(BREAKS, json!({ "from": from, "to": to }))
}

fn kinds(answer: &Value) -> String {
    texts(answer, "pathBreaks.kind").join(" ")
}

/// Runs the lines as a user would paste them.
fn shell(server: &Server, script: &str) -> String {
    let script = format!("lineage() {{ \"$0\" \"$@\"; }}\n{script}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(lineage(server.folder.path()).get_program());
    let output = shell.current_dir(server.folder.path()).env_clear().output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

struct Case {
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
    setup: &'static str,
    ends: [&'static str; 2],
    kinds: &'static str,
    /// A part of what the command prints.
    says: &'static str,
}

const USERS: (&str, &str) = ("load/users.sql", "create table shop.raw.users (id int, email text)");
const STAGE: (&str, &str) = ("load/stage.sql", "create table shop.stage.users as select id, email from shop.raw.users");
const PEOPLE: (&str, &str) =
    ("load/people.sql", "create table shop.mart.people as select id, email from shop.stage.users");
const ENDS: [&str; 2] = ["shop.raw.users", "shop.mart.people"];
const LOAD: &str = "lineage import sql load";

const CASES: &[Case] = &[
    Case {
        name: "a variable in an input",
        files: &[USERS, ("load/it's.sql", "create table mart.people as select id from ${raw}.users")],
        setup: "lineage import sql load --catalog shop --dialect postgres --scope etl",
        ends: ENDS,
        kinds: "UNSET_VARIABLE",
        says: "--scope etl --dialect postgres --catalog shop --var raw=raw",
    },
    Case {
        name: "a variable in every name, so that neither end exists, beside another environment",
        files: &[
            ("load/dev.sql", "create table dev.stage.users as select id from dev.raw.users"),
            ("load/1.sql", "create table {{ params.db }}.stage.users as select id from {{params.db}}.raw.users"),
            ("load/2.sql", "create table {{ params.db }}.mart.people as select id from {{params.db}}.stage.users"),
        ],
        setup: LOAD,
        ends: ENDS,
        kinds: "UNSET_VARIABLE UNSET_VARIABLE",
        says: "`vars.params.db = \"shop\"`",
    },
    Case {
        name: "a value that only the next script shows",
        files: &[
            USERS,
            ("load/1.sql", "create table ${db}.stage.users as select id from shop.raw.users"),
            ("load/2.sql", "create table ${db}.mart.people as select id from ${db}.stage.users"),
        ],
        setup: LOAD,
        ends: ENDS,
        kinds: "UNSET_VARIABLE UNSET_VARIABLE",
        says: "--var db=shop",
    },
    Case {
        name: "one variable with a value for each file",
        files: &[
            USERS,
            ("load/ddl.sql", "create table shop.stage.users (id int)"),
            ("load/1.sql", "insert into ${to}.users select id from shop.raw.users"),
            ("load/2.sql", "create table ${to}.people as select id from shop.stage.users"),
        ],
        setup: LOAD,
        ends: ENDS,
        kinds: "UNSET_VARIABLE UNSET_VARIABLE",
        says: "file_vars",
    },
    Case {
        name: "a variable between two columns",
        files: &[
            USERS,
            PEOPLE,
            (
                "load/1.sql",
                "create table shop.${env}_x.users as select 1; create table shop.${s}.users as select id, email from shop.raw.users",
            ),
        ],
        setup: LOAD,
        ends: ["shop.raw.users.email", "shop.mart.people.email"],
        kinds: "UNSET_VARIABLE",
        says: "--var s=stage",
    },
    Case {
        name: "a variable between two columns whose tables are joined otherwise",
        files: &[
            USERS,
            ("load/1.sql", "create table shop.${s}.users as select id, email from shop.raw.users"),
            ("load/2.sql", "create table shop.mart.people as select s.email from shop.stage.users s, shop.raw.users"),
        ],
        setup: LOAD,
        ends: ["shop.raw.users.email", "shop.mart.people.email"],
        kinds: "UNSET_VARIABLE",
        says: "--var s=stage",
    },
    Case {
        name: "no --catalog, twice on one route",
        files: &[USERS, PEOPLE, ("etl/stage.sql", "create table stage.users as select id, email from raw.users")],
        setup: "lineage import sql load; lineage import sql etl",
        ends: ENDS,
        kinds: "PROBABLY_SAME PROBABLY_SAME",
        says: "etl --catalog shop\n",
    },
    Case {
        name: "no --catalog, so that neither end has the name that is asked for",
        files: &[
            ("etl/stage.sql", "create table stage.users as select id, email from raw.users"),
            ("etl/people.sql", "create table mart.people as select id, email from stage.users"),
        ],
        setup: "lineage import sql etl",
        ends: ENDS,
        kinds: "PROBABLY_SAME PROBABLY_SAME",
        says: "`default.mart.people` is probably `shop.mart.people`",
    },
    Case {
        name: "a table that is created and never filled, before one that is dropped",
        files: &[
            USERS,
            PEOPLE,
            ("load/ddl.sql", "create table shop.copy.u (id int, email text)"),
            ("load/s.sql", "create table shop.stage.users as select id, email from shop.copy.u"),
            ("later/drop.sql", "drop table shop.stage.users"),
        ],
        setup: "lineage import sql load; lineage import sql later",
        ends: ENDS,
        kinds: "NO_WRITER",
        says: "no table is known to fill `shop.copy.u`, which has the columns of `shop.raw.users`",
    },
    Case {
        name: "another catalog with the same columns",
        files: &[
            USERS,
            STAGE,
            ("load/p.sql", "create table shop.mart.people as select id, email from dwh.stage.users"),
        ],
        setup: LOAD,
        ends: ENDS,
        kinds: "PROBABLY_SAME",
        says: "`dwh.stage.users` is probably `shop.stage.users`; their columns agree",
    },
    Case {
        name: "the dialect's own schema",
        files: &[USERS, STAGE, ("etl/p.sql", "create table mart.people as select id, email from users")],
        setup: "lineage import sql load; lineage import sql etl --catalog shop --dialect postgres",
        ends: ["shop.stage.users", "shop.mart.people"],
        kinds: "PROBABLY_SAME",
        says: "import `sql:etl` again with --schema stage",
    },
    Case {
        name: "the wrong dialect",
        files: &[
            USERS,
            PEOPLE,
            (
                "load/s.sql",
                "select 1 from shop.raw.users;\ninsert into shop.stage.users select id from shop.raw.users // all of them (",
            ),
        ],
        setup: "lineage import sql load --dialect postgres",
        ends: ENDS,
        kinds: "SQL_NOT_UNDERSTOOD",
        says: "s.sql --dialect ",
    },
    Case {
        name: "a statement that no dialect has",
        files: &[
            USERS,
            PEOPLE,
            (
                "load/s.sql",
                "select 1 from shop.raw.users;\ninsert into shop.stage.users\nselect ) ( from shop.raw.users",
            ),
        ],
        setup: LOAD,
        ends: ENDS,
        kinds: "SQL_NOT_UNDERSTOOD",
        says: "`s.sql`, line 2 was not understood",
    },
    Case {
        name: "a copy that nobody writes, among other tables without a writer",
        files: &[
            USERS,
            ("load/p.sql", "create table shop.mart.people as select u.id, u.email, a.x from shop.a.a, shop.copy.u"),
        ],
        setup: LOAD,
        ends: ENDS,
        kinds: "NO_WRITER NO_WRITER",
        says: "nobody is known to write `shop.copy.u`, which has the columns of `shop.raw.users`",
    },
    Case {
        name: "an edge removed by hand",
        files: &[
            USERS,
            STAGE,
            PEOPLE,
            (
                "q",
                r#"mutation { edgeRemove(from: "shop.raw.users", to: "shop.stage.users", reason: "r") { revision } }"#,
            ),
        ],
        setup: "lineage import sql load; lineage query q",
        ends: ENDS,
        kinds: "EDGE_REMOVED",
        says: "was removed by hand",
    },
    Case {
        name: "a column edge removed by hand",
        files: &[
            USERS,
            STAGE,
            PEOPLE,
            (
                "q",
                r#"mutation { edgeRemove(from: "shop.raw.users.id", to: "shop.stage.users.id", reason: "r") { revision } }"#,
            ),
        ],
        setup: "lineage import sql load; lineage query q",
        ends: ["shop.raw.users.id", "shop.mart.people.id"],
        kinds: "EDGE_REMOVED",
        says: "was removed by hand",
    },
];

#[test]
fn the_command_that_path_gives_mends_the_route() {
    let mut failures = Vec::new();
    for Case { name, files, setup, ends: [from, to], kinds: expected, says } in CASES {
        let server = Server::start();
        for (file, content) in *files {
            server.folder.write(file, content);
        }
        let mut log = shell(&server, setup);
        let before = ask(&server, from, to);
        let printed = server.folder.run(&["path", from, to]).stderr;
        let command = printed.lines().find_map(|line| line.strip_prefix("run: ")).unwrap_or_default();
        log += &shell(&server, command);
        let after = ask(&server, from, to);
        let is_explained = kinds(&before) == *expected && printed.contains(says);
        let is_mended = before["path"].is_null() && !after["path"].is_null() && kinds(&after).is_empty();
        if !(is_explained && is_mended && before["pathBreaks"][0]["command"] == command) {
            failures.push(format!("{name}:\n{printed}{log}{before}\n{after}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn a_value_that_is_not_known_is_left_to_the_reader() {
    let server = Server::start();
    server.folder.write(USERS.0, USERS.1);
    server.folder.write("load/p.sql", "create table ${db}.mart.people as select id from shop.${raw}.users");
    shell(&server, "lineage import sql load --var db=shop");
    let found = &ask(&server, ENDS[0], ENDS[1])["pathBreaks"][0];
    assert_eq!(found["command"], Value::Null);
    let (_, command) = found["fix"].as_str().unwrap().split_once("Fill in each VALUE: ").unwrap();
    shell(&server, &command.replace("db=VALUE", "db=shop"));
    assert!(!ask(&server, ENDS[0], ENDS[1])["path"].is_null(), "{command}");
}

#[test]
fn a_name_that_is_all_variable_is_not_taken_for_a_table_that_nobody_knows() {
    let server = Server::start();
    server.define("load", "insert into s.b select 1 from ${table}");
    let answer = ask(&server, "db.s.mistyped", "db.s.b");
    assert_eq!(kinds(&answer), "UNSET_VARIABLE");
    assert_eq!(answer["pathBreaks"][0]["completesRoute"], false);
    assert_contains(&texts(&answer, "pathBreaks.fix")[0], "--var table=VALUE");
}

#[test]
fn a_table_that_is_left_out_is_explained_by_its_writer_before_its_readers() {
    let server = Server::start();
    server.define("a reader", "select 1 from ${s}.b");
    server.define("the writer", "insert into ${s}.b select 1");
    assert_eq!(texts(&ask(&server, "db.s.a", "db.s.b"), "pathBreaks.task.name"), ["the writer"]);
}

#[test]
fn a_file_that_was_skipped_whole_is_named() {
    let server = Server::start();
    for (file, content) in [USERS, PEOPLE, ("load/stage/users.sql", "insert into shop.stage.users ) (")] {
        server.folder.write(file, content);
    }
    shell(&server, LOAD);
    let answer = ask(&server, ENDS[0], ENDS[1]);
    assert_eq!(kinds(&answer), "SQL_NOT_UNDERSTOOD NO_WRITER");
    assert_contains(&texts(&answer, "pathBreaks.message")[0], "stage/users.sql:1");
}

#[test]
fn a_star_over_unknown_columns_parts_two_columns_until_they_are_imported() {
    let server = Server::start();
    server.define("count", "create table s.n as select max(email) as m from s.a");
    server.define("b", "create table s.b as select * from s.a");
    server.define("c", "create table s.c as select email from s.b");
    let answer = ask(&server, "db.s.a.email", "db.s.c.email");
    assert_eq!(kinds(&answer), "NO_COLUMN_LINEAGE");
    assert_contains(&texts(&answer, "pathBreaks.fix")[0], "lineage import columns");
    server.folder.write("c.csv", "table_catalog,table_schema,table_name,column_name\ndb,s,a,id\ndb,s,a,email\n");
    server.folder.run(&["import", "columns", "c.csv"]).ok();
    assert!(!ask(&server, "db.s.a.email", "db.s.c.email")["path"].is_null());
    assert_eq!(kinds(&ask(&server, "db.s.a.id", "db.s.c.email")), "");
    assert_eq!(kinds(&ask(&server, "db.s.c.email", "db.s.a.email")), "REVERSED");
}

#[test]
fn tables_of_one_name_are_not_one_if_their_columns_differ_or_one_is_made_from_the_other() {
    let server = Server::start();
    server.define("ddl", "create table s.t (a int, b int); create table hive.s.t (x int, y int)");
    server.define("end", "create table s.end as select x from hive.s.t");
    assert_eq!(kinds(&ask(&server, "db.s.t", "db.s.end")), "NO_WRITER");
    server.define("silver", "create table silver.s.u as select a, b from bronze.s.o");
    server.define("gold", "create table gold.s.o as select a, b from silver.s.u");
    server.define("other", "create table s.other as select a from bronze.s.o");
    assert_eq!(kinds(&ask(&server, "gold.s.o", "db.s.other")), "NO_WRITER");
    assert_eq!(server.query("{ coverage(kinds: [PROBABLY_SAME]) { totalCount } }")["coverage"]["totalCount"], 0);
}

#[test]
fn a_name_that_many_tenants_share_is_matched_with_the_one_that_was_asked_about() {
    let server = Server::start();
    let assets: Vec<_> = (0..100).map(|tenant| json!({ "name": format!("t{tenant}.s.orders") })).collect();
    server.import(json!({ "assets": assets }));
    server.link(&[("default.s.orders", "bi.s.report")]);
    assert_eq!(texts(&ask(&server, "t7.s.orders", "bi.s.report"), "pathBreaks.other.name"), ["t7.s.orders"]);
}

#[test]
fn a_break_tells_nothing_of_what_is_hidden() {
    let grant = "[[grant]]\ngroups = ['all']\nread = ['*']\ndeny = ['shop.stage.*', 'shop.*.*.pay']\ncode = true";
    let answers = [false, true].map(|has_secrets| {
        let server = Server::configured(grant);
        let pay = if has_secrets { ", pay int" } else { "" };
        server.folder.write("load/ddl.sql", format!("create table shop.raw.users (id int{pay})"));
        server.folder.write("load/copy.sql", format!("create table shop.copy.u (id int{pay})"));
        server.folder.write("load/1.sql", "create table shop.mart.a as select id from shop.${s}.people");
        server
            .folder
            .write("load/2.sql", "create table shop.mart.b as select 1 from default.stage.people, shop.copy.u");
        server.folder.write("load/3.sql", "create table shop.mart.c as select id from shop.${s}.users");
        if has_secrets {
            server.folder.write("load/s.sql", "create table shop.stage.people as select id from shop.raw.users");
            server.folder.write("load/bad.sql", "insert into shop.stage.people ) (");
        }
        shell(&server, LOAD);
        assert_eq!(ask(&server, ENDS[0], "shop.mart.a")["pathBreaks"][0]["completesRoute"], has_secrets);
        let viewer = server.member_of(&["all"]);
        let ends = ["shop.mart.a", "shop.mart.b", "shop.mart.c", "shop.stage.people", "shop.raw.users.pay"];
        let from = |to: &str| if to.ends_with("pay") { "shop.copy.u.id" } else { ENDS[0] };
        json!([
            ends.map(|to| ask(&viewer, from(to), to)),
            viewer.query("{ coverage { nodes { message fix command reconnects } } }")
        ])
    });
    assert_eq!(answers[0], answers[1]);
    // It may name the variable, but not the folder of somebody else's import.
    assert_contains(&answers[0].to_string(), "--var s=raw");
    assert!(!answers[0].to_string().contains("/load"));
}

#[test]
fn a_column_walk_says_how_many_indirect_sources_it_leaves_out() {
    let server = Server::configured("[[grant]]\ngroups = ['staff']\nread = ['db.*']\ndeny = ['db.s.a.pay']");
    server.define("b", "create table s.b as select x, case when sex = 1 then 1 end as f from s.a where pay > x");
    server.define("c", "create table s.c as select x from s.b where f = 1");
    let omitted = |client: &Client, arguments: &str| {
        let selection = format!(r#"column(name: "x") {{ upstream({arguments}) {{ omittedIndirect }} }}"#);
        client.asset("db.s.c", &selection)["column"]["upstream"]["omittedIndirect"].take()
    };
    assert_eq!(omitted(&server, "indirect: false"), 3);
    assert_eq!(omitted(&server, "depth: 1"), 1);
    assert_eq!(omitted(&server, "indirect: true"), 0);
    assert_eq!(omitted(&server.member_of(&["staff"]), "indirect: false"), 2);
    assert_contains(&server.folder.run(&["upstream", "db.s.c.x"]).stderr, "--indirect would add 3 more columns");
}
