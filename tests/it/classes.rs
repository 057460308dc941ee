//! Classes that follow lineage, and the rules about them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::*;

const CONFIG: &str = r#"
[[class]]
name = "pii"
groups = ["privacy"]

[[forbid]]
classes = ["pii", "score"]
reason = "kept apart"

[[grant]]
groups = ["staff", "privacy"]
write = ["db.*"]
deny = ["db.secret.*", "*.*.*.hidden"]
code = true
"#;

fn mark(action: &str, name: &str, class: &str) -> String {
    format!("classification{action}(column: {name:?}, class: {class:?}, reason: \"agreed\")")
}

/// Each as `name class STANDING`, without the catalog.
fn standings(client: &Client) -> Vec<String> {
    let data = client.query(
        "{ classifications(overrides: true, first: 10000) { nodes { class standing asset { name } column { fullName } } } }",
    );
    let line = |it: &Value| {
        let name = it["column"]["fullName"].as_str().or(it["asset"]["name"].as_str()).unwrap();
        format!("{} {} {}", &name["db.".len()..], texts(it, "class")[0], texts(it, "standing")[0])
    };
    pluck(&data, "classifications.nodes").into_iter().map(line).collect()
}

#[test]
fn a_class_follows_direct_edges_and_goes_with_its_cause_even_in_a_cycle() {
    let server = Server::configured(CONFIG);
    server.define("ddl", "CREATE TABLE a (email text, n int); CREATE TABLE b (x text); CREATE TABLE c (y text, k int)");
    server.define("in", "INSERT INTO b SELECT lower(email) FROM a");
    server.define("there", "INSERT INTO c SELECT x, CASE WHEN x > '' THEN 1 END FROM b");
    server.define("back", "INSERT INTO b SELECT y FROM c");
    server.write(&mark("Set", "db.public.a.email", "PII"));
    let all =
        ["public.a.email pii SET", "public.b.x pii INHERITED", "public.c.k pii INHERITED", "public.c.y pii INHERITED"];
    assert_eq!(standings(&server), all);
    let why = server.query(
        r#"{ column(name: "db.public.c.y") { classifications { source { reason } why { columnEdges { from { name } to { name } } } } } }"#,
    );
    assert_eq!(arrows(pluck(&why, "column.classifications.why.columnEdges")), ["email > x", "x > y"]);
    assert_eq!(texts(&why, "column.classifications.source.reason"), ["agreed"]);

    let revision = server.revision();
    server.define("in", "INSERT INTO b SELECT n FROM a");
    assert_eq!(standings(&server), all[..1]);
    let changes = server.changes_after(&revision);
    assert!(
        changes.contains(&"the classes of db.public.c changed: pii on y is withdrawn, pii on k is withdrawn".into()),
        "{changes:?}"
    );
}

#[test]
fn a_class_follows_the_conditions_that_decide_a_value_and_no_key() {
    let server = Server::configured(CONFIG);
    server.define("ddl", "CREATE TABLE a (id int, sex text); CREATE TABLE o (id int, sex text)");
    server.write(&mark("Set", "db.public.a.sex", "pii"));
    for (query, passes) in [
        ("SELECT CASE WHEN sex = 'F' THEN 1 ELSE 0 END AS v FROM a", true),
        ("SELECT CASE sex WHEN 'F' THEN id END AS v FROM a", true),
        ("SELECT if(sex = 'F', 1, 0) AS v FROM a", true),
        ("SELECT decode(sex, 'F', 1, 0) AS v FROM a", true),
        ("SELECT nullif('F', sex) AS v FROM a", true),
        ("SELECT count(*) FILTER (WHERE sex = 'F') AS v FROM a", true),
        ("SELECT f + 1 AS v FROM (SELECT CASE WHEN sex = 'F' THEN 1 END AS f FROM a) t", true),
        ("SELECT sum(CASE WHEN sex = 'F' THEN 1 END) OVER (PARTITION BY sex) AS v FROM a", true),
        ("SELECT id AS v FROM a WHERE sex = 'F'", false),
        ("SELECT id AS v FROM a WHERE CASE WHEN sex = 'F' THEN true END", false),
        ("SELECT o.id AS v FROM o JOIN a ON a.sex = o.sex", false),
        ("SELECT count(*) AS v FROM a GROUP BY sex", false),
        ("SELECT CASE WHEN rank() OVER (PARTITION BY sex) = 1 THEN 1 END AS v FROM a", false),
        ("SELECT CASE WHEN EXISTS (SELECT 1 FROM a WHERE a.sex = o.sex) THEN 1 END AS v FROM o", false),
    ] {
        server.define("b", &format!("CREATE TABLE b AS {query}"));
        assert_eq!(server.asset("db.public.b", "classes")["classes"] == json!(["pii"]), passes, "{query}");
    }
}

