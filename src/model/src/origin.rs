//! Who makes a statement, and how much their word counts.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use minicbor::{Decode, Encode};
use serde::Serialize;

use super::Sym;

/// What a source is to the things that it speaks of. The source says so itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, strum::AsRefStr)]
#[cbor(index_only)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Role {
    /// It saw them happen, as a query log does.
    #[n(1)]
    Observes,
    /// It says how they are meant to be, as a file of SQL does.
    #[default]
    #[n(0)]
    Defines,
    /// It defines its tasks in full, so what is observed of those tasks adds only runs.
    #[n(2)]
    Manifest,
    #[n(3)]
    Person,
}

/// For a single value, a higher rank wins whatever its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(index_only)]
pub enum Rank {
    #[default]
    #[n(0)]
    Observation,
    #[n(1)]
    Definition,
    #[n(2)]
    Person,
}

/// Who says so: `openlineage`, `api`, `manual`, or a source's `<format>:<name>`.
///
/// Two origins of one name are the same origin, so a source that changes its role still replaces its own statements.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Origin {
    #[n(0)]
    pub name: Sym,
    #[cbor(n(1), skip_if = "crate::stored::is_default")]
    pub role: Role,
}

impl Origin {
    pub const API: &str = "api";
    pub const MANUAL: &str = "manual";
    pub const OPENLINEAGE: &str = "openlineage";

    pub fn new(name: &str, role: Role) -> Self {
        Self { name: name.into(), role }
    }

    pub fn api() -> Self {
        Self::new(Self::API, Role::Defines)
    }

    pub fn manual() -> Self {
        Self::new(Self::MANUAL, Role::Person)
    }

    pub fn openlineage() -> Self {
        Self::new(Self::OPENLINEAGE, Role::Observes)
    }

    #[inline]
    pub fn rank(&self) -> Rank {
        match self.role {
            Role::Observes => Rank::Observation,
            Role::Defines | Role::Manifest => Rank::Definition,
            Role::Person => Rank::Person,
        }
    }

    /// OpenLineage events, with or without a scope.
    pub fn is_events(&self) -> bool {
        super::format_of(&self.name) == Self::OPENLINEAGE
    }

    #[inline]
    pub fn is_manifest(&self) -> bool {
        self.role == Role::Manifest
    }
}

impl PartialEq for Origin {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Origin {}

impl Ord for Origin {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(&other.name)
    }
}

impl PartialOrd for Origin {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
