//! `serve --demo`

use crate::support::*;

#[test]
fn every_suggested_command_finds_something() {
    let demo = Server::demo();
    let tour = std::fs::read_to_string(repository("fixtures/demo/tour.txt")).unwrap();
    let commands: Vec<_> = tour.lines().filter_map(|line| line.trim().strip_prefix("lineage ")).collect();
    assert!(commands.len() >= 5);
    for command in commands {
        let output = demo.folder.run(&command.split(' ').collect::<Vec<_>>());
        assert!(output.status <= 1 && output.stdout.lines().count() > 2, "{command}:\n{output:#?}");
    }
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
