use serde_json::{Value, json};

use super::service::{Request, serve};
use super::*;

fn dataset(context: &str, name: &str, source: Value) -> Value {
    let schema = json!({ "mlflow_colspec": [{ "name": "age" }] }).to_string();
    let tags = json!([{ "key": "mlflow.data.context", "value": context }]);
    json!({ "tags": tags, "dataset": { "name": name, "source": source.to_string(), "schema": schema } })
}

fn run(datasets: &[Value]) -> Value {
    let info = json!({ "run_id": "r1", "status": "FINISHED", "end_time": 1_739_455_500_000_u64 });
    json!({ "run": { "info": info, "inputs": { "dataset_inputs": datasets } } })
}

fn version(name: &str, source: &str, run: &str) -> Value {
    json!({ "name": name, "version": "1", "source": source, "run_id": run })
}

#[test]
fn each_kind_of_source_names_its_data() {
    let cases: [(Value, &[&str]); 9] = [
        (dataset("training", "c.s.t", json!({ "tags": {} })), &["c.s.t"]),
        (dataset("train", "x", json!({ "delta_table_name": "c.s.delta" })), &["c.s.delta"]),
        (dataset("train", "x", json!({ "table_name": "s.t" })), &["hive.s.t"]),
        (dataset("train", "x", json!({ "sql": "select 1 from c.s.a join c.s.b on 1 = 1" })), &["c.s.a", "c.s.b"]),
        (dataset("train", "c.s.t", json!({ "uri": "s3://key:secret@lake/in" })), &["s3.lake.in"]),
        (dataset("train", "x", json!({ "url": "https://files/in?token=secret" })), &["https.files./in"]),
        (dataset("train", "dataset", json!({ "tags": {} })), &[]),
        (dataset("train", "train.v2.csv", json!({ "tags": {} })), &[]),
        (dataset("eval", "c.s.t", json!({ "tags": {} })), &[]),
    ];
    let server = Server::start();
    server.folder.write("m/versions.json", json!({ "model_versions": [version("churn", "", "r1")] }).to_string());
    for (dataset, sources) in cases {
        server
            .folder
            .write("m/run.json", run(std::slice::from_ref(&dataset)).to_string())
            .run(&["import", "mlflow", "m"])
            .ok();
        let edges: Vec<_> = sources.iter().map(|source| format!("{source} > mlflow.default.churn@1")).collect();
        assert_eq!(server.edges(), edges, "{dataset}");
    }
}

#[test]
fn a_version_comes_from_its_base_model_and_not_from_what_it_was_measured_with() {
    let mut untagged = dataset("", "c.s.other", json!({}));
    untagged["tags"] = json!([]);
    untagged["dataset"]["digest"] = "d".into();
    let both = [dataset("training", "c.s.t", json!({})), untagged.clone()];
    let alone = [untagged];
    let cases: [(&[Value], &str, Value, &[&str]); 6] = [
        (&both, "m-2", json!([]), &["c.s.t"]),
        (&alone, "m-2", json!([]), &["c.s.other"]),
        (&alone, "m-2", json!([{ "dataset_digest": "d" }]), &[]),
        (&both, "m-1", json!([]), &["c.s.other", "c.s.t", "mlflow.default.base@1"]),
        (&alone, "m-1", json!([{ "model_id": "m-1" }]), &["c.s.other"]),
        (&alone, "m-3", json!([]), &["c.s.other"]),
    ];
    let server = Server::start();
    let versions = [version("base", "models:/m-1", ""), version("tuned", "models:/m-2", "r1")];
    server.folder.write("m/versions.json", json!({ "model_versions": versions }).to_string());
    for (datasets, model, metrics, sources) in cases {
        let mut run = run(datasets);
        run["run"]["inputs"]["model_inputs"] = json!([{ "model_id": model }]);
        run["run"]["data"] = json!({ "metrics": metrics });
        let output = server.folder.write("m/run.json", run.to_string()).run(&["import", "mlflow", "m"]);
        assert_eq!(output.stderr.contains("which is no version"), model == "m-3", "{output:?}");
        let edges: Vec<_> = sources.iter().map(|source| format!("{source} > mlflow.default.tuned@1")).collect();
        assert_eq!(server.edges(), edges, "{run}");
    }
}

