//! Changes upstream of an owner, and webhooks. Every URL here leads to a receiver of the test's own, on loopback.

use serde_json::{Value, json};

use crate::support::*;

const CONFIG: &str = r#"
[webhooks]
allow_private = ["127.0.0.1"]
first_retry = "10ms"

[[grant]]
groups = ["analysts"]
read = ["db.s.*"]
deny = ["db.s.hidden*", "db.s.a.salary"]
"#;

fn upsert(client: &Client, input: Value) -> Value {
    let document = "mutation($input: WebhookInput!) {
      webhookUpsert(input: $input) { secret webhook { destination } userErrors { code message field } }
    }";
    client.query_with(document, json!({ "input": input }))["webhookUpsert"].take()
}

/// Makes the webhook `hook`, and returns its secret.
fn add(server: &Server, receiver: &Receiver, more: Value) -> String {
    let mut input = json!({ "name": "hook", "url": receiver.url(), "viewer": { "subject": "hook", "admin": true } });
    input.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let payload = upsert(server, input);
    assert_eq!(payload["userErrors"], json!([]));
    texts(&payload, "secret").remove(0)
}

#[track_caller]
fn state_once(server: &Server, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(|| Some(server.folder.run(&["webhook", "list", "--format", "json"]).json()[0].take()).filter(&holds))
}

fn declare(server: &Server, tables: &[&str]) {
    server.import(
        json!({ "assets": tables.iter().map(|name| json!({ "name": format!("db.s.{name}") })).collect::<Vec<_>>() }),
    );
}

fn own(server: &Server, asset: &str, owners: &[&str]) {
    server.import(json!({ "assets": [{ "name": asset, "owners": owners }] }));
}

fn fail(server: &Server, task: &str, run: &str) {
    server.import(json!({ "runs": [{ "task": { "name": task }, "runId": run, "state": "FAILED" }] }));
}

/// `a > hidden > b > c`, `x > y`, and a task that only reads `y`.
fn company() -> Server {
    let server = Server::configured(CONFIG);
    server.link(&[("db.s.raw", "db.s.a"), ("db.s.a", "db.s.hidden"), ("db.s.hidden", "db.s.b")]);
    server.link(&[("db.s.b", "db.s.c"), ("db.s.x", "db.s.y")]);
    server
        .import(json!({ "tasks": [{ "name": "export", "owners": ["exports"], "flows": [{ "inputs": ["db.s.y"] }] }] }));
    for (asset, owner) in [("db.s.hidden", "secret-team"), ("db.s.b", "finance"), ("db.s.c", "sales")] {
        own(&server, asset, &[owner]);
    }
    server
}

#[test]
fn an_owner_hears_of_what_is_upstream_and_nothing_else() {
    let server = company();
    let analyst = server.member_of(&["analysts"]);
    let before = server.revision();
    for task in ["db.s.raw to db.s.a", "db.s.b to db.s.c", "db.s.x to db.s.y", "export"] {
        fail(&server, task, "1");
    }
    let heard = |client: &Client, owner: &str| {
        let filter = format!("{{ upstreamOfOwner: {owner:?}, kinds: [RUN_FAILED] }}");
        let selection = "taskName affectedOwners affectedAssets { nodes { name } }";
        client.query(&format!("{{ changes(after: {before:?}, filter: {filter}) {{ nodes {{ {selection} }} }} }}"))
    };
    for (client, owner, tasks) in [
        (&*server, "Finance", &["db.s.raw to db.s.a"][..]),
        (&server, "sales", &["db.s.raw to db.s.a", "db.s.b to db.s.c"]),
        (&server, "exports", &["db.s.x to db.s.y", "export"]),
        (&server, "secret-team", &["db.s.raw to db.s.a"]),
        (&analyst, "finance", &["db.s.raw to db.s.a"]),
        (&analyst, "secret-team", &[]),
    ] {
        assert_eq!(texts(&heard(client, owner), "changes.nodes.taskName"), tasks, "{owner}");
    }
    let all = heard(&server, "finance");
    let some = heard(&analyst, "finance");
    assert_eq!(texts(&all, "changes.nodes.affectedOwners"), ["finance", "sales", "secret-team"]);
    assert_eq!(texts(&some, "changes.nodes.affectedOwners"), ["finance", "sales"]);
    assert_eq!(texts(&some, "changes.nodes.affectedAssets.nodes.name"), ["db.s.a", "db.s.b", "db.s.c"]);
    assert_eq!(texts(&heard(&server, "exports"), "changes.nodes.affectedOwners"), ["exports", "exports"]);
}

