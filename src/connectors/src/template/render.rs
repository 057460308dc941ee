//! Running a template's statements.

use std::sync::Arc;

use minijinja::value::Object;
use minijinja::{Error, ErrorKind, State, Value};
use recursive::recursive;

use super::branches::Guesses;
use super::rendered::Output;
use super::stand_ins::StandIns;
use super::tree::{Action, Expr, Loop, Statement};
use super::{Callable, Dict, Doubt, Failure, Host, Library, Macro, Outcome, Stop, Template, Text, Unknown};

/// Of macros and includes within each other.
const MAX_DEPTH: usize = 100;

/// One for each file, whose fuel it holds.
pub struct Renderer<'h> {
    pub library: Library,
    pub(super) host: &'h dyn Host,
    /// The macros and includes that are running, the outermost first.
    pub(super) callers: Vec<Arc<str>>,
    /// Of the file's own statement that is running.
    pub(super) line: u32,
    pub(super) guesses: Guesses,
    pub(super) doubts: Vec<Doubt>,
    pub(super) stand_ins: StandIns,
    pub(super) is_past_limit: bool,
    scopes: Vec<Scope>,
    current: usize,
    /// A macro may still look into the scopes before this one.
    first_free_scope: usize,
    /// What the templates that extend the running one put in place of its blocks.
    blocks: Vec<Arc<Macro>>,
}

#[derive(Default)]
struct Scope {
    names: Vec<(Arc<str>, Value)>,
    /// Of the names whose values are made from stand-ins.
    forms: Vec<(Arc<str>, Arc<str>)>,
    parent: Option<usize>,
}

impl<'h> Renderer<'h> {
    pub fn new(host: &'h dyn Host) -> Self {
        Self {
            library: Library::default(),
            host,
            callers: Vec::new(),
            line: 1,
            guesses: Guesses::default(),
            doubts: Vec::new(),
            stand_ins: StandIns::default(),
            is_past_limit: false,
            scopes: vec![Scope::default()],
            current: 0,
            first_free_scope: 1,
            blocks: Vec::new(),
        }
    }

    /// One way, whatever is unknown.
    pub fn render(&mut self, template: &Template) -> Result<Text, Failure> {
        let mut output = Output::with_lines();
        self.blocks.clear();
        self.stand_ins.count = 0;
        let outcome = self.in_scope(None, |renderer| renderer.run(&template.body, &mut output));
        self.finish(outcome.map(|()| Value::UNDEFINED)).map(|_| output.into_text())
    }

    /// What a call or a template came to, for a caller that is no template.
    pub fn finish(&mut self, outcome: Outcome) -> Result<Value, Failure> {
        self.is_past_limit |= matches!(outcome, Err(Stop::Limit(_)));
        match outcome {
            Ok(value) | Err(Stop::Return(value)) => Ok(value),
            Err(Stop::Break | Stop::Continue) => Ok(Value::UNDEFINED),
            Err(Stop::Error(message) | Stop::Limit(message)) => Err(Failure { line: self.line, message }),
        }
    }

    /// A text that is a template itself, such as a setting. One that is a single expression keeps its type.
    pub fn value_of(&mut self, text: &str) -> Outcome {
        if !super::has_tags(text) {
            return Ok(text.into());
        }
        self.library.spend(text.len())?;
        let template = Template::parse(text, 1).map_err(|failure| Stop::Error(failure.message))?;
        self.nested(&"".into(), None, |renderer| match template.only_expression() {
            Some(expression) => renderer.evaluate(expression),
            None => renderer.capture(&template.body),
        })
    }

    /// The macro that the file itself called, on the way to what is running now.
    pub fn outermost_macro(&self) -> Option<&str> {
        self.callers.iter().map(|name| &**name).find(|name| !name.is_empty())
    }

    pub(super) fn lookup(&self, name: &str) -> Value {
        let mut scope = self.scopes.get(self.current);
        while let Some(Scope { names, parent, .. }) = scope {
            if let Some((_, value)) = names.iter().find(|(own, _)| **own == *name) {
                return value.clone();
            }
            scope = parent.and_then(|parent| self.scopes.get(parent));
        }
        match name {
            "kwargs" => Dict::empty(),
            _ => self.host.lookup(name).unwrap_or_default(),
        }
    }

    pub(super) fn form_of_name(&self, name: &str) -> Option<Arc<str>> {
        let mut scopes = std::iter::successors(self.scopes.get(self.current), |scope| self.scopes.get(scope.parent?));
        let scope = scopes.find(|scope| scope.names.iter().any(|(own, _)| **own == *name))?;
        scope.forms.iter().find(|(own, _)| **own == *name).map(|(_, form)| form.clone())
    }

