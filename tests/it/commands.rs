//! The command line, with a server and without.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

fn project() -> Folder {
    let folder = Folder::new();
    folder.write("sql/b_tables.sql", "create table raw.orders (id int, price int, quantity int);");
    folder.write(
        "sql/mart/a_revenue.sql",
        "create table mart.revenue as\nselect sum(total) as revenue from ${stage}.lines;",
    );
    folder.write("sql/lines.sql", "create view staging.lines as select *, price * quantity as total from raw.orders;");
    folder.write("sql/notes.txt", "not SQL");
    folder
}

const IMPORT: [&str; 9] =
    ["import", "sql", "sql", "--dialect", "postgres", "--catalog", "shop", "--var", "stage=staging"];

#[test]
fn imports_and_walks_without_a_server() {
    let folder = project();
    assert_contains(&folder.run(&["upstream", "a.b.c"]).stderr, "there is no data in");
    folder.run(&IMPORT).ok();
    assert_eq!(
        folder.run(&["upstream", "shop.mart.revenue"]).ok(),
        "shop.mart.revenue\n└─ shop.staging.lines [view]  via mart/a_revenue.sql\n   └─ shop.raw.orders  via lines.sql\n"
    );
    let columns = "shop.mart.revenue.revenue\n└─ shop.staging.lines.total  sum(total)\n   ├─ shop.raw.orders.price [int]  price * quantity\n   └─ shop.raw.orders.quantity [int]  price * quantity\n";
    assert_eq!(folder.run(&["upstream", "shop.mart.revenue.revenue"]).ok().to_lowercase(), columns);

    let cut = folder.run(&["downstream", "shop.raw.orders", "--depth", "1"]);
    assert_contains(&cut.stderr, "more beyond this depth");
    assert_eq!(
        texts(&folder.run(&["path", "shop.raw.orders", "shop.mart.revenue", "--format", "json"]).json(), "edges.to"),
        ["shop.staging.lines", "shop.mart.revenue"]
    );
    assert_contains(&folder.run(&["path", "shop.mart.revenue", "shop.raw.orders"]).stderr, "the other way round");
    assert_eq!(texts(&folder.run(&["search", "revenu", "--format", "json"]).json(), "name")[0], "shop.mart.revenue");
    for (name, near) in [
        ("shop.mart.revenu", "`shop.mart.revenue`"),
        ("orders", "`shop.raw.orders`"),
        ("shop.raw.orders.prize", "`shop.raw.orders.price`"),
    ] {
        let unknown = folder.run(&["upstream", name]);
        assert_eq!(unknown.status, 2);
        assert_contains(&unknown.stderr, &format!("did you mean {near}"));
    }
}

#[test]
fn importing_again_is_harmless_and_prune_removes_what_is_gone() {
    let server = Server::start_in(project(), &[]);
    let folder = &server.folder;
    let prune = [&IMPORT[..], &["--prune"]].concat();
    folder.run(&IMPORT).ok();
    folder
        .write("other.sql", "insert into shop.other.t select id from shop.raw.orders")
        .run(&["import", "sql", "other.sql", "--scope", "other"])
        .ok();
    let before = server.revision();
    let edges = server.edges();
    folder.run(&prune).ok();
    assert_eq!(server.changes_after(&before), [""; 0]);

    std::fs::remove_file(folder.path().join("sql/mart/a_revenue.sql")).unwrap();
    let broken = folder.write("sql/lines.sql", "\n\ncreate view staging.lines as select from where (").run(&prune);
    assert_eq!(broken.status, 3);
    assert_contains(&broken.stderr, "lines.sql:3");
    assert_eq!(server.edges(), edges[..2], "a malformed file keeps its task, and pruning goes on around it");

    std::fs::remove_file(folder.path().join("sql/lines.sql")).unwrap();
    folder.run(&prune).ok();
    assert_eq!(server.assets(), ["shop.other.t", "shop.raw.orders"]);
}

#[test]
fn events_read_the_same_however_they_were_saved() {
    let events =
        [plain_event("COMPLETE", "j/1", 1, &["größe"], &["x"]), plain_event("COMPLETE", "k/1", 1, &["x"], &["y"])];
    let lines = format!("{}\n{}\n", events[0], events[1]);
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let saved = [
        lines.clone().into_bytes(),
        format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("{:#}", json!(events)).into_bytes(),
        format!("{:#}\n{:#}", events[0], events[1]).into_bytes(),
        utf16(&format!("\u{feff}{lines}")),
        lines.chars().map(|c| c as u8).collect(),
    ];
    for bytes in saved {
        let folder = Folder::new();
        run(folder.path(), &["import", "openlineage", "-"], &bytes).ok();
        assert_eq!(
            texts(&folder.run(&["upstream", "db.s.y", "--format", "json"]).json(), "assets.name"),
            ["db.s.x", "db.s.größe"]
        );
    }
}

#[test]
fn a_bad_line_is_named_and_costs_no_other() {
    let folder = Folder::new();
    let good = |job| plain_event("COMPLETE", job, 1, &["a"], &[job]).to_string();
    folder.write(
        "events.jsonl",
        [&good("x"), &good("cut")[..60], "{\"eventTime\": \"soon\"}", "plain text", &good("y")].join("\n"),
    );
    let import = folder.run(&["import", "openlineage", "events.jsonl"]);
    assert_eq!(import.status, 3);
    for place in
        ["events.jsonl:2: this is not JSON", "events.jsonl:3: eventTime", "events.jsonl:4: this is not JSON"].iter()
    {
        assert_contains(&import.stderr, place);
    }
    assert_eq!(
        texts(&folder.run(&["downstream", "db.s.a", "--format", "json"]).json(), "assets.name"),
        ["db.s.x", "db.s.y"]
    );
    assert_eq!(folder.run(&["import", "openlineage", "missing.jsonl"]).status, 2);
}