#[test]
fn the_filter_follows_new_owners_and_new_edges() {
    let server = company();
    let receiver = Receiver::start();
    add(&server, &receiver, json!({ "filter": { "upstreamOfOwner": "ops", "kinds": ["RUN_FAILED"] } }));
    fail(&server, "db.s.x to db.s.y", "1");
    state_once(&server, |state| state["cursor"] == server.revision());
    own(&server, "db.s.y", &["ops"]);
    fail(&server, "db.s.x to db.s.y", "2");
    assert_eq!(receiver.take().json()["data"]["revision"], server.revision());
    server.link(&[("db.s.a", "db.s.x")]);
    fail(&server, "db.s.raw to db.s.a", "1");
    let message = receiver.take().json();
    assert_eq!(message["type"], "lineage.run_failed");
    assert_eq!(
        message["data"]["affectedAssets"],
        json!([{ "name": "db.s.y", "kind": "TABLE", "depth": 2, "owners": ["ops"] }])
    );
}

#[test]
fn a_webhook_sends_only_what_its_viewer_may_see() {
    let server = company();
    let receiver = Receiver::start();
    server.import(json!({ "assets": [{ "name": "db.s.a", "columns": [{ "name": "salary" }, { "name": "id" }] }] }));
    add(&server, &receiver, json!({ "after": "0", "viewer": { "subject": "hook", "groups": ["analysts"] } }));
    let seen = server.member_of(&["analysts"]).changes_after("0");
    assert!(seen.len() < server.changes_after("0").len());
    for summary in seen {
        let delivery = receiver.take();
        assert_eq!(delivery.summary(), summary);
        // One visible task is named after its hidden input.
        let body = delivery.body.replace("db.s.hidden to db.s.b", "");
        assert!(["hidden", "secret-team", "salary"].iter().all(|word| !body.contains(word)), "{body}");
    }
}

#[test]
fn delivery_is_in_order_and_at_least_once_through_failures_and_a_crash() {
    let mut server = Server::configured(CONFIG);
    let receiver = Receiver::start();
    let secret = add(&server, &receiver, json!({}));
    declare(&server, &["t1", "t2", "t3"]);
    assert_eq!(receiver.take().summary(), "db.s.t1 was added");
    let refused = receiver.answer("500 Oops");
    drop(receiver.hold());
    let in_flight = receiver.hold();
    assert_eq!(state_once(&server, |_| true)["failures"], 2);
    server.restart();

    let second = receiver.take();
    let third = receiver.take();
    assert_eq!([second.summary(), third.summary()], ["db.s.t2 was added", "db.s.t3 was added"]);
    let ids = [&refused, &in_flight, &second, &third].map(|delivery| &delivery.headers["webhook-id"]);
    assert!(ids[0] == ids[1] && ids[1] == ids[2] && ids[2] != ids[3], "{ids:?}");
    assert!(second.is_signed_with(&secret) && second.path == "/a-secret-path");
    assert_eq!(state_once(&server, |state| state["delivered"] == 3)["failures"], 0);
}