    pub(super) fn set(&mut self, name: Arc<str>, value: Value) {
        let Scope { names, forms, .. } = &mut self.scopes[self.current];
        forms.retain(|(own, _)| *own != name);
        match names.iter_mut().find(|(own, _)| *own == name) {
            Some((_, known)) => *known = value,
            None => names.push((name, value)),
        }
    }

    fn in_scope<T>(&mut self, parent: Option<usize>, work: impl FnOnce(&mut Self) -> T) -> T {
        let own = self.scopes.len();
        self.scopes.push(Scope { parent, ..Scope::default() });
        let outer = std::mem::replace(&mut self.current, own);
        let result = work(self);
        self.current = outer;
        self.scopes.truncate(own.max(self.first_free_scope));
        result
    }

    /// Runs a macro or another template.
    pub(super) fn nested<T>(
        &mut self,
        name: &Arc<str>,
        parent: Option<usize>,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        if self.callers.len() >= MAX_DEPTH {
            let name = if name.is_empty() { "a variable".into() } else { format!("`{name}`") };
            return Err(Stop::Limit(format!("{name} calls or includes itself past the limit of {MAX_DEPTH} levels")));
        }
        self.callers.push(name.clone());
        let outcome = self.in_scope(parent, work);
        self.callers.pop();
        outcome
    }

    pub(super) fn closure(&mut self, definition: &Arc<Macro>) -> Value {
        self.first_free_scope = self.scopes.len();
        let name = definition.name.clone();
        Value::from_object(Callable { definition: definition.clone(), name, scope: Some(self.current) })
    }

    pub(super) fn capture(&mut self, body: &[Statement]) -> Outcome {
        let mut output = Output::default();
        self.run(body, &mut output)?;
        Ok(output.into_text().sql.into())
    }

    #[recursive]
    fn run(&mut self, body: &[Statement], output: &mut Output) -> Outcome<()> {
        for (place, Statement { line, action }) in body.iter().enumerate() {
            let is_own = self.callers.is_empty();
            if is_own {
                self.line = *line;
            }
            self.library.spend(1)?;
            let start = self.stand_ins.parts.len();
            match action {
                Action::Text(text) => self.print(text, is_own, output)?,
                Action::Print(expression) => {
                    let value = self.evaluate(expression)?;
                    // `log` and `config` print nothing.
                    if let Some(form) =
                        self.take_form().filter(|_| value.as_str() != Some("") && !output.is_in_comment())
                    {
                        self.note_form(&form);
                    }
                    match value.as_str() {
                        Some(text) => self.print(text, false, output)?,
                        None => self.print(&self.library.text(&value)?, false, output)?,
                    }
                }
                Action::Do(expression) => {
                    if self.evaluate(expression)?.as_str() == Some("") {
                        self.take_form();
                    }
                }
                Action::Set(target, value) => self.run_set(target, value)?,
                Action::If(condition, then, otherwise) => {
                    let chosen = if self.holds(condition)? { then } else { otherwise };
                    self.note_parts(start);
                    self.run(chosen, output)?;
                }
                Action::For(each) => self.run_loop(each, output)?,
                Action::Scope(body) => self.in_scope(Some(self.current), |renderer| renderer.run(body, output))?,
                Action::Block(own) => {
                    let block = self.blocks.iter().find(|block| block.name == own.name).unwrap_or(own).clone();
                    self.nested(&block.name, Some(self.current), |renderer| renderer.run(&block.body, output))?;
                }
                Action::Extends(name) => return self.extend(name, &body[place + 1..], output),
                Action::Include { name, is_optional } => self.include(name, *is_optional, output)?,
                Action::Break => return Err(Stop::Break),
                Action::Continue => return Err(Stop::Continue),
            }
            self.note_parts(start);
        }
        Ok(())
    }

    /// A name keeps its value's form for where it is used. Another file may import it, and would not see that.
    fn run_set(&mut self, target: &Expr, value: &Expr) -> Outcome<()> {
        let value = self.evaluate(value)?;
        let form = self.take_form();
        self.assign(target, value)?;
        let Some(form) = form else { return Ok(()) };
        if !self.callers.is_empty() || !matches!(target, Expr::Name(_)) {
            self.note_form(&form);
        }
        if let Expr::Name(name) = target {
            self.scopes[self.current].forms.push((name.clone(), form));
        }
        Ok(())
    }

    fn print(&self, text: &str, is_written_here: bool, output: &mut Output) -> Outcome<()> {
        self.library.grow_text(output.len() + text.len(), text.len())?;
        output.push(text, self.line, is_written_here);
        Ok(())
    }

