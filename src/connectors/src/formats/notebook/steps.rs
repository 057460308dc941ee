//! The Python that leads to a write. A script's SQL shows which tables a frame came from, and not what was done to it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use recursive::recursive;
use regex::Regex;
use tree_sitter::Node;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// A statement that only shows something.
static SHOWS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(print|display|(self\.)?_?(?i:log|logger|logging)\.\w+)$|\.(show|display|printSchema)$")
});
/// A name under which, or a function to which, a credential is given.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)(password|passwd|pwd|secret|token|credentials?|(api|access|private|account)[_.]?key|connect|create_engine|login)["']?$"#,
    )
});
/// It is in the script, and is compared as SQL.
static SQL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?is)^\w*["']+(\s|\\n|--[^\n]*\n|/\*.*?\*/)*(select\s.*\bfrom|with\s.*\bselect|insert\s+(into|overwrite)|merge\s+into|create\s.*\b(table|view)|delete\s+from|update\s.*\bset)\s"#,
    )
});

/// A statement of a cell, with all that is in it.
#[derive(Default)]
pub struct Step {
    /// Its tokens in one layout, with a line for each statement.
    code: String,
    uses: BTreeSet<String>,
    sets: BTreeSet<String>,
    writes: bool,
}

fn all_children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

impl Step {
    pub fn of(statement: Node<'_>, source: &str, writes: bool) -> Self {
        let mut step = Self { writes, ..Self::default() };
        step.add(statement, source, 0);
        step
    }

    fn push(&mut self, token: &str) {
        let is_word = |letter: char| letter.is_alphanumeric() || "_\"".contains(letter);
        if token.starts_with([')', ']', '}']) && self.code.ends_with(',') {
            self.code.pop();
        } else if self.code.ends_with(',') || (self.code.ends_with(is_word) && token.starts_with(is_word)) {
            self.code.push(' ');
        }
        self.code.push_str(token);
    }

    /// Of `a.b[c], d`, these are `a` and `d`.
    #[recursive]
    fn set(&mut self, target: Node<'_>, source: &str) {
        match target.kind() {
            "identifier" => _ = self.sets.insert(source.get(target.byte_range()).unwrap_or_default().into()),
            "attribute" | "subscript" => target.child(0).into_iter().for_each(|owner| self.set(owner, source)),
            _ => all_children(target).into_iter().for_each(|part| self.set(part, source)),
        }
    }

    #[recursive]
    fn add(&mut self, node: Node<'_>, source: &str, depth: usize) {
        let written = |node: Node<'_>| source.get(node.byte_range()).unwrap_or_default();
        let field = |node: Node<'_>, name| node.child_by_field_name(name).map_or("", written);
        let parts = all_children(node);
        let kind_at = |place: usize| parts.get(place).map_or("", Node::kind);
        match node.kind() {
            "expression_statement" if kind_at(0) == "string" => return,
            "expression_statement" if SHOWS.is_match(parts.first().map_or("", |it| field(*it, "function"))) => return,
            "identifier" => _ = self.uses.insert(written(node).into()),
            "assignment" | "augmented_assignment" | "for_statement" | "function_definition" | "class_definition" => {
                let target = node.child_by_field_name("left").or(node.child_by_field_name("name"));
                target.into_iter().for_each(|target| self.set(target, source));
            }
            "keyword_argument" | "pair" if parts.first().is_some_and(|key| CREDENTIAL.is_match(written(*key))) => {
                return self.push("…");
            }
            "argument_list" if kind_at(2) == "," && CREDENTIAL.is_match(written(parts[1])) => return self.push("(…)"),
            "call" if let Some(function) = node.child_by_field_name("function") => {
                let method = field(function, "attribute");
                if CREDENTIAL.is_match(if method.is_empty() { written(function) } else { method }) {
                    self.add(function, source, depth);
                    return self.push("(…)");
                }
                if matches!(method, "append" | "extend" | "insert" | "update" | "add")
                    || field(node, "arguments").contains("inplace")
                {
                    self.set(function, source);
                }
            }
            "parenthesized_expression" if matches!(kind_at(1), "call" | "attribute" | "string" | "identifier") => {
                return self.add(parts[1], source, depth);
            }
            "string" => {
                let is_sql = SQL.is_match(written(node));
                self.push(if is_sql { "\"SQL" } else { "\"" });
                for part in parts {
                    match part.kind() {
                        "interpolation" => self.add(part, source, depth),
                        "string_content" if !is_sql => self.code.push_str(&written(part).replace('\n', " ")),
                        _ => {}
                    }
                }
                return self.code.push('"');
            }
            "block" => {
                for statement in parts {
                    self.code.extend(["\n", &"  ".repeat((depth + 1).min(20))]);
                    self.add(statement, source, depth + 1);
                }
                return self.code.push('\n');
            }
            _ => {}
        }
        if node.child_count() == 0 {
            self.push(written(node));
        }
        for part in parts {
            self.add(part, source, depth);
        }
    }
}

/// The lines of the steps that write, that call a function which does, or that set a name which these use.
pub fn leading_to_writes(mut steps: Vec<Step>) -> Vec<String> {
    let mut writers = BTreeSet::new();
    for step in &mut steps {
        step.writes |= step.uses.iter().any(|name| writers.contains(name));
        if step.writes && ["def ", "class "].iter().any(|word| step.code.starts_with(word)) {
            writers.extend(step.code.split([' ', '(', ':']).nth(1).map(String::from));
        }
    }
    let mut needed = BTreeSet::new();
    let mut kept = Vec::new();
    for step in steps.iter().rev() {
        if step.writes || step.sets.iter().any(|name| needed.contains(name)) {
            needed.extend(&step.uses);
            kept.push(&step.code);
        }
    }
    kept.iter().rev().flat_map(|code| code.lines()).filter(|line| !line.trim().is_empty()).map(String::from).collect()
}