#[test]
fn a_backlog_of_several_rounds_arrives_whole() {
    let server = Server::configured(CONFIG);
    let receiver = Receiver::start();
    add(&server, &receiver, json!({ "paused": true }));
    let names: Vec<_> = (0..150).map(|number| format!("t{number}")).collect();
    declare(&server, &names.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(receiver.is_quiet());
    server.folder.run(&["webhook", "resume", "hook"]).ok();
    assert_eq!(names.iter().map(|_| receiver.take().summary()).collect::<Vec<_>>(), server.changes_after("0"));
}

#[test]
fn a_failure_is_still_told_after_the_owners_task_has_moved_on() {
    let server = Server::configured(CONFIG);
    let receiver = Receiver::start();
    let read = |input: &str| {
        server.import(json!({ "tasks": [{ "name": "mine", "owners": ["me"], "flows": [{ "inputs": [input] }] }] }))
    };
    server.import(json!({ "tasks": [{ "name": "load", "flows": [{ "inputs": [], "output": "db.s.a" }] }] }));
    read("db.s.a");
    add(&server, &receiver, json!({ "filter": { "upstreamOfOwner": "me", "kinds": ["RUN_FAILED"] } }));
    fail(&server, "load", "1");
    for input in ["db.s.b", "db.s.c"] {
        let _unanswered = receiver.hold();
        read(input);
    }
    assert_eq!(receiver.take().summary(), "task load failed");
}

#[test]
fn the_receivers_answer_decides_what_happens_next() {
    let server = Server::configured(CONFIG);
    let receiver = Receiver::start();
    let elsewhere = Receiver::start();
    add(&server, &receiver, json!({}));
    declare(&server, &["t"]);
    let wait = |state: &Value| {
        let time = |field: &str| chrono::DateTime::parse_from_rfc3339(state[field].as_str().unwrap()).unwrap();
        time("retryAt") - time("lastErrorAt")
    };
    receiver.answer(&format!("307 Moved\r\nlocation: {}", elsewhere.url()));
    for (failures, shortest) in [(1, 10), (2, 20), (3, 40)] {
        let _next = receiver.hold();
        let state = state_once(&server, |state| state["failures"] == failures);
        assert!((shortest..=shortest * 6 / 5).contains(&wait(&state).num_milliseconds()), "{state}");
        assert_eq!(texts(&state, "lastError")[0].contains("redirects are not followed"), failures == 1);
    }
    assert!(elsewhere.is_quiet());

    receiver.answer("429 Slow Down\r\nretry-after: 600");
    assert!(wait(&state_once(&server, |state| state["failures"] == 5)).num_seconds() >= 600);
    server.folder.run(&["webhook", "resume", "hook"]).ok();
    receiver.answer("410 Gone");
    state_once(&server, |state| state["paused"] == true);
    assert_contains(&server.folder.run(&["webhook", "list"]).ok(), "410 Gone; the webhook is paused");

    server.folder.run(&["webhook", "delete", "hook"]).ok();
    add(&server, &elsewhere, json!({ "after": "0" }));
    assert_eq!(elsewhere.take().summary(), "db.s.t was added");
    assert!(receiver.is_quiet());
}

#[test]
fn private_addresses_are_refused_however_they_are_written() {
    let server = Server::start();
    let receiver = Receiver::start();
    let url = |host: &str| format!("http://{host}:{}/", receiver.port());
    for host in ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "[::1]", "[::ffff:127.0.0.1]"] {
        let payload = upsert(&server, json!({ "name": "hook", "url": url(host), "viewer": { "subject": "s" } }));
        assert_contains(&texts(&payload, "userErrors.message")[0], "is a private address");
    }
    add(&server, &receiver, json!({ "url": url("localhost") }));
    declare(&server, &["t"]);
    let state = state_once(&server, |state| state["failures"] != 0);
    assert_contains(&texts(&state, "lastError")[0], "add it to `allow_private`");
    assert!(receiver.is_quiet());
}

#[test]
fn secrets_are_shown_once_and_rotate_without_a_gap() {
    let server = Server::configured(CONFIG);
    let receiver = Receiver::start();
    let old = add(&server, &receiver, json!({}));
    let unrelated = add(&server, &receiver, json!({ "name": "other", "paused": true }));
    assert_eq!(upsert(&server, json!({ "name": "hook", "shape": "JSON" }))["secret"], Value::Null);
    let new = server.folder.run(&["webhook", "set", "hook", "--rotate-secret"]).ok();
    declare(&server, &["t"]);
    receiver.answer("500 Oops");
    let delivery = receiver.take();
    assert_eq!([&old, &new, &unrelated].map(|secret| delivery.is_signed_with(secret)), [true, true, false]);
    let shown = format!("{}{}", state_once(&server, |state| state["delivered"] == 1), server.log());
    assert_contains(&shown, "a delivery failed");
    assert!([&old[6..], new[6..].trim(), "a-secret-path"].iter().all(|secret| !shown.contains(secret)), "{shown}");
}