#[test]
fn every_answer_agrees_that_a_condition_passes_a_class_on() {
    let mut server = Server::configured(CONFIG);
    server.define("ddl", "CREATE TABLE a (id int, sex text, hidden text); CREATE TABLE s (risk int)");
    for (column, class) in [("a.sex", "pii"), ("s.risk", "score")] {
        server.write(&mark("Set", &format!("db.public.{column}"), class));
    }
    server.define("b", "CREATE TABLE b AS SELECT id AS v FROM a");
    server.define("c", "CREATE TABLE c AS SELECT v, risk FROM b, s");
    let recode = "CREATE TABLE db.public.b AS SELECT CASE WHEN sex = 'F' THEN 1 END AS v FROM db.public.a";
    let check = server.query_with(
        r#"query($text: String!) { check(input: { tasks: [{ name: "b", sql: { text: $text } }] }) {
            effects { nodes { kind after } } violations { nodes { asset { name } } } } }"#,
        json!({ "text": recode }),
    );
    assert_contains(&check.to_string(), "CLASSES");
    assert_eq!(texts(&check, "check.violations.nodes.asset.name"), ["db.public.c"]);

    let revision = server.revision();
    server.define("b", recode);
    assert_contains(&server.changes_after(&revision).join("\n"), "the classes of db.public.c changed");
    server.restart();
    let why = r#"column(name: "v") { classifications { why { columnEdges { kind transform throughHidden } } } }"#;
    let edge = |kind, transform| json!({ "kind": kind, "transform": transform, "throughHidden": false });
    for client in [server.member_of(&["staff"]), server.with_token(server.token.as_deref())] {
        let edges = client.asset("db.public.c", why)["column"]["classifications"][0]["why"]["columnEdges"].take();
        assert_eq!(edges, json!([edge("INDIRECT", "CONDITIONAL"), edge("DIRECT", "IDENTITY")]));
    }
    let audit = server.folder.run(&["report", "audit", "db.public.c.v"]).ok();
    assert!(audit.lines().any(|line| line.starts_with("db.public.b.v ") && line.contains("inherited")), "{audit}");

    // As for any value, an override on the column settles a violation.
    server.define("c", "CREATE TABLE c AS SELECT CASE WHEN sex = 'F' THEN 1 END AS v, risk FROM a, s");
    assert_eq!(server.folder.run(&["report", "violations"]).status, 1);
    server.write(&mark("Override", "db.public.c.v", "pii"));
    assert_eq!(server.folder.run(&["report", "violations"]).status, 0);
    server.write(r#"edgeRemove(from: "db.public.a.sex", to: "db.public.b.v", reason: "it is noise")"#);
    assert_eq!(server.asset("db.public.b", "classes")["classes"], json!([]));
}

#[test]
fn a_condition_in_an_event_passes_a_class_on_whatever_else_the_column_is() {
    let server = Server::configured(CONFIG);
    let source = |subtypes: &[&str]| {
        let describe = |subtype: &&str| json!({ "type": "INDIRECT", "subtype": subtype, "description": if *subtype == "FILTER" { "sex > ''" } else { "" } });
        let transformations: Vec<_> = subtypes.iter().map(describe).collect();
        json!({ "inputFields": [{ "namespace": "postgres://h", "name": "db.s.a", "field": "sex", "transformations": transformations }] })
    };
    let fields = json!({ "recoded": source(&["FILTER", "CONDITIONAL"]), "kept": source(&["FILTER", "JOIN"]) });
    server.emit(&json!({
        "eventTime": hour(1), "job": { "namespace": "n", "name": "j" },
        "inputs": [{ "namespace": "postgres://h", "name": "db.s.a" }],
        "outputs": [{ "namespace": "postgres://h", "name": "db.s.b", "facets": { "columnLineage": { "fields": fields } } }],
    }));
    server.write(&mark("Set", "db.s.a.sex", "pii"));
    assert_eq!(standings(&server), ["s.a.sex pii SET", "s.b.recoded pii INHERITED"]);
}

