//! `serve --demo`

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::*;

const IMPORT: [&str; 7] = ["import", "sql", "models/", "--dialect", "postgres", "--catalog", "shop"];
const UPSTREAM: [&str; 2] = ["upstream", "shop.mart.revenue.total"];

fn folder_with_models() -> Folder {
    let folder = Folder::embedded();
    folder.write("models/revenue.sql", "create table mart.revenue as select sum(amount) as total from raw.sales");
    folder
}

/// Pastes what a demo prints into a shell that has no `lineage` on its PATH.
fn assert_tour_works(folder: &Folder, arguments: &[&str]) {
    let mut command = lineage(folder.path());
    command.args(["serve", "--demo", "--listen", "127.0.0.1:0"]).args(arguments);
    let mut demo = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let greeting = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let greeting = greeting.take_while(|line| !line.starts_with("The demo keeps nothing"));
    let lines: Vec<_> = greeting.filter(|line| line.starts_with("  lineage")).collect();
    let run = |line: &String| {
        let script = format!("{}\n{line}", lines[0]);
        Command::new("sh").args(["-c", &script]).current_dir(folder.path()).env_clear().output().unwrap()
    };
    let outputs: Vec<_> = lines.iter().skip(1).map(|line| (line, run(line))).collect();
    Command::new("sh").args(["-c", &format!("kill {}", demo.id())]).status().unwrap();
    demo.wait().unwrap();
    assert!(outputs.len() >= 5);
    for (line, output) in outputs {
        let has_answer = matches!(output.status.code(), Some(0 | 1)) && output.stdout.lines().count() > 2;
        assert!(has_answer, "{line}:\n{output:#?}");
    }
}

#[test]
fn every_suggested_command_finds_something() {
    assert_tour_works(&Folder::embedded(), &["--data", "another folder"]);
    let folder = folder_with_models();
    folder.run(&IMPORT).ok();
    assert_tour_works(&folder, &[]);
    assert_tour_works(&Server::start_in(folder, &[]).folder, &[]);
}

#[test]
fn the_readmes_commands_use_the_data_folder_while_the_demo_runs() {
    let demo = Server::start_in(folder_with_models(), &["--demo"]);
    let folder = &demo.folder;
    let revision = demo.revision();
    assert_contains(&folder.run(&["search", "churn"]).ok(), "ml.prod.churn");
    assert_contains(&folder.run(&["backup", "none.backup"]).stderr, "there is no data in");

    folder.run(&IMPORT).ok();
    let own = folder.run(&UPSTREAM);
    assert_contains(&own.stderr, "add --demo for the demo");
    assert_contains(&own.ok(), "shop.raw.sales.amount");
    assert_contains(&folder.run(&["search", "churn", "--demo"]).ok(), "ml.prod.churn");
    assert_eq!(demo.revision(), revision);

    folder.run(&["backup", "own.backup"]).ok();
    folder.run(&["restore", "own.backup", "--data", "restored"]).ok();
    assert_contains(&folder.run(&[&UPSTREAM[..], &["--data", "restored"]].concat()).ok(), "shop.raw.sales.amount");
}

#[test]
fn a_write_reaches_the_demo_only_with_its_flag() {
    let demo = Server::start_in(folder_with_models(), &["--demo"]);
    let folder = &demo.folder;
    folder.write("read.graphql", "{ revision }");
    folder.write("write.graphql", r#"mutation { assetUpsert(input: {name: "a.b.c"}) { revision } }"#);
    let webhook = ["webhook", "set", "mine", "https://hooks.example.com/", "--admin"];
    let writes: [&[&str]; 4] = [&IMPORT, &["backup", "b"], &["query", "write.graphql"], &webhook];
    let revision = demo.revision();
    for write in writes {
        let refused = folder.run(&[write, &["--url", &demo.url]].concat());
        assert_eq!(refused.status, 2, "{write:?}");
        assert_contains(&refused.stderr, "that server is a demo");
    }
    assert_contains(&folder.run(&["query", "read.graphql"]).ok(), &format!("\"{revision}\""));
    folder.run(&["query", "write.graphql"]).ok();
    assert_contains(&folder.run(&["search", "a.b.c"]).ok(), "a.b.c");
    assert_eq!(demo.revision(), revision);

    folder.run(&[&IMPORT[..], &["--demo"]].concat()).ok();
    assert!(demo.assets().contains(&"shop.raw.sales".to_owned()));
}

#[test]
fn the_flag_never_reaches_real_data() {
    let server = Server::start_in(folder_with_models(), &[]);
    for (more, message) in [(&["--demo"][..], "no demo runs"), (&["--demo", "--url", &server.url], "is no demo")] {
        assert_contains(&server.folder.run(&[&IMPORT, more].concat()).stderr, message);
    }
    assert_eq!(server.assets(), [""; 0]);
}

#[test]
fn holds_a_whole_company() {
    let demo = Server::demo();
    let data = demo.query("{ assets { nodes { kind } } diagnostics { nodes { message } } }");
    for kind in [
        "TOPIC",
        "FILE",
        "TABLE",
        "VIEW",
        "INDEX",
        "FEATURE_TABLE",
        "MODEL_VERSION",
        "INFERENCE_TABLE",
        "CHART",
        "DASHBOARD",
        "API",
    ] {
        assert!(texts(&data, "assets.nodes.kind").contains(&kind.to_owned()), "no {kind}");
    }
    assert_eq!(texts(&data, "diagnostics.nodes.message"), [""; 0]);
    let failed =
        demo.query(r#"{ task(namespace: "airflow", name: "nightly_load.order_items") { lastRun { state } } }"#);
    assert_eq!(texts(&failed, "task.lastRun.state"), ["FAILED"]);
}

#[test]
fn the_analyst_sees_the_chain_but_not_the_personal_data() {
    let demo = Server::demo();
    let analyst = demo.member_of(&["analysts"]);
    assert_eq!(analyst.columns("shop.public.customers"), ["id", "country", "signed_up_at"]);
    let upstream =
        analyst.asset("warehouse.mart.customers", "upstream(depth: 1) { reachesHidden assets { nodes { name } } }");
    assert_eq!(
        texts(&upstream, "upstream.assets.nodes.name"),
        ["warehouse.raw.customers", "warehouse.staging.order_lines"]
    );
    assert_eq!(upstream["upstream"]["reachesHidden"], true);
}