#[test]
fn bad_input_names_its_field_and_only_administrators_get_that_far() {
    let server = Server::configured(CONFIG);
    let receiver = Receiver::start();
    declare(&server, &["hidden"]);
    let good = json!({ "name": "hook", "url": receiver.url(), "viewer": { "subject": "s", "groups": ["analysts"] } });
    for (field, value, message) in [
        ("name", json!("a.b"), "letters, digits"),
        ("url", json!("nonsense"), "not valid"),
        ("url", json!("mailto:someone"), "https://"),
        ("url", Value::Null, "needs a URL"),
        ("viewer", Value::Null, "needs a viewer"),
        ("secret", json!("whsec_c2hvcnQ="), "24 to 64 bytes"),
        ("after", json!("99"), "neither a change's cursor nor a revision"),
        ("filter", json!({ "pattern": "db" }), "not a pattern"),
        ("filter", json!({ "upstreamOf": "db.s.hidden" }), "there is no asset"),
    ] {
        let mut input = good.clone();
        input[field] = value;
        let payload = upsert(&server, input);
        assert_eq!(texts(&payload, "userErrors.field"), ["input", field]);
        assert_contains(&texts(&payload, "userErrors.message")[0], message);
    }
    let analyst = server.member_of(&["analysts"]);
    assert_eq!(texts(&upsert(&analyst, good), "userErrors.code"), ["FORBIDDEN"]);
    let deleted = analyst.query(r#"mutation { webhookDelete(name: "hook") { userErrors { code } } }"#);
    assert_eq!(texts(&deleted, "webhookDelete.userErrors.code"), ["FORBIDDEN"]);
    assert_eq!(texts(&analyst.graphql("{ webhooks { name } }", json!({})), "errors.extensions.code"), ["FORBIDDEN"]);
    assert_eq!(server.query("{ webhooks { name } }"), json!({ "webhooks": [] }));
}

#[test]
fn users_text_stays_text_in_slack() {
    let server = Server::configured(CONFIG);
    let receiver = Receiver::start();
    declare(&server, &["t"]);
    add(&server, &receiver, json!({ "shape": "SLACK" }));
    let long: Vec<_> = (0..30).map(|number| format!("z{number}{}", "&".repeat(400))).collect();
    own(
        &server,
        "db.s.t",
        &["<!channel> *now*"].into_iter().chain(long.iter().map(String::as_str)).collect::<Vec<_>>(),
    );
    let delivery = receiver.take();
    assert!(!delivery.body.contains(['<', '>']));
    assert_contains(&delivery.body, "Owners: &lt;!channel&gt; *now*");
    assert_eq!(delivery.json()["mrkdwn"], false);
    for section in delivery.json()["blocks"].as_array().unwrap().iter().filter(|block| block["type"] == "section") {
        assert_eq!(section["text"]["type"], "plain_text");
        assert!(section["text"]["text"].as_str().unwrap().chars().count() <= 3_000);
    }
}

#[test]
fn the_manuals_example_works_on_the_demo() {
    let page = std::fs::read_to_string(repository("docs/guides/notifications.md")).unwrap();
    let block = |language: &str| page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    let folder = Folder::embedded();
    let receiver = Receiver::start();
    folder.write("hooks.toml", block("toml"));
    let demo = Server::start_in(folder, &["--demo", "--config", "hooks.toml"]);
    assert_contains(&demo.query(block("graphql")).to_string(), "superset.dashboard.revenue");

    let command = page.lines().find(|line| line.starts_with("lineage webhook set finance http://127")).unwrap();
    let command = command.replace("127.0.0.1:9000", &format!("127.0.0.1:{}", receiver.port()));
    let secret = demo.folder.run(&command.split(' ').skip(1).collect::<Vec<_>>()).ok();
    let delivery = receiver.take();
    assert!(delivery.is_signed_with(&secret));
    let timeless = |mut message: Value| {
        for varying in ["/timestamp", "/data/cursor", "/data/revision"] {
            message.pointer_mut(varying).unwrap().take();
        }
        message
    };
    assert_eq!(timeless(delivery.json()), timeless(serde_json::from_str(block("json")).unwrap()), "{}", delivery.body);
}
