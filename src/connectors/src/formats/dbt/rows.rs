//! What decides a node's rows and is not in its SQL: its settings, its hooks, and the functions that hooks create.

use std::sync::LazyLock;

use lineage_model::{AssetName, words_of};
use regex::Regex;
use serde_json::Value;

use super::artifacts::{Config, Node};
use super::project::Project;
use crate::support::yaml::{word, words};
use crate::template::{from_json, plain_sql, shown};

/// Where a hook that was rendered from a project's files has its template's stand-ins.
pub const STAND_INS: &str = "stand_ins";

/// One that an `on-run-start` hook creates.
pub struct Function {
    /// Without its schema, in lower case.
    name: String,
    lines: Vec<String>,
}

fn line(name: &str, value: &Value) -> Option<String> {
    let mut items: Vec<_> = words(value).iter().map(|item| plain_sql(item)).collect();
    items.sort();
    let text = if value.is_object() { shown(&from_json(value)) } else { items.join(", ") };
    (!text.is_empty() && *value != false).then(|| format!("{name} = {text}"))
}

fn of_config(config: &Config) -> Vec<String> {
    macro_rules! lines {
        ($($name:ident),*) => { [$(line(stringify!($name), &config.$name)),*].into_iter().flatten() };
    }
    let mut all = Vec::from_iter(lines!(sql_header));
    match &*config.materialized {
        // These all hold what the query gives.
        "" | "view" | "table" | "materialized_view" | "dynamic_table" | "seed" => return all,
        other => all.push(format!("materialized = {other}")),
    }
    all.extend(lines!(unique_key, incremental_strategy, incremental_predicates, predicates));
    all.extend(lines!(merge_update_columns, merge_exclude_columns));
    all.extend(lines!(strategy, check_cols, updated_at, hard_deletes, invalidate_hard_deletes, dbt_valid_to_current));
    match config.incremental_strategy.as_str() {
        Some("insert_overwrite") => all.extend(lines!(partition_by, partitions)),
        Some("microbatch") => all.extend(lines!(partition_by, event_time, lookback, begin, batch_size)),
        _ => {}
    }
    all
}

/// A macro that cannot be run is taken to, if it is given the table and its name does not say otherwise.
fn changes_rows(sql: &str, stand_ins: &[String], table: &str) -> bool {
    const UPKEEP: [&str; 8] = ["grant", "index", "vacuum", "analyze", "optimize", "comment", "tag", "_key"];
    static WRITE: LazyLock<Regex> = LazyLock::new(|| {
        let verb = r"\b(?:delete|update|insert|merge|truncate)(?: (?:from|into|overwrite|table|only)\b)*";
        Regex::new(&format!(r#"{verb} ?((?:"[^"]*"|`[^`]*`|[\w.{{}}$-])+)"#)).expect("it is valid")
    });
    let (sql, table) = (sql.to_lowercase(), table.to_lowercase());
    let is_own = |text: &str| words_of(text).any(|word| word == "this" || word == table) || text.ends_with(&table);
    let call = format!("{sql} {}", stand_ins.join(" ").to_lowercase());
    WRITE.captures_iter(&sql).any(|found| is_own(&found[1]))
        || (sql.starts_with('{') && is_own(&call) && !UPKEEP.iter().any(|word| call.contains(word)))
}

impl Project<'_> {
    pub(super) fn stand_ins(&self, id: &str) -> Vec<String> {
        self.artifacts.rendered.get(id).map(|rendered| rendered.stand_ins.clone()).unwrap_or_default()
    }

    pub(super) fn functions(&self, operations: &[(&str, &Node)]) -> Vec<Function> {
        static CREATE: LazyLock<Regex> = LazyLock::new(|| {
            let head = r"(?i)\bcreate (?:\w+ ){0,4}?(?:function|macro) (?:if not exists )?";
            Regex::new(&format!(r#"{head}[^(]*?(\w+)["`]?\("#)).expect("it is valid")
        });
        let mut functions = Vec::new();
        for (id, node) in operations.iter().filter(|(id, _)| id.contains("on-run-start")) {
            let sql = plain_sql(node.sql().unwrap_or(&node.raw_code));
            let heads: Vec<_> = CREATE.captures_iter(&sql).filter_map(|it| it.get(0).zip(it.get(1))).collect();
            for (place, (head, name)) in heads.iter().enumerate() {
                let end = heads.get(place + 1).map_or(sql.len(), |(next, _)| next.start());
                let mut lines = vec![format!("on-run-start = {}", sql[head.start()..end].trim_end_matches(';'))];
                lines.extend(self.stand_ins(id).iter().map(|line| format!("on-run-start: {line}")));
                functions.push(Function { name: name.as_str().to_lowercase(), lines });
            }
        }
        functions
    }

    pub(super) fn settings(&self, id: &str, node: &Node, table: &AssetName, functions: &[Function]) -> Vec<String> {
        let config = &node.config;
        let mut lines = of_config(config);
        if config.incremental_strategy == "microbatch" {
            // Each batch reads only its own span of these.
            let parents = node.depends_on.nodes.iter().filter_map(|id| self.manifest.node(id));
            lines.extend(parents.filter_map(|it| line(&format!("event_time of {}", it.name), &it.config.event_time)));
        }
        for (phase, hooks) in [("pre-hook", &config.pre_hook), ("post-hook", &config.post_hook)] {
            for hook in hooks {
                let (sql, stand_ins) = (plain_sql(&word(hook.get("sql").unwrap_or(hook))), words(&hook[STAND_INS]));
                if changes_rows(&sql, &stand_ins, &table.parts().object) {
                    lines.push(format!("{phase} = {sql}"));
                    lines.extend(stand_ins.iter().map(|line| format!("{phase}: {line}")));
                }
            }
        }
        if !functions.is_empty() {
            let rendered = self.artifacts.rendered.get(id).map(crate::template::Rendered::sql);
            let mut code = plain_sql(rendered.as_deref().or(node.sql()).unwrap_or_default()).to_lowercase();
            // A function may call those that were created before it.
            for Function { name, lines: own } in functions.iter().rev() {
                let calls = |before: &str| words_of(before.trim_end_matches(['"', '`'])).last() == Some(name);
                if code.split('(').any(calls) {
                    code += &own[0].to_lowercase();
                    lines.extend(own.iter().cloned());
                }
            }
        }
        lines.extend(self.stand_ins(id));
        lines
    }
}
