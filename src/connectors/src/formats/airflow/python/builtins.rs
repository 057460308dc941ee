//! What Python's own functions and the usual libraries give, where that can be known.

use super::expressions::{lenient, unknown};
use super::objects::{Instance, is_known, member, text};
use super::{Interpreter, Place};
use crate::support::yaml;
use crate::template::{Arguments, Dict, List, Moment, Outcome, Unknown, Value, from_json, variable_value};

/// The modules whose every value is a date or a span of time.
const CLOCKS: [&str; 5] = ["datetime", "pendulum", "time", "dateutil", "dates"];

impl Interpreter<'_> {
    /// The user's value for `name`, or else a default that says anything, or else the placeholder `shown`.
    pub fn variable(&self, name: &str, shown: &str, default: Option<Value>) -> Value {
        let given = self.variables.get(shown).or(self.variables.get(name)).map(Value::from);
        given.or(default.filter(Value::is_true)).unwrap_or_else(|| Unknown::variable(shown))
    }

    pub(super) fn call_library(&mut self, path: &str, arguments: Arguments) -> Outcome {
        let first = arguments.at(0);
        let mut parts = path.rsplit('.');
        let (name, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let each = |interpreter: &Self, value: &Value| interpreter.items(value, "value");
        Ok(match (owner, name) {
            ("Variable", "get") => {
                let key = text(&arguments.get(0, "key"));
                let default = arguments.optional(1, "default_var").or(arguments.by_name("default"));
                let value = self.variable(&key, &format!("var.value.{key}"), default);
                value
                    .as_str()
                    .filter(|_| arguments.get(2, "deserialize_json").is_true())
                    .map_or(value.clone(), variable_value)
            }
            ("environ", "get") | ("os", "getenv") => {
                self.variable(&text(&first), &text(&first), arguments.optional(1, "default"))
            }
            _ if arguments.by_name("task_id").is_some() => return self.call_airflow(owner, name, arguments),
            _ if path.split('.').any(|part| CLOCKS.contains(&part)) && path != "time.time" => Moment::any(),
            ("time", "time") => 0.into(),
            ("path", "join") | (_, "Path" | "PurePath") => {
                let parts: Vec<_> = arguments.positional.iter().map(text).collect();
                self.library.grow_text(parts.iter().map(String::len).sum(), 0)?;
                parts.join("/").into()
            }
            ("path", "dirname") => self.attribute(&text(&first).into(), "parent"),
            ("path", "basename") => self.attribute(&text(&first).into(), "name"),
            ("path", "splitext") => {
                let path = text(&first);
                let (stem, extension) = path.split_at(path.rfind('.').unwrap_or(path.len()));
                List::of([stem, extension])
            }
            ("os", "listdir") => match self.glob(&format!("{}/*", text(&first)))? {
                paths if is_known(&paths) => {
                    List::of(each(self, &paths)?.iter().map(|path| self.attribute(path, "name")))
                }
                unknown => unknown,
            },
            ("glob", "glob" | "iglob") => self.glob(&text(&first))?,
            (_, "open") => Instance::with("file", Dict::of([("path", text(&first))])),
            ("json" | "yaml", "load" | "loads" | "safe_load" | "full_load") => {
                let written = self.call_on_file(&first, "read", &arguments)?.unwrap_or(first);
                let parsed = written.as_str().and_then(|written| yaml::parse(written).ok());
                self.library.spend(written.len().unwrap_or(0))?;
                parsed.map_or_else(unknown, |parsed| from_json(&parsed))
            }
            ("path", "abspath" | "realpath" | "normpath") | (_, "dedent" | "cleandoc" | "text" | "Param") => {
                arguments.get(0, "default")
            }
            ("copy", "copy" | "deepcopy") => lenient(self.library.method(&first, "copy", Arguments::default()))?,
            ("", "str") => text(&first).into(),
            ("", _) if arguments.positional.iter().any(|value| !is_known(value)) => unknown(),
            ("", "list" | "tuple" | "set") => List::of(each(self, &first)?),
            ("", "enumerate") => {
                let start = arguments.get(1, "start").as_i64().unwrap_or(0);
                List::of(
                    each(self, &first)?.into_iter().zip(start..).map(|(item, place)| List::of([place.into(), item])),
                )
            }
            ("", "len" | "int" | "round" | "bool" | "sorted" | "reversed" | "zip") => {
                let filter = [("len", "length"), ("sorted", "sort"), ("reversed", "reverse")];
                let filter = filter.iter().find(|(own, _)| *own == name).map_or(name, |(_, filter)| filter);
                lenient(self.library.filter(filter, first, Arguments::of(arguments.positional.iter().skip(1))))?
            }
            ("", _) if let Some(outcome) = self.library.function(name, &arguments) => lenient(outcome)?,
            _ => return self.call_airflow(owner, name, arguments),
        })
    }

    fn glob(&self, pattern: &str) -> Outcome {
        const STEPS: usize = 5000;
        self.library.spend(STEPS)?;
        Ok(Some(self.files.matching(pattern)).filter(|paths| !paths.is_empty()).map_or_else(unknown, List::of))
    }

    /// For a file that is open, or a `Path`. None for any other method.
    pub(super) fn call_on_file(&mut self, owner: &Value, name: &str, arguments: &Arguments) -> Outcome<Option<Value>> {
        let is_open = Instance::of(owner).is_some_and(|instance| instance.class == "file");
        let path = if is_open { member(owner, "path").unwrap_or_default() } else { owner.clone() };
        let Some(path) = path.as_str() else { return Ok(None) };
        let first = text(&arguments.at(0));
        Ok(Some(match name {
            "read" | "read_text" => {
                let file = self.files.find(&self.place.file, path);
                let Some((text, file)) = file.and_then(|file| Some((file.read_text(|_| ()).ok()?, file))) else {
                    return Ok(Some(Unknown::variable(path)));
                };
                self.library.grow_text(text.len(), text.len())?;
                self.places.insert(text.as_str().into(), Place { file, line: 1 });
                text.into()
            }
            "open" => Instance::with("file", Dict::of([("path", path)])),
            "resolve" | "absolute" | "as_posix" => owner.clone(),
            "joinpath" => format!("{path}/{first}").into(),
            "glob" => self.glob(&format!("{path}/{first}"))?,
            "rglob" => self.glob(&format!("{path}/**/{first}"))?,
            "iterdir" => self.glob(&format!("{path}/*"))?,
            _ => return Ok(None),
        }))
    }
}
