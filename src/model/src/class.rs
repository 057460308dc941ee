//! Classes of data, such as `pii`: what people say of them, and what the configuration rules.

use minicbor::{Decode, Encode};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Asset, ColumnId, Facts, Field, Sym, Timestamp, check_part, fold, into_set};

/// A class's name, in lower case: tags match it without case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Encode, Decode)]
#[cbor(transparent)]
pub struct Class(pub Sym);

impl Class {
    /// A tag such as `class:pii` gives its class, whether or not that is configured.
    pub const TAG_PREFIX: &str = "class:";

    pub fn parse(name: &str) -> Result<Self, String> {
        // Lower case can be longer, and what is stored must pass this check again when it is read.
        let name = fold(name.trim());
        check_part(&name).map_err(|why| format!("a class's name is not valid: {why}"))?;
        Ok(Self(Sym::new(&name)))
    }
}

impl<'de> Deserialize<'de> for Class {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&Sym::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// A person's word on one class at one place.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct ClassMark {
    /// None for the whole asset.
    #[n(0)]
    pub column: Option<ColumnId>,
    #[n(1)]
    pub class: Class,
    /// The class stops here. Otherwise it starts here.
    #[n(2)]
    pub overrides: bool,
    #[n(3)]
    pub author: Sym,
    #[n(4)]
    pub reason: Sym,
    #[n(5)]
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassAction {
    Set,
    Override,
    Clear,
}

/// How a class stands at a column or a whole asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, strum::AsRefStr)]
#[cbor(index_only)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Standing {
    #[n(0)]
    Overridden,
    #[n(1)]
    Set,
    #[n(2)]
    Tagged,
    #[n(3)]
    Inherited,
    /// Inherited only across a hop that has no column lineage.
    #[n(4)]
    Uncertain,
}

impl Standing {
    pub fn is_by_hand(self) -> bool {
        matches!(self, Self::Overridden | Self::Set)
    }
}

/// A class at a column, or with None at the whole asset.
pub type ClassAt = (Option<ColumnId>, Class);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassSetting {
    /// Its name. An asset or column with a tag of this name has the class.
    pub name: Class,
    /// The groups that may select such data; everyone if left out.
    pub groups: Option<Vec<String>>,
}

/// No two of these classes may meet.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forbid {
    /// No two of these may meet.
    pub classes: Vec<Class>,
    /// Shown with each violation.
    pub reason: String,
}

/// `[[class]]` and `[[forbid]]`.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub classes: Vec<ClassSetting>,
    pub forbids: Vec<Forbid>,
}

impl Policy {
    pub fn check(&self) -> Result<(), String> {
        let is_repeat = |place: &usize| self.classes[..*place].iter().any(|it| it.name == self.classes[*place].name);
        if let Some(place) = (0..self.classes.len()).find(is_repeat) {
            return Err(format!("[[class]] number {} repeats an earlier one's name", place + 1));
        }
        match self.forbids.iter().position(|rule| into_set(&rule.classes).len() < 2) {
            Some(place) => Err(format!("[[forbid]] number {} needs at least two different classes", place + 1)),
            None => Ok(()),
        }
    }

    /// The groups that may select a class. None where everyone may.
    pub fn groups_of(&self, class: &Class) -> Option<&[String]> {
        let groups = self.classes.iter().find(|setting| setting.name == *class)?.groups.as_deref();
        groups.filter(|groups| groups.iter().all(|group| group != "*"))
    }

    /// The groups that may select all of these classes, sorted. None where everyone may.
    pub fn groups_of_all<'a>(&self, classes: impl IntoIterator<Item = &'a Class>) -> Option<Vec<String>> {
        let mut lists = classes.into_iter().filter_map(|class| self.groups_of(class));
        let mut groups = into_set(lists.next()?.iter().cloned());
        for list in lists {
            groups.retain(|group| list.contains(group));
        }
        Some(groups)
    }

    /// What is said at the asset itself, sorted: one word for each place and class, and a person's beats a tag.
    pub fn stated(&self, asset: &Asset) -> Vec<(ClassAt, Standing)> {
        let marks = &asset.extras().marks;
        if asset.merged_into().is_some() {
            return Vec::new();
        }
        let mut stated: Vec<_> = self.tagged(None, &asset.facts).collect();
        for column in asset.columns.slots.iter().filter(|column| column.facts.is_some() && asset.columns.has(column)) {
            stated.extend(self.tagged(Some(column.id), column.facts()));
        }
        let is_there = |mark: &&ClassMark| mark.column.is_none_or(|id| asset.columns.present().any(|it| it.id == id));
        stated.extend(marks.iter().filter(is_there).map(|mark| {
            ((mark.column, mark.class.clone()), if mark.overrides { Standing::Overridden } else { Standing::Set })
        }));
        stated.sort();
        stated.dedup_by(|later, earlier| later.0 == earlier.0);
        stated
    }

    fn tagged(&self, column: Option<ColumnId>, facts: &Facts) -> impl Iterator<Item = (ClassAt, Standing)> {
        facts.list(Field::Tags).into_iter().filter_map(move |tag| {
            let class = match tag.strip_prefix(Class::TAG_PREFIX) {
                Some(name) => Class::parse(name).ok()?,
                None => self.classes.iter().find(|setting| *setting.name.0 == *fold(&tag))?.name.clone(),
            };
            Some(((column, class), Standing::Tagged))
        })
    }
}
