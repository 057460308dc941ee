//! Follows strings and data frames through Python's variables, as far as can be known without running it.

use std::collections::BTreeMap;
use std::rc::Rc;

use recursive::recursive;
use tree_sitter::{Node, Parser, Tree};

use super::calls::{Arguments, Options};
use super::script::{Frame, Script, Writing};
use super::steps::Step;
use super::strings;
use crate::runner::Cause;
use crate::support::python::unescape;

const INVALID_PYTHON: Cause = Cause {
    what: "a cell is not valid Python",
    fix: "correct the cell, or mark its language with a magic such as %sql",
};

/// A longer string is taken as unknown: a few lines can double one without end.
const MAX_TEXT_LENGTH: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub enum Value {
    /// Its parts that are not known are `${placeholders}`.
    Text(Rc<str>),
    /// Or a list or function that gives frames.
    Frame(Frame),
    Reader(Options),
    Writer(Frame, Options),
    /// A Delta table, and what is being merged into it.
    Delta(Option<String>, Frame),
    /// With the name that it goes by.
    Unknown(String),
}

impl Value {
    pub fn text(text: &str) -> Self {
        if text.len() > MAX_TEXT_LENGTH { Self::unnamed() } else { Self::Text(text.into()) }
    }

    pub fn unnamed() -> Self {
        Self::Unknown("value".into())
    }

    pub fn to_text(&self) -> String {
        match self {
            Self::Text(text) => text.to_string(),
            Self::Unknown(name) => format!("${{{name}}}"),
            _ => Self::unnamed().to_text(),
        }
    }

    pub fn frame(&self) -> Option<&Frame> {
        match self {
            Self::Frame(frame) | Self::Writer(frame, _) => Some(frame),
            _ => None,
        }
    }

    /// What any other operation makes of these values.
    pub fn computed_from<'v>(values: impl IntoIterator<Item = &'v Self>) -> Self {
        let frames: Vec<_> = values.into_iter().filter_map(Self::frame).collect();
        if frames.is_empty() { Self::unnamed() } else { Self::Frame(Frame::computed_from(frames)) }
    }
}

pub struct Interpreter<'a> {
    pub script: Script<'a>,
    pub steps: Vec<Step>,
    variables: BTreeMap<String, Value>,
    /// What the function that is being read returns.
    returned: Vec<Value>,
    source: Rc<str>,
    first_line: usize,
}

