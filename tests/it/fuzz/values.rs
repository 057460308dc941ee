//! Names, patterns, cursors, ids, times and lengths of time.

use base64::prelude::*;
use fastrand::Rng;
use serde_json::json;

use super::{ask, cases, mutant};
use crate::limits::Capped;
use crate::support::*;

const IN_NAMES: &str = ". . \" \" \"\" @ * / = \\ \0 \n \t é İ ß 😀 \u{a0} \u{feff} ${ a Z 7";
const IN_NUMBERS: &str = "0 9 f - + _ @ . : é \0 18446744073709551615 99999999999999999999999 4294967295";

fn quoted(part: &str) -> String {
    format!("\"{}\"", part.replace('"', "\"\""))
}

/// Checks that the cases were not nearly all of one kind.
#[track_caller]
fn assert_mixed(taken: usize) {
    assert!((cases() / 50..cases() - cases() / 50).contains(&taken), "{taken} of {} were taken", cases());
}

#[test]
fn any_parts_make_a_name_that_reads_back_as_those_parts() {
    let server = Capped::start("");
    let mut rng = Rng::with_seed(1);
    let mut part = |n: usize| format!("{}{n}", mutant("ab", IN_NAMES, &mut rng).replace(['\0', '$', '{'], ""));
    let all: Vec<_> = (0..cases()).map(|n| [part(n), part(n), part(n), part(n)]).collect();
    let name = |parts: &[String]| parts.iter().map(|part| quoted(part)).collect::<Vec<_>>().join(".");
    let asset = |parts: &[String; 4]| json!({ "name": name(&parts[..3]), "columns": [{ "name": parts[3] }] });
    server.import(json!({ "assets": all.iter().map(asset).collect::<Vec<_>>() }));
    let document = "query($it: String!) { column(name: $it) { name fullName asset { catalog schema object } } }";
    for parts in all {
        let column = ask(&server, document, &name(&parts)).unwrap()["column"].take();
        let read = ["asset.catalog", "asset.schema", "asset.object", "name"].map(|path| texts(&column, path).remove(0));
        assert_eq!(read, parts);
        assert_eq!(ask(&server, document, column["fullName"].as_str().unwrap()).unwrap()["column"], column);
    }
}

