//! Jinja, rendered by someone who may not know all of its values.
//!
//! minijinja parses, and gives the values, filters, tests and fuel. Its tree is walked here, since its own machine has
//! no lists that change, no `return`, no line for what it prints, and no value that is not known.
//!
//! An [`Unknown`] prints as the placeholder `{{ name }}`. Where one decides a branch, the template is rendered again
//! the other way, and all the texts count. Nothing here reads a file or the environment: a [`Host`] gives all names.

mod branches;
mod call;
mod expression;
mod layout;
mod library;
mod methods;
mod moment;
mod render;
mod rendered;
mod script;
mod stand_ins;
#[cfg(test)]
mod tests;
mod tree;
mod values;

use std::fmt;
use std::sync::Arc;

pub(crate) use minijinja::Value;

pub(crate) use self::branches::render_all;
pub(crate) use self::call::Arguments;
pub(crate) use self::layout::{plain_sql, shortened};
pub(crate) use self::library::Library;
pub(crate) use self::moment::Moment;
pub(crate) use self::render::Renderer;
pub use self::rendered::Rendered;
pub(crate) use self::rendered::{Doubt, Text, placeholders};
pub(crate) use self::script::{ScriptHost, variable_value};
pub(crate) use self::stand_ins::shown;
pub(crate) use self::tree::{Macro, Operator, Template};
pub(crate) use self::values::{Callable, Dict, List, Symbol, Unknown, from_json, to_json};

/// What a template's names mean.
pub(crate) trait Host {
    /// A global, or with dots a member of a [`Symbol`] or of an unknown variable.
    fn lookup(&self, name: &str) -> Option<Value>;

    /// Calls a [`Symbol`], or a name that has no value.
    fn call(&self, renderer: &mut Renderer<'_>, name: &str, arguments: Arguments) -> Outcome;

    /// Whether a name's value, or what a call of it gives, looks known and is not what a run would have.
    fn stands_in(&self, _name: &str) -> bool {
        false
    }

    /// For `include`, `import` and `extends`.
    fn load(&self, _name: &str) -> Option<Result<Arc<Template>, Failure>> {
        None
    }

    /// What stands for the result of a macro that failed. None fails the whole template.
    fn recover(&self, _macro_name: &str, _why: &str) -> Option<Value> {
        None
    }
}

pub(crate) type Outcome<T = Value> = Result<T, Stop>;

/// Why evaluation does not go on with the next step.
pub(crate) enum Stop {
    Error(String),
    /// Nothing recovers from this.
    Limit(String),
    Return(Value),
    Break,
    Continue,
}

impl Stop {
    pub fn error(message: impl fmt::Display) -> Self {
        Self::Error(message.to_string())
    }
}

impl From<minijinja::Error> for Stop {
    fn from(error: minijinja::Error) -> Self {
        match error.kind() {
            minijinja::ErrorKind::OutOfFuel => {
                Self::Limit(format!("it takes more than the limit of {} steps", library::MAX_STEPS))
            }
            kind => Self::Error(error.detail().map_or_else(|| kind.to_string(), String::from)),
        }
    }
}

/// Why a template gives no text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the template cannot be rendered: {message}")]
pub struct Failure {
    /// Of the file as it was written.
    pub line: u32,
    pub message: String,
}

/// Whether a text has any of Jinja's tags.
pub(crate) fn has_tags(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|tag| text.contains(tag))
}
