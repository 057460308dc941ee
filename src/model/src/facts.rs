//! What each origin says about an asset, a column or a task, and whose word counts.

use serde::{Deserialize, Serialize};

use super::{AssetKind, Sym, TaskId, TaskKind, Tier, Timestamp, in_words, into_set, redact};

/// Who says so: `openlineage`, `dbt:<project>`, `<format>:<scope>`, `api` or `manual`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin(pub Sym);

/// For a single value, a higher rank wins whatever its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rank {
    #[default]
    Observation,
    Definition,
    Person,
}

impl Origin {
    pub const API: &str = "api";
    pub const MANUAL: &str = "manual";
    pub const OPENLINEAGE: &str = "openlineage";

    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    fn format(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    pub fn rank(&self) -> Rank {
        match self.format() {
            Self::MANUAL => Rank::Person,
            Self::OPENLINEAGE | "query-log" | "unity-catalog" => Rank::Observation,
            _ => Rank::Definition,
        }
    }

    pub fn is_dbt(&self) -> bool {
        self.format() == "dbt"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Field {
    Kind,
    Title,
    Platform,
    Workspace,
    Domain,
    Description,
    Owners,
    Tags,
    Tier,
    Certified,
    Location,
    Url,
    Properties,
    Creator,
    Parent,
    /// The aliases of a model version that the origin answers for.
    ModelAliases,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Value {
    /// The origin takes its value back. The time stays, so that an older report cannot restore it.
    Withdrawn,
    Text(Sym),
    List(Box<[Sym]>),
    Flag(bool),
    AssetKind(AssetKind),
    TaskKind(TaskKind),
    Tier(Tier),
    Task(TaskId),
}

impl Value {
    /// Blank text withdraws the value. Secrets in it are masked, as they are in a list.
    pub fn text(text: &str) -> Self {
        if text.trim().is_empty() { Self::Withdrawn } else { Self::Text(Sym::new(&redact(text))) }
    }

    pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> Self {
        let items = into_set(
            items.into_iter().map(|item| Sym::new(&redact(item.as_ref().trim()))).filter(|item| !item.is_empty()),
        );
        if items.is_empty() { Self::Withdrawn } else { Self::List(items.into()) }
    }

    /// As a change shows it. A task is not named, because the reader may not see it.
    pub fn shown(&self) -> Option<String> {
        match self {
            Self::Withdrawn | Self::Task(_) => None,
            Self::Text(text) => Some(text.to_string()),
            Self::List(items) => Some(items.iter().map(Sym::as_str).collect::<Vec<_>>().join(", ")),
            Self::Flag(flag) => Some(flag.to_string()),
            Self::AssetKind(kind) => Some(in_words(kind)),
            Self::TaskKind(kind) => Some(in_words(kind)),
            Self::Tier(tier) => Some(in_words(tier)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Fact {
    field: Field,
    origin: Origin,
    at: Timestamp,
    value: Value,
}

/// The newest value of each field from each origin. The order of `set` calls never matters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts(Box<[Fact]>);

impl Facts {
    pub fn set(&mut self, origin: &Origin, field: Field, at: Timestamp, value: &Value) {
        let new = || Fact { field, origin: origin.clone(), at, value: value.clone() };
        match self.0.binary_search_by(|fact| (fact.field, &fact.origin).cmp(&(field, origin))) {
            Ok(place) if (at, value) > (self.0[place].at, &self.0[place].value) => self.0[place] = new(),
            Ok(_) => {}
            Err(place) => {
                self.0 = self.0[..place].iter().cloned().chain([new()]).chain(self.0[place..].iter().cloned()).collect()
            }
        }
    }

    /// For a merge. An import's newer word replaces its older one, as it would have had the alias come first. People's
    /// tags and owners add up, since no import will state them again.
    pub fn absorb(&mut self, other: &Self) {
        for fact in &other.0 {
            let own = self.0.iter().find(|own| own.field == fact.field && own.origin == fact.origin);
            match (own.map(|own| (own.at, &own.value)), &fact.value) {
                (Some((at, Value::List(ours))), Value::List(theirs)) if fact.origin.rank() == Rank::Person => {
                    let both = Value::list(ours.iter().chain(theirs).map(Sym::as_str));
                    self.set(&fact.origin, fact.field, at.max(fact.at).next(), &both);
                }
                _ => self.set(&fact.origin, fact.field, fact.at, &fact.value),
            }
        }
    }

    pub fn forget_all_but(&mut self, kept: Field) {
        self.0 = self.0.iter().filter(|fact| fact.field == kept).cloned().collect();
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.0.iter().map(|fact| &fact.origin)
    }

    pub fn has_origin(&self, origin: &Origin) -> bool {
        self.0.iter().any(|fact| fact.origin == *origin)
    }

    /// One origin's items.
    pub fn listed_by(&self, origin: &Origin, field: Field) -> &[Sym] {
        match self.stated(field).find(|fact| fact.origin == *origin).map(|fact| &fact.value) {
            Some(Value::List(items)) => items,
            _ => &[],
        }
    }

    fn stated(&self, field: Field) -> impl Iterator<Item = &Fact> {
        self.0.iter().filter(move |fact| fact.field == field && fact.value != Value::Withdrawn)
    }

    /// A person's value, else a definition's, else an observation's; the newest within each.
    pub fn get(&self, field: Field) -> Option<&Value> {
        self.stated(field).max_by_key(|fact| (fact.origin.rank(), fact.at, &fact.value)).map(|fact| &fact.value)
    }

    pub fn text(&self, field: Field) -> Option<&Sym> {
        match self.get(field)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Every origin's items together.
    pub fn list(&self, field: Field) -> Vec<Sym> {
        let items = self.stated(field).flat_map(|fact| match &fact.value {
            Value::List(items) => items.as_ref(),
            _ => &[],
        });
        into_set(items.cloned())
    }

    /// Whether a list holds the item, in any case.
    pub fn lists(&self, field: Field, wanted: &str) -> bool {
        self.list(field).iter().any(|own| crate::same_without_case(own, wanted))
    }

    /// The value that readers see.
    fn effective(&self, field: Field) -> Value {
        match field {
            Field::Owners | Field::Tags => Value::list(self.list(field).iter().map(Sym::as_str)),
            _ => self.get(field).cloned().unwrap_or(Value::Withdrawn),
        }
    }

    /// Each field that reads differently in `after`, with both values.
    pub fn differences(&self, after: &Self) -> Vec<(Field, Value, Value)> {
        let same_words = |(a, b): (&Fact, &Fact)| a.field == b.field && a.origin == b.origin && a.value == b.value;
        let uncontested = self.0.windows(2).all(|pair| pair[0].field != pair[1].field);
        if uncontested && self.0.len() == after.0.len() && self.0.iter().zip(&after.0).all(same_words) {
            return Vec::new();
        }
        into_set(self.0.iter().chain(&after.0).map(|fact| fact.field))
            .into_iter()
            .map(|field| (field, self.effective(field), after.effective(field)))
            .filter(|(_, before, after)| before != after)
            .collect()
    }
}