#[test]
fn a_damaged_name_is_refused_or_has_a_printed_form_that_finds_it() {
    let server = Capped::start("");
    let mut rng = Rng::with_seed(2);
    let seeds =
        ["shop.raw.orders", "ml.prod.churn@3", r#"kafka.broker."orders.v1""#, "s3.lake.gold/dt=1", r#"a."b ""c""".d"#];
    let upsert =
        "mutation($it: String!) { assetUpsert(input: { name: $it }) { asset { id name } userErrors { code } } }";
    let taken = (0..cases()).filter(|_| {
        let name = mutant(rng.choice(seeds).unwrap(), IN_NAMES, &mut rng);
        for read in ["column(name: $it) { id }", "suggestions(name: $it)", "search(text: $it) { totalCount }"] {
            let answer = ask(&server, &format!("query($it: String!) {{ {read} }}"), &name);
            assert!(answer.is_ok() || answer == Err("BAD_USER_INPUT".into()), "{name:?}: {answer:?}");
        }
        let asset = ask(&server, upsert, &name).unwrap()["assetUpsert"]["asset"].take();
        asset["name"]
            .as_str()
            .inspect(|printed| assert_eq!(server.asset(printed, "id name"), asset, "{name:?}"))
            .is_some()
    });
    assert_mixed(taken.count());
}

#[test]
fn a_pattern_matches_what_a_regular_expression_does() {
    let server = Capped::start("");
    let mut rng = Rng::with_seed(3);
    let mut word = |letters: &str| -> String {
        (0..rng.usize(1..4)).map(|_| rng.choice(letters.chars().collect::<Vec<_>>()).unwrap()).collect()
    };
    let names: std::collections::BTreeSet<_> = (0..60).map(|_| [(); 3].map(|()| word("aé")).join(".")).collect();
    server.import(json!({ "assets": names.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>() }));
    let patterns: Vec<_> =
        (0..cases()).map(|n| (0..=n % 3).map(|_| word("aÉ***")).collect::<Vec<_>>().join(".")).collect();
    let document = "query($it: String) { assets(filter: { pattern: $it }) { nodes { name } } }";
    let mut matching = 0;
    for pattern in patterns {
        let found =
            ask(&server, document, &pattern).map(|data| texts(&data, "assets.nodes.name").into_iter().collect());
        let is_short = pattern.split('.').count() < 3;
        let body = pattern.to_lowercase().replace('.', r"\.").replace('*', "[^.]*");
        let rule = regex::Regex::new(&format!("^{body}{}$", if is_short { ".*" } else { "" })).unwrap();
        let expected: std::collections::BTreeSet<_> =
            names.iter().filter(|name| rule.is_match(name)).cloned().collect();
        matching += usize::from(!expected.is_empty());
        assert_eq!(
            found,
            if is_short && !pattern.ends_with('*') { Err("BAD_USER_INPUT".into()) } else { Ok(expected) },
            "{pattern}"
        );

        let damaged = mutant(&pattern, IN_NAMES, &mut rng);
        assert!(ask(&server, document, &damaged).err().is_none_or(|code| code == "BAD_USER_INPUT"), "{damaged:?}");
    }
    assert_mixed(matching);
}

#[test]
fn a_damaged_cursor_is_refused_or_leads_to_part_of_the_same_list() {
    let server = Capped::start("");
    let mut rng = Rng::with_seed(4);
    server.link(&[("d.s.a", "d.s.b"), ("d.s.b", "d.s.c"), ("d.s.b", "d.s.d")]);
    server.link(&[("d.s.d", "d.s.e")]);
    let lists = [
        ("assets(after: $it) { edges { cursor node { name } } }", "assets", "name"),
        ("search(text: \"d\", after: $it) { edges { cursor node { id } } }", "search", "id"),
        ("changes(after: $it) { edges { cursor node { summary } } }", "changes", "summary"),
        ("diff(from: \"0\", after: $it) { edges { cursor node { summary } } }", "diff", "summary"),
    ];
    for (list, field, leaf) in lists {
        let document = format!("query($it: String) {{ {list} }}");
        let whole = server.query(&document);
        let items = format!("{field}.edges.node.{leaf}");
        let cursors = texts(&whole, &format!("{field}.edges.cursor"));
        let refused = (0..cases() / 2).filter(|_| {
            let cursor = rng.choice(&cursors).unwrap();
            let damaged = match BASE64_URL_SAFE_NO_PAD.decode(cursor) {
                Ok(mut bytes) if leaf != "summary" && rng.bool() => {
                    let at = rng.usize(..bytes.len());
                    bytes.splice(at..=at, vec![rng.u8(..); rng.usize(..12)]);
                    BASE64_URL_SAFE_NO_PAD.encode(bytes)
                }
                _ => mutant(cursor, IN_NUMBERS, &mut rng),
            };
            let answer = ask(&server, &document, &damaged);
            match &answer {
                Ok(rest) => assert!(texts(&whole, &items).ends_with(&texts(rest, &items)), "{damaged:?}"),
                Err(code) => assert_eq!(code, "BAD_CURSOR", "{damaged:?}"),
            }
            answer.is_err()
        });
        assert!(refused.count() > 0);
    }
}

#[test]
fn a_damaged_id_finds_nothing_or_a_thing_of_that_id() {
    let server = Capped::start("");
    let mut rng = Rng::with_seed(5);
    server.define("t", "create table s.b as select x from s.a");
    server.import(json!({ "runs": [{ "task": { "name": "t" }, "runId": "1", "state": "FAILED" }], "modelVersions": [{ "model": "m.s.m", "version": "1" }] }));
    let all = server.query(
        r#"{ assets { nodes { id columns { nodes { id } } } } task(name: "t") { id runs { nodes { id } } }
             model(name: "m.s.m") { id } asset(name: "db.s.a", asOf: "1") { id } }"#,
    );
    let paths =
        ["assets.nodes.id", "assets.nodes.columns.nodes.id", "task.id", "task.runs.nodes.id", "model.id", "asset.id"];
    let ids = paths.map(|path| texts(&all, path)).concat();
    let pieces = format!("{IN_NUMBERS} asset_ run_ column_ model_ task_");
    for _ in 0..cases() {
        let id = mutant(rng.choice(&ids).unwrap(), &pieces, &mut rng);
        let found = ask(&server, "query($it: ID!) { node(id: $it) { id } }", &id).unwrap();
        // An id may name a revision, and a number has several spellings.
        let key = |id: &str| id.split('@').next().unwrap().replace(['+', '0'], "");
        assert!(found["node"]["id"].as_str().is_none_or(|own| key(own) == key(&id)), "{id:?}: {found}");
    }
}