#[test]
fn a_dashboard_has_its_charts_classes_for_as_long_as_they_are_that() {
    let server = Server::configured(CONFIG);
    let edges = [json!({ "from": "db.bi.chart.email", "to": "*" })];
    let flows = [json!({ "inputs": ["db.bi.chart"], "output": "db.bi.board", "columnEdges": edges })];
    server.import(json!({ "tasks": [{ "name": "board", "flows": flows }] }));
    server.write(&mark("Set", "db.bi.chart.email", "pii"));
    for (name, kind, is_classified) in [
        ("board", "DASHBOARD", false),
        ("chart", "CHART", true),
        ("board", "TABLE", false),
        ("board", "DASHBOARD", true),
        ("chart", "VIEW", false),
    ] {
        server.write(&format!(r#"assetUpsert(input: {{ name: "db.bi.{name}", kind: {kind} }})"#));
        assert_eq!(standings(&server).contains(&"bi.board pii INHERITED".into()), is_classified, "{name} {kind}");
    }
}

#[test]
fn a_report_on_a_tag_that_is_no_class_says_so() {
    let server = Server::configured(CONFIG);
    let columns = ["x", "hidden"].map(|name| json!({ "name": name, "tags": ["GDPR"] }));
    server.import(json!({ "assets": [{ "name": "db.s.a", "columns": columns, "tags": ["gdpr"] }] }));
    let said = |class| server.folder.run(&["report", "classified", "--class", class]).stderr;
    assert_contains(&said("gdpr"), "`gdpr` is a tag in 3 places, but no [[class]]");
    assert_contains(&said("other"), "`other` is no [[class]]");
    assert_contains(&said("PII"), "nothing that is classified matches");
    assert_eq!(server.member_of(&["staff"]).query(r#"{ tagCount(tag: "gdpr") }"#)["tagCount"], 2);
}

#[test]
fn tags_cover_whole_assets_and_a_hop_without_columns_is_uncertain() {
    let server = Server::configured(CONFIG);
    server.define("a", "CREATE TABLE a (x text); CREATE TABLE copy (y text)");
    server.define("count", "CREATE TABLE counted AS SELECT count(*) AS n FROM a");
    server.define("next", "CREATE TABLE next AS SELECT y FROM copy");
    server.link(&[("db.public.a", "db.public.copy")]);
    server.write(r#"assetUpsert(input: { name: "db.public.a", tags: ["Pii", "gold"] })"#);
    let expected = [
        "public.a pii TAGGED",
        "public.a.x pii INHERITED",
        "public.copy pii UNCERTAIN",
        "public.copy.y pii UNCERTAIN",
        "public.next.y pii UNCERTAIN",
    ];
    assert_eq!(standings(&server), expected);
}

#[test]
fn taking_a_class_off_needs_the_right_to_select_it_and_is_logged() {
    let server = Server::configured(CONFIG);
    server.define(
        "t",
        "CREATE TABLE a (x text); CREATE TABLE b AS SELECT md5(x) AS y FROM a; CREATE TABLE c AS SELECT y FROM b",
    );
    let staff = server.member_of(&["staff"]);
    let privacy = server.member_of(&["privacy"]);
    staff.write(&mark("Set", "db.public.a.x", "pii"));
    for (mutation, code) in [
        (mark("Override", "db.public.b.y", "pii"), "FORBIDDEN"),
        (mark("Clear", "db.public.a.x", "pii"), "FORBIDDEN"),
        (mark("Clear", "db.public.b.y", "pii"), "NOT_FOUND"),
        (mark("Set", "db.public.b.z", "pii"), "NOT_FOUND"),
        (mark("Set", "db.public.b.y", " "), "INVALID"),
        (mark("Set", "db.public.b.y", "pii").replace("agreed", ""), "INVALID"),
    ] {
        assert_eq!(texts(&staff.attempt(&mutation), "userErrors.code"), [code], "{mutation}");
    }
    let revision = server.revision();
    privacy.write(&mark("Override", "db.public.b.y", "pii"));
    assert_eq!(standings(&server), ["public.a.x pii SET", "public.b.y pii OVERRIDDEN"]);
    let log = server.query(&format!("{{ changes(after: {revision:?}) {{ nodes {{ kind actor reason }} }} }}"));
    let entry = |reason: Value| json!({ "kind": "CLASSIFICATION_CHANGED", "actor": "privacy", "reason": reason });
    assert_eq!(log["changes"]["nodes"], json!([entry("agreed".into()), entry(Value::Null)]));
    staff.write(&mark("Clear", "db.public.b.y", "pii"));
    assert_eq!(standings(&server).len(), 3);
}

#[test]
fn classes_meet_in_a_filter_too() {
    let server = Server::configured(CONFIG);
    server.define("t", "CREATE TABLE a (id int, email text); CREATE TABLE s (id int, risk int)");
    server.write(&mark("Set", "db.public.a.email", "pii"));
    server.write(&mark("Set", "db.public.s.risk", "score"));
    server.define("apart", "CREATE TABLE apart AS SELECT email FROM a JOIN s USING (id)");
    assert_eq!(server.folder.run(&["report", "violations"]).status, 0);
    server.define("met", "CREATE TABLE met AS SELECT email FROM a JOIN s USING (id) WHERE risk > 5");
    let found = server.query("{ violations { nodes { reason columns { fullName } } } }");
    assert_eq!(texts(&found, "violations.nodes.columns.fullName"), ["db.public.met.email", "db.public.s.risk"]);
    assert_eq!(server.folder.run(&["report", "violations"]).status, 1);
}

#[test]
fn a_bad_rule_is_refused_at_the_start() {
    for (config, message) in [
        ("[[forbid]]\nclasses = ['a', 'A']\nreason = 'x'", "needs at least two different classes"),
        ("[[class]]\nname = 'a'\n[[class]]\nname = 'a'", "[[class]] number 2 repeats"),
    ] {
        let folder = Folder::new();
        let output = folder.write("lineage.toml", config).write("a.sql", "SELECT 1").run(&["import", "sql", "a.sql"]);
        assert_contains(&output.stderr, message);
    }
}

const TABLES: [&str; 6] = ["open.t0", "open.t1", "secret.t2", "open.t3", "secret.t4", "open.t5"];
const COLUMNS: [&str; 3] = ["x", "y", "hidden"];

/// What the random writes amount to, kept as plain sets.
#[derive(Default)]
struct World {
    /// By task: the input, the output, and the column edges. Without any, the hop is blind.
    flows: BTreeMap<usize, (&'static str, &'static str, Vec<[String; 2]>)>,
    /// By place: true for set, false for overridden.
    marks: BTreeMap<String, bool>,
}

impl World {
    fn step(&mut self, server: &Server, random: &mut fastrand::Rng) {
        let from = random.choice(TABLES).unwrap();
        let to = random.choice(TABLES).unwrap();
        let task = random.usize(..8);
        let action = random.usize(..10);
        let count = random.usize(..4);
        let mut column = |table: &str| format!("{table}.{}", random.choice(COLUMNS).unwrap());
        let place = if count == 0 { from.to_owned() } else { column(from) };
        if action < 6 {
            let edges: Vec<_> = (0..count).map(|_| [column(from), column(to)]).collect();
            let (kind, transform) = if action < 4 { ("DIRECT", "IDENTITY") } else { ("INDIRECT", "CONDITIONAL") };
            let state = |[a, b]: &[String; 2]| json!({ "from": format!("db.{a}"), "to": format!("db.{b}"), "kind": kind, "transform": transform });
            let stated: Vec<_> = edges.iter().map(state).collect();
            let flow = json!({ "inputs": [format!("db.{from}")], "output": format!("db.{to}"), "columnEdges": stated });
            server.import(json!({ "tasks": [{ "name": format!("task{task}"), "flows": [flow] }] }));
            self.flows.insert(task, (from, to, edges));
        } else if action < 8 || self.marks.is_empty() {
            server.write(&mark(if task < 6 { "Set" } else { "Override" }, &format!("db.{place}"), "pii"));
            self.marks.insert(place, task < 6);
        } else {
            let place = self.marks.keys().nth(task % self.marks.len()).unwrap().clone();
            server.write(&mark("Clear", &format!("db.{place}"), "pii"));
            self.marks.remove(&place);
        }
    }

    /// The places that the class reaches, by repeating every rule until nothing is added.
    fn reached(&self, over_blind_hops: bool) -> BTreeSet<String> {
        let mut held: BTreeSet<_> =
            self.marks.iter().filter(|(_, set)| **set).map(|(place, _)| place.clone()).collect();
        let is_open = |place: &str| self.marks.get(place) != Some(&false);
        for _ in 0..TABLES.len() * (COLUMNS.len() + 1) {
            let mut next = Vec::new();
            for (from, to, edges) in self.flows.values().filter(|(_, to, _)| is_open(to)) {
                next.extend(edges.iter().filter(|[source, _]| held.contains(source)).map(|[_, target]| target.clone()));
                let is_blind = self.flows.values().all(|(a, b, edges)| (a, b) != (from, to) || edges.is_empty());
                if over_blind_hops && is_blind && from != to && held.iter().any(|place| place.starts_with(from)) {
                    next.push(to.to_string());
                }
            }
            let covered = TABLES.iter().filter(|table| held.contains(**table));
            next.extend(covered.flat_map(|table| COLUMNS.map(|column| format!("{table}.{column}"))));
            held.extend(next.into_iter().filter(|place| is_open(place)));
        }
        held
    }

    fn standings(&self) -> BTreeSet<String> {
        let mut all: BTreeMap<_, _> = self.reached(true).into_iter().map(|place| (place, "UNCERTAIN")).collect();
        all.extend(self.reached(false).into_iter().map(|place| (place, "INHERITED")));
        all.extend(self.marks.iter().map(|(place, set)| (place.clone(), if *set { "SET" } else { "OVERRIDDEN" })));
        all.iter().map(|(place, standing)| format!("{place} pii {standing}")).collect()
    }
}

const EVERY_ANSWER: &str = r#"{
  classifications(overrides: true, first: 1000) { nodes { ...place source { ...place } why {
    assetEdges { from { name } to { name } } columnEdges { from { fullName } to { fullName } } } } }
  changes(filter: { kinds: [CLASSIFICATION_CHANGED] }, first: 1000) { nodes { summary } }
  violations { nodes { asset { name } columns { fullName } } }
  fork(left: "db.open.t0.x", right: "db.open.t5.y") { points { fullName } left { ...branch } right { ...branch } }
  check(input: { assets: [{ name: "db.open.t1", columns: [{ name: "y" }], columnsComplete: true }] }) {
    breaks { nodes { summary asset { name } cause { name } column { fullName } } }
    gaps { nodes { message asset { name } } }
    effects { nodes { asset { name } column { fullName } before after } }
    violations { nodes { asset { name } columns { fullName } } }
  }
}
fragment place on Classification { asset { name } column { fullName } }
fragment branch on Branch { steps { asset { name } column { fullName } sources { fullName } } }"#;

#[test]
fn classes_kept_up_step_by_step_equal_those_computed_afresh_and_name_nothing_hidden() {
    for seed in 0..3 {
        let mut server = Server::configured(CONFIG);
        let mut world = World::default();
        let staff = server.member_of(&["staff"]);
        let random = &mut fastrand::Rng::with_seed(seed);
        let columns = COLUMNS.map(|name| json!({ "name": name }));
        let assets =
            TABLES.map(|table| json!({ "name": format!("db.{table}"), "columns": columns, "columnsComplete": true }));
        server.import(json!({ "assets": assets }));
        server.write(&mark("Set", "db.secret.t2.y", "score"));
        for step in 0..60 {
            world.step(&server, random);
            let pii = standings(&server).into_iter().filter(|line| line.contains(" pii "));
            assert_eq!(pii.collect::<BTreeSet<_>>(), world.standings(), "seed {seed}, step {step}");
            if step % 6 == 5 {
                let answers = staff.query(EVERY_ANSWER).to_string().replace("something hidden", "");
                assert!(!answers.contains("secret") && !answers.contains("hidden"), "seed {seed}: {answers}");
            }
        }
        let kept = standings(&server);
        let visible = kept.iter().filter(|line| !line.contains("secret") && !line.contains("hidden"));
        assert_eq!(standings(&staff), visible.cloned().collect::<Vec<_>>(), "seed {seed}");
        server.restart();
        assert_eq!(standings(&server), kept, "seed {seed}");
    }
}

#[test]
fn a_name_that_grows_too_long_in_lower_case_is_refused() {
    let mut server = Server::start();
    server.link(&[("db.s.a", "db.s.b")]);
    let refusal =
        server.attempt(&format!(r#"classificationSet(column: "db.s.a", class: "{}", reason: "a")"#, "İ".repeat(600)));
    assert_contains(&refusal.to_string(), "name is not valid");
    server.restart();
}