fn api(request: &Request) -> (u16, Value) {
    let reply = match request.target.trim_start_matches("/api/2.0/mlflow/") {
        _ if request.authorization != "Basic dTpzM2NyZXQ=" => return (401, json!({})),
        "registered-models/search?max_results=200" => {
            json!({ "registered_models": [{ "name": "churn", "aliases": [{ "alias": "champion", "version": "1" }] }] })
        }
        "model-versions/search?max_results=200" => {
            json!({ "model_versions": [version("churn", "models:/m-1", "")], "next_page_token": "a==" })
        }
        "model-versions/search?max_results=200&page_token=a==" => {
            json!({ "model_versions": [version("prod.ml.churn", "models:/churn/1", "r1"), version("old", "", "deleted")] })
        }
        "logged-models/m-1" => json!({ "model": { "info": { "model_id": "m-1", "source_run_id": "r1" } } }),
        "runs/get?run_id=r1" => run(&[dataset("training", "c.s.t", json!({}))]),
        _ => return (404, json!({ "error_code": "RESOURCE_DOES_NOT_EXIST" })),
    };
    (200, reply)
}

const EDGES: [&str; 2] = ["c.s.t > mlflow.default.churn@1", "mlflow.default.churn@1 > prod.ml.churn@1"];

fn load(server: &Server, url: &str) -> Output {
    server.folder.run(&["import", "mlflow", url, "--username", "u", "--password", "s3cret", "--prune"])
}

#[test]
fn the_api_gives_versions_aliases_runs_and_features() {
    let server = Server::start();
    let url = serve(api);
    let output = load(&server, &url);
    assert_fails(&output, 0, "model `old` version 1: its run was not found");
    assert_eq!(server.edges(), EDGES);
    assert_eq!(server.column_edges(), EDGES.map(|edge| edge.replace(" >", ".age >") + ".age"));
    assert_eq!(server.asset("mlflow.default.churn@champion", "name")["name"], "mlflow.default.churn@1");
    let task = server.asset("mlflow.default.churn@1", "producers { nodes { kind lastRun { state } } }");
    assert_eq!(task["producers"]["nodes"][0], json!({ "kind": "TRAINING", "lastRun": { "state": "SUCCEEDED" } }));

    let revision = server.revision();
    load(&server, &url).ok();
    assert_eq!(server.changes_after(&revision), [""; 0]);
}

#[test]
fn a_failed_page_or_an_empty_reply_prunes_nothing() {
    let server = Server::start();
    load(&server, &serve(api)).ok();
    let cases = [
        ("page_token", 503, json!({}), 2, "answered 503"),
        ("page_token", 200, json!({ "next_page_token": "a==" }), 2, "the same page again"),
        ("search", 200, json!({}), 2, "no model version was loaded"),
        ("search", 200, json!("<html>"), 2, "is this the right address?"),
        ("search", 302, json!({}), 2, "a redirect is not followed"),
        ("runs/get", 403, json!({}), 3, "run r1"),
    ];
    for (target, answer, reply, status, message) in cases {
        let url =
            serve(move |request| if request.target.contains(target) { (answer, reply.clone()) } else { api(request) });
        assert_fails(&load(&server, &url), status, message);
        assert_eq!(server.edges(), EDGES);
    }
    assert_fails(&server.folder.run(&["import", "mlflow", &serve(api)]), 2, "set MLFLOW_TRACKING_USERNAME");

    let first_page = json!({ "model_versions": [version("old", "", "")], "next_page_token": "a" }).to_string();
    assert_fails(&import(&server, "mlflow", "p.json", first_page, &["--prune"]), 3, "the last page is not among");
    assert_eq!(server.edges(), EDGES);
}

#[test]
fn an_alias_goes_when_mlflow_deletes_it_unless_a_person_set_it() {
    let server = Server::start();
    let load = |numbers: &[&str], model: Value| {
        let versions: Vec<_> = numbers.iter().map(|number| json!({ "name": "m", "version": number })).collect();
        let replies = json!({ "model_versions": versions, "registered_model": model });
        import(&server, "mlflow", "m.json", replies.to_string(), &[]).ok();
        texts(&server.query("{ assets { nodes { aliases } } }"), "assets.nodes.aliases")
            .join(" ")
            .replace("mlflow.default.m", "")
    };
    let with = |aliases: &[(&str, &str)]| {
        let aliases: Vec<_> =
            aliases.iter().map(|(alias, version)| json!({ "alias": alias, "version": version })).collect();
        json!({ "name": "m", "aliases": aliases })
    };
    assert_eq!(load(&["1", "2"], with(&[("best", "1"), ("new", "2")])), "@best @new");
    server.write(r#"modelAliasSet(model: "mlflow.default.m", alias: "mine", version: "1")"#);
    // Without the model's record, its aliases are not known.
    assert_eq!(load(&["1", "2"], Value::Null), "@best @mine @new");
    assert_eq!(load(&["1", "2"], with(&[("best", "2")])), "@mine @best");
    let before = server.revision();
    assert_eq!(load(&["1"], json!({ "name": "m" })), "@mine");
    assert_eq!(server.changes_after(&before).len(), 1);
}