#[test]
fn a_time_is_refused_or_is_printed_as_one_that_means_the_same() {
    let server = Capped::start("");
    let mut rng = Rng::with_seed(6);
    let seeds = [
        "2025-01-31T08:00:00Z",
        "2025-01-31 08:00:00.123456789+05:30",
        "2016-12-31T23:59:60",
        "1999-12-31",
        "+20250-01-31T08:00Z",
    ];
    let report = "mutation($it: DateTime!) { runReport(input: { task: { name: \"TASK\" }, runId: \"1\", state: SUCCEEDED, at: $it }) { revision } }";
    let stored = |task: &str, time: &str| {
        ask(&server, &report.replace("TASK", task), time)
            .inspect_err(|code| assert_eq!(code, "BAD_USER_INPUT"))
            .ok()?;
        let runs = server.query(&format!("{{ task(name: \"{task}\") {{ runs {{ nodes {{ endedAt }} }} }} }}"));
        // A run in the future is refused too, as a user error.
        runs["task"].is_object().then(|| texts(&runs, "task.runs.nodes.endedAt").remove(0))
    };
    let taken = (0..cases()).filter(|n| {
        let time = mutant(rng.choice(seeds).unwrap(), "0 1 2 5 9 9 - + : . T Z é \0 99999999999", &mut rng);
        let past = ask(&server, "query($it: Moment) { catalogs(asOf: $it) { name } }", &time);
        assert!(past.err().is_none_or(|code| ["BAD_USER_INPUT", "NOT_FOUND"].contains(&&*code)), "{time:?}");
        let Some(printed) = stored(&format!("a{n}"), &time) else { return false };
        assert!(chrono::DateTime::parse_from_rfc3339(&printed).is_ok(), "{time:?} became {printed}");
        if let Ok(known) = chrono::DateTime::parse_from_rfc3339(&time) {
            let read = chrono::DateTime::parse_from_rfc3339(&printed).unwrap();
            assert_eq!(read.timestamp_micros(), known.timestamp_micros().max(1), "{time:?}");
        }
        assert_eq!(stored(&format!("b{n}"), &printed), Some(printed));
        true
    });
    assert_mixed(taken.count());
}

#[test]
fn a_length_of_time_is_refused_or_is_as_long_as_it_says() {
    let folder = Folder::new();
    let mut rng = Rng::with_seed(7);
    let rule = regex::Regex::new(r"^ *\+?([0-9]+) *(ms|s|m|h|d|w) *$").unwrap();
    let units = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000), ("w", 604_800_000)];
    for _ in 0..cases() / 3 {
        let text = mutant(rng.choice(["30d", "1500ms", "4294967295w"]).unwrap(), "0 1 9 - + . m s h é", &mut rng);
        let expected = rule.captures(&text).and_then(|found| {
            let (_, millis) = units.iter().find(|(unit, _)| *unit == &found[2])?;
            Some(u64::from(found[1].parse::<u32>().ok()?) * millis / 1_000)
        });
        let output = folder.run(&["token", &format!("--ttl={text}")]);
        let lifetime = output.stdout.split('.').nth(1).map(|claims| {
            let claims: serde_json::Value =
                serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
            claims["exp"].as_u64().unwrap() - claims["iat"].as_u64().unwrap()
        });
        assert_eq!((lifetime, output.status), (expected, if expected.is_some() { 0 } else { 2 }), "{text:?}");
    }
}