    fn assign(&mut self, target: &Expr, value: Value) -> Outcome<()> {
        match target {
            Expr::Name(name) => self.set(name.clone(), value),
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                let owner = owner.downcast_object_ref::<Dict>();
                owner.ok_or_else(|| Stop::error("only a namespace's members can be set"))?.insert(name.into(), value);
            }
            Expr::List(targets) | Expr::Tuple(targets) => {
                let items = self.library.items(&value)?;
                for (place, target) in targets.iter().enumerate() {
                    let place = if Unknown::of(&value).is_some() { 0 } else { place };
                    self.assign(target, items.get(place).cloned().unwrap_or_default())?;
                }
            }
            _ => return Err(Stop::error("this cannot be set")),
        }
        Ok(())
    }

    fn run_loop(&mut self, each: &Loop, output: &mut Output) -> Outcome<()> {
        let line = self.line;
        let subject = self.evaluate(&each.items)?;
        if let Some(unknown) = Unknown::of(&subject) {
            self.doubt(&unknown.name, true);
        }
        let mut items = Vec::new();
        for item in self.library.items(&subject)? {
            let passes = |renderer: &mut Self, filter| {
                renderer.assign(&each.target, item.clone())?;
                renderer.holds(filter)
            };
            let scope = Some(self.current);
            if each.filter.as_ref().map_or(Ok(true), |filter| self.in_scope(scope, |it| passes(it, filter)))? {
                items.push(item);
            }
        }
        if items.is_empty() {
            return self.run(&each.otherwise, output);
        }
        let items: Arc<[Value]> = items.into();
        let name: Arc<str> = "loop".into();
        for (place, item) in items.iter().enumerate() {
            self.line = line;
            let turn = self.in_scope(Some(self.current), |renderer| {
                renderer.set(name.clone(), Value::from_object(Turn { items: items.clone(), place }));
                renderer.assign(&each.target, item.clone())?;
                renderer.run(&each.body, output)
            });
            match turn {
                Err(Stop::Break) => break,
                Ok(()) | Err(Stop::Continue) => {}
                Err(other) => return Err(other),
            }
        }
        Ok(())
    }

    /// None for a template that is not there.
    fn load(&mut self, name: &Expr) -> Outcome<(Arc<str>, Option<Arc<Template>>)> {
        let name = self.evaluate(name)?;
        let name: Arc<str> = self.library.text(&name)?.into();
        let unreadable = |failure: Failure| Stop::error(format!("{name}:{}: {}", failure.line, failure.message));
        let template = self.host.load(&name).transpose().map_err(unreadable)?;
        Ok((name, template))
    }

    fn include(&mut self, name: &Expr, is_optional: bool, output: &mut Output) -> Outcome<()> {
        match self.load(name)? {
            (name, Some(template)) => self.nested(&name, Some(self.current), |it| it.run(&template.body, output)),
            (_, None) if is_optional => Ok(()),
            (name, None) => {
                self.doubt(&name, true);
                self.print(&Unknown::result(&name).to_string(), false, output)
            }
        }
    }

    /// What follows `extends` only sets names and blocks.
    fn extend(&mut self, name: &Expr, rest: &[Statement], output: &mut Output) -> Outcome<()> {
        for statement in rest {
            match &statement.action {
                Action::Block(block) => self.blocks.push(block.clone()),
                _ => drop(self.capture(std::slice::from_ref(statement))?),
            }
        }
        self.include(name, false, output)
    }

    pub(super) fn module(&mut self, name: &Expr) -> Outcome {
        let (name, template) = self.load(name)?;
        let Some(template) = template else {
            self.doubt(&name, true);
            return Ok(Unknown::result(&name));
        };
        self.nested(&name, None, |renderer| {
            renderer.capture(&template.body)?;
            Ok(Dict::of(renderer.scopes[renderer.current].names.clone()))
        })
    }
}

/// The variable `loop`.
struct Turn {
    items: Arc<[Value]>,
    place: usize,
}

impl std::fmt::Debug for Turn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("loop")
    }
}

impl Object for Turn {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let Self { items, place } = &**self;
        Some(match key.as_str()? {
            "index" => (place + 1).into(),
            "index0" => (*place).into(),
            "revindex" => (items.len() - place).into(),
            "revindex0" => (items.len() - place - 1).into(),
            "first" => (*place == 0).into(),
            "last" => (place + 1 == items.len()).into(),
            "length" => items.len().into(),
            "previtem" => items.get(place.checked_sub(1)?)?.clone(),
            "nextitem" => items.get(place + 1)?.clone(),
            _ => return None,
        })
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, name: &str, values: &[Value]) -> Result<Value, Error> {
        match self.place.checked_rem(values.len()) {
            Some(place) if name == "cycle" => Ok(values[place].clone()),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }
}