fn parse(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    parser.parse(source, None)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

impl<'a> Interpreter<'a> {
    pub fn new(script: Script<'a>) -> Self {
        Self {
            script,
            steps: Vec::new(),
            variables: BTreeMap::new(),
            returned: Vec::new(),
            source: "".into(),
            first_line: 1,
        }
    }

    pub fn run_cell(&mut self, cell: &str, first_line: usize) {
        let mut tree = parse(cell);
        self.source = cell.into();
        self.first_line = first_line;
        if tree.as_ref().is_some_and(|tree| tree.root_node().has_error()) {
            self.source = strings::without_magics(cell).into();
            tree = parse(&self.source);
        }
        let Some(tree) = tree else {
            return self.script.problem(INVALID_PYTHON, "the Python could not be parsed".into());
        };
        if let Some(broken) = children(tree.root_node()).into_iter().chain([tree.root_node()]).find(Node::has_error) {
            self.go_to(broken);
            self.script
                .problem(INVALID_PYTHON, "this is not valid Python, so what it reads or writes may be missing".into());
        }
        for statement in children(tree.root_node()) {
            let before = self.script.writes;
            self.evaluate(statement);
            self.steps.push(Step::of(statement, &self.source, self.script.writes > before));
        }
    }

    pub fn run_sql_cell(&mut self, variable: &str, sql: &str) {
        self.variables.insert(variable.into(), Value::Frame(self.script.run(sql)));
    }

    fn go_to(&mut self, node: Node<'_>) {
        self.script.go_to(self.first_line + node.start_position().row);
    }

    fn written(&self, node: Node<'_>) -> String {
        self.source.get(node.byte_range()).unwrap_or_default().to_owned()
    }

    fn written_field(&self, node: Node<'_>, field: &str) -> String {
        node.child_by_field_name(field).map(|child| self.written(child)).unwrap_or_default()
    }

    fn field(&mut self, node: Node<'_>, field: &str) -> Value {
        node.child_by_field_name(field).map_or_else(Value::unnamed, |child| self.evaluate(child))
    }

    fn each(&mut self, node: Node<'_>) -> Vec<Value> {
        children(node).into_iter().map(|child| self.evaluate(child)).collect()
    }

    #[recursive]
    fn evaluate(&mut self, node: Node<'_>) -> Value {
        match node.kind() {
            "string" => self.string(node),
            "concatenated_string" => Value::text(&self.each(node).iter().map(Value::to_text).collect::<String>()),
            "integer" | "true" | "false" => Value::text(&self.written(node)),
            "identifier" => self.variable(self.written(node)),
            "parenthesized_expression" | "await" => self.each(node).pop().unwrap_or_else(Value::unnamed),
            "attribute" => self.attribute(node),
            "call" => self.call(node),
            "binary_operator" | "augmented_assignment" => self.operation(node),
            "assignment" => {
                let value = self.field(node, "right");
                self.assign(node.child_by_field_name("left"), value)
            }
            "return_statement" => {
                let values = self.each(node);
                self.returned.extend(values);
                Value::unnamed()
            }
            "block" => self.branch(node),
            "for_statement" | "for_in_clause" => {
                let members = Value::computed_from([&self.field(node, "right")]);
                self.assign(node.child_by_field_name("left"), members);
                self.field(node, "body")
            }
            "list_comprehension" | "generator_expression" | "dictionary_comprehension" | "set_comprehension" => {
                // The loop stands after the expression that uses its variable.
                let values: Vec<_> = children(node).into_iter().rev().map(|child| self.evaluate(child)).collect();
                Value::computed_from(&values)
            }
            "with_statement" => self.with(node),
            "function_definition" => self.function(node),
            "decorated_definition" => self.decorated(node),
            _ => Value::computed_from(&self.each(node)),
        }
    }

    fn variable(&self, name: String) -> Value {
        self.variables.get(&name).cloned().unwrap_or(Value::Unknown(name))
    }

    fn string(&mut self, node: Node<'_>) -> Value {
        let mut text = String::new();
        let mut prefix = String::new();
        for part in children(node) {
            match part.kind() {
                "string_start" => prefix = self.written(part).to_ascii_lowercase(),
                "string_content" => text += &unescape(&self.written(part), &prefix),
                "interpolation" if text.len() <= MAX_TEXT_LENGTH => text += &self.field(part, "expression").to_text(),
                _ => {}
            }
        }
        Value::text(&text)
    }

    fn attribute(&mut self, node: Node<'_>) -> Value {
        match (self.field(node, "object"), self.written_field(node, "attribute").as_str()) {
            (Value::Frame(frame), "write" | "writeStream") => Value::Writer(frame, Options::default()),
            (_, "write" | "writeStream") => Value::Writer(Frame::default(), Options::default()),
            (Value::Unknown(_), "read" | "readStream") => Value::Reader(Options::default()),
            (frame @ Value::Frame(_), _) => Value::computed_from([&frame]),
            (_, name) => self.variables.get(&self.written(node)).cloned().unwrap_or(Value::Unknown(name.into())),
        }
    }

    fn call(&mut self, node: Node<'_>) -> Value {
        let Some(function) = node.child_by_field_name("function") else { return Value::unnamed() };
        let (receiver, name) = match function.kind() {
            "attribute" => (self.field(function, "object"), self.written_field(function, "attribute")),
            "identifier" => (self.evaluate(function), self.written(function)),
            _ => (self.evaluate(function), String::new()),
        };
        let mut arguments = Arguments::default();
        let list = node.child_by_field_name("arguments");
        let given = list.map(|list| if list.kind() == "argument_list" { children(list) } else { vec![list] });
        for argument in given.iter().flatten() {
            if argument.kind() == "keyword_argument" {
                arguments.named.insert(self.written_field(*argument, "name"), self.field(*argument, "value"));
            } else {
                arguments.positional.push(self.evaluate(*argument));
            }
        }
        self.go_to(given.and_then(|given| given.first().copied()).or(list).unwrap_or(node));
        let result = self.script.call(&receiver, &name, &arguments);
        let changes_receiver =
            matches!(&*name, "append" | "extend" | "insert") || arguments.named.contains_key("inplace");
        if changes_receiver && result.frame().is_some() {
            self.assign(function.child_by_field_name("object"), result.clone());
        }
        result
    }

    fn operation(&mut self, node: Node<'_>) -> Value {
        let left = self.field(node, "left");
        let right = match node.child_by_field_name("right") {
            Some(tuple) if tuple.kind() == "tuple" => self.each(tuple),
            _ => vec![self.field(node, "right")],
        };
        let value = match (&left, self.written_field(node, "operator").trim_end_matches('='), &right[..]) {
            (Value::Text(_), "+", [right]) | (Value::Unknown(_), "+", [right @ Value::Text(_)]) => {
                Value::text(&(left.to_text() + &right.to_text()))
            }
            (Value::Text(template), "%", values) => {
                Value::text(&strings::percent(template, &values.iter().map(Value::to_text).collect::<Vec<_>>()))
            }
            _ => Value::computed_from(right.iter().chain([&left])),
        };
        self.assign(node.child_by_field_name("left").filter(|_| node.kind() == "augmented_assignment"), value)
    }

    #[recursive]
    fn assign(&mut self, target: Option<Node<'_>>, value: Value) -> Value {
        let Some(target) = target else { return value };
        match target.kind() {
            "identifier" | "attribute" if matches!(value, Value::Unknown(_)) => {
                _ = self.variables.remove(&self.written(target))
            }
            "identifier" | "attribute" => _ = self.variables.insert(self.written(target), value.clone()),
            // Setting a column changes its frame.
            "subscript" => {
                let changed = Value::computed_from([&self.field(target, "value"), &value]);
                let whole = target.child_by_field_name("value");
                let is_indexer =
                    |whole: &Node<'_>| matches!(&*self.written_field(*whole, "attribute"), "loc" | "iloc" | "at");
                self.assign(
                    whole.filter(is_indexer).and_then(|whole| whole.child_by_field_name("object")).or(whole),
                    changed,
                );
            }
            _ => children(target)
                .into_iter()
                .for_each(|part| _ = self.assign(Some(part), Value::computed_from([&value]))),
        }
        value
    }

    /// A block may or may not run, so what it changes is afterwards either value: any frame's sources, and no text.
    fn branch(&mut self, block: Node<'_>) -> Value {
        let before = self.variables.clone();
        self.each(block);
        for (name, earlier) in before {
            let now = self.variable(name.clone());
            if now != earlier {
                let either = Value::computed_from([&earlier, &now]);
                self.variables
                    .insert(name.clone(), if either.frame().is_some() { either } else { Value::Unknown(name) });
            }
        }
        Value::unnamed()
    }

    /// Its block always runs.
    fn with(&mut self, node: Node<'_>) -> Value {
        children(node).into_iter().for_each(|part| _ = self.each(part));
        Value::unnamed()
    }

    /// Its body is read once, where it stands, knowing nothing of its arguments. Its name then stands for its result.
    fn function(&mut self, node: Node<'_>) -> Value {
        let outside = self.variables.clone();
        let returned_outside = std::mem::take(&mut self.returned);
        for parameter in node.child_by_field_name("parameters").map(children).unwrap_or_default() {
            self.variables.remove(&self.written(parameter.named_child(0).unwrap_or(parameter)));
        }
        node.child_by_field_name("body").map(|body| self.each(body));
        self.variables = outside;
        let result = match &std::mem::replace(&mut self.returned, returned_outside)[..] {
            [only @ Value::Frame(_)] => only.clone(),
            several => Value::computed_from(several),
        };
        self.assign(node.child_by_field_name("name"), result)
    }

    /// In a declarative pipeline, `@dlt.table` makes a table of what its function returns.
    fn decorated(&mut self, node: Node<'_>) -> Value {
        let Some(definition) = node.child_by_field_name("definition") else { return Value::unnamed() };
        let frame = self.evaluate(definition).frame().cloned().unwrap_or_default();
        for decorator in children(node).into_iter().filter(|child| child.kind() == "decorator") {
            let writing = match self.written(decorator).split('(').next().unwrap_or_default().trim() {
                "@dlt.table" | "@dp.table" | "@dp.materialized_view" => Writing::Replace,
                "@dlt.view" | "@dp.temporary_view" => Writing::TemporaryView,
                _ => continue,
            };
            let arguments = decorator.named_child(0).and_then(|call| call.child_by_field_name("arguments"));
            let is_name = |argument: &Node<'_>| matches!(&*self.written_field(*argument, "name"), "name" | "");
            let name = match arguments.map(children).unwrap_or_default().into_iter().find(is_name) {
                Some(name) => self.evaluate(name.child_by_field_name("value").unwrap_or(name)).to_text(),
                None => self.written_field(definition, "name"),
            };
            let table = self.script.table(&name);
            self.script.write(&frame, table, writing);
        }
        Value::unnamed()
    }
}