#[test]
fn names_stay_text_in_every_format() {
    let server = Server::start();
    server.link(&[("d.s.root", "=cmd.s.\"a \"\"]--> <b>|\u{1b}[2J\""), ("d.s.root", "d.s.root")]);
    let print = |format| server.folder.run(&["downstream", "d.s.root", "--format", format]).ok();
    assert!(!print("table").contains('\u{1b}'));
    assert_contains(&print("table"), "d.s.root (cycle)");
    assert_contains(&print("csv"), "d.s.root,\"'=cmd.s.");
    assert_contains(&print("markdown"), "\\]--> &lt;b>\\|");
    assert_contains(&print("mermaid"), "n1[\"=cmd.s.#34;a #34;#34;#93;--#62; #60;b#62;#124;");
    assert_contains(&print("dot"), "n1 [label=\"=cmd.s.\\\"a \\\"\\\"]-->");
    assert_contains(&server.folder.run(&["search", "root", "--format", "dot"]).stderr, "cannot print dot");
}

#[test]
fn query_runs_any_document_and_its_status_tells() {
    let server = Server::start();
    let query =
        |document: &str, more: &[&str]| run(server.folder.path(), &[&["query"], more].concat(), document.as_bytes());
    let written = query(
        "mutation($name: String!) { assetUpsert(input: { name: $name }) { asset { name } } }",
        &["--variables", r#"{"name": "d.s.a"}"#],
    );
    assert_eq!(written.json()["data"]["assetUpsert"]["asset"]["name"], "d.s.a");
    assert_eq!(query("{ nothing }", &[]).status, 2);
    assert_eq!(query(r#"mutation { assetDelete(name: "d.s.b") { userErrors { message } } }"#, &[]).status, 2);
    assert_contains(&query("{ revision }", &["--token", "wrong"]).stderr, "not a signed JWT");

    let elsewhere = run(
        Folder::new().path(),
        &["query", "--url", &server.url, "--token", server.token.as_ref().unwrap()],
        b"{ revision }",
    );
    assert_eq!(elsewhere.json()["data"]["revision"], "1");
    assert_contains(&server.folder.run(&["completions", "bash"]).ok(), "downstream");
}

#[test]
fn watch_goes_on_across_a_restart() {
    let mut server = Server::start();
    server.write(r#"assetUpsert(input: { name: "d.s.first" })"#);
    let mut watch = lineage(server.folder.path())
        .args(["watch", "--after", "0", "--format", "json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut names = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .map(|line| texts(&line.unwrap().parse().unwrap(), "assetName").remove(0));
    let first = names.next();
    server.restart();
    server.write(r#"assetUpsert(input: { name: "d.s.second" })"#);
    let second = names.next();
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_eq!([first.unwrap(), second.unwrap()], ["d.s.first", "d.s.second"]);
}

#[test]
fn sql_shows_a_script_and_stores_nothing() {
    let folder = Folder::new();
    folder.write("q.sql", "insert into mart.t select price * quantity as total from orders where paid");
    assert_eq!(
        folder.run(&["sql", "q.sql"]).ok(),
        "mart.t ← orders\n  total  ← orders.price, orders.quantity  = price * quantity\n  (rows) ← orders.paid (filter)\n"
    );
    assert_eq!(run(folder.path(), &["sql"], b"insert into (((").status, 2);
    assert_eq!(run(folder.path(), &["sql"], b"insert into t select ) from;\nselect a from t").status, 3);
    assert!(!folder.path().join("lineage-data").exists());
}

#[test]
fn a_bad_configuration_names_its_line() {
    let cases = [
        ("\n[[grant]]\ngroups = [\"a\"]\nraed = []", "line 4"),
        ("[[grant]]\ngroups = [\"a\"]\ndeny = [\"shop.hr\"]", "a final `*`"),
        ("[[grant]]\nread = [\"*\"]", "is for nobody"),
        ("[keep]\nflows = \"a month\"", "line 2"),
        ("[auth]\njwks_file = \"keys.json\"", "needs `issuer` and `audience`"),
        ("[auth]\nsecret_env = \"NOT_SET_ANYWHERE\"", "NOT_SET_ANYWHERE, which is not set"),
    ];
    for (config, message) in cases {
        let refusal = Folder::new().write("lineage.toml", config).run(&["serve", "--listen", "127.0.0.1:0"]);
        assert_eq!(refusal.status, 2);
        assert_contains(&refusal.stderr, message);
    }
}

#[test]
fn the_example_configuration_is_valid_with_every_line_in_use() {
    let example = std::fs::read_to_string(repository("deploy/lineage.toml")).unwrap();
    let in_use = example
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
        .collect::<Vec<_>>()
        .join("\n");
    assert_eq!(
        Server::configured(&in_use).member_of(&["platform"]).query("{ viewer { admin } }")["viewer"]["admin"],
        true
    );
}

#[test]
fn sql_batch_answers_each_line_in_order_and_goes_on_after_a_bad_one() {
    let cases = b"{\n\n{\"id\": 2, \"sql\": \"SELECT a FROM t\"}\r\n";
    let printed = run(Folder::embedded().path(), &["sql", "--batch"], cases).ok();
    let results: Vec<serde_json::Value> = printed.lines().map(|line| line.parse().unwrap()).collect();
    let outcomes: Vec<_> = results.iter().map(|it| json!([it["id"], it["error"].is_string(), it["inputs"]])).collect();
    assert_eq!(outcomes, [json!([null, true, []]), json!([2, false, ["t"]])]);
}
