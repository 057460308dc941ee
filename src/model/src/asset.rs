//! Anything that holds or shows data.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::{
    AssetId, AssetKind, AssetName, ClassMark, ColumnId, Columns, Diagnostic, Facts, Failure, Field, SchemaChange, Sym,
    Tier, Timestamp, Usage, Value, Writes,
};

/// Everything known under one name. The record outlives the asset, so that its removal keeps its time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asset {
    pub name: AssetName,
    pub facts: Facts,
    pub columns: Columns,
    pub created_at: Timestamp,
    pub schema_changed_at: Timestamp,
    /// The newest successful run that wrote it.
    pub data_changed_at: Timestamp,
    pub writes: Writes,
    /// The newest report that writes or creates it, successful or not.
    pub written_at: Timestamp,
    /// The newest report that declares or describes it. Such an asset stays without edges.
    pub declared_at: Timestamp,
    pub extras: Option<Box<AssetExtras>>,
}

/// What few assets have, kept apart to keep the others small.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssetExtras {
    pub aliases: Vec<AssetName>,
    /// When a person last chose the name.
    pub named_at: Timestamp,
    /// Each name it had before, with the revision that replaced it; oldest first.
    pub former_names: Vec<(u64, AssetName)>,
    pub merged: Option<Merged>,
    pub dropped_at: Timestamp,
    pub deleted_at: Timestamp,
    /// The model's aliases that point at this version, and since when.
    pub model_aliases: Vec<(Sym, Timestamp)>,
    /// Edges into this asset that people added or suppressed.
    pub edits: Vec<EdgeEdit>,
    /// Classes that people set or overrode.
    pub marks: Vec<ClassMark>,
    pub checks: Vec<QualityCheck>,
    /// The newest failure of any check, mended or not.
    pub check_failed_at: Timestamp,
    /// The newest, mended or not.
    pub failure: Option<Failure>,
    /// The newest few, oldest first.
    pub schema_changes: Vec<SchemaChange>,
    pub diagnostics: Vec<Diagnostic>,
    pub usage: Option<Arc<Usage>>,
}

/// Left behind when an alias showed two assets to be one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    pub into: AssetId,
    /// For each column slot, the column that it became.
    pub columns: Vec<ColumnId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EdgeEdit {
    pub from: AssetId,
    /// Source and target, where the edit is about one column edge.
    pub columns: Option<(ColumnId, ColumnId)>,
    /// Added by hand; otherwise suppressed.
    pub added: bool,
    pub author: Sym,
    pub reason: Sym,
    pub at: Timestamp,
}

/// The newest result of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QualityCheck {
    pub name: Sym,
    pub column: Option<Sym>,
    pub passed: bool,
    pub at: Timestamp,
}

impl QualityCheck {
    pub fn is_same_check(&self, other: &Self) -> bool {
        self.name == other.name && self.column == other.column
    }
}

impl Asset {
    pub fn new(name: AssetName) -> Self {
        Self {
            name,
            facts: Facts::default(),
            columns: Columns::default(),
            created_at: Timestamp::NEVER,
            schema_changed_at: Timestamp::NEVER,
            data_changed_at: Timestamp::NEVER,
            writes: Writes::default(),
            written_at: Timestamp::NEVER,
            declared_at: Timestamp::NEVER,
            extras: None,
        }
    }

    pub fn extras(&self) -> &AssetExtras {
        static NONE: LazyLock<AssetExtras> = LazyLock::new(AssetExtras::default);
        self.extras.as_deref().unwrap_or(&NONE)
    }

    pub fn extras_mut(&mut self) -> &mut AssetExtras {
        self.extras.get_or_insert_default()
    }

    /// Its name, then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &AssetName> {
        std::iter::once(&self.name).chain(&self.extras().aliases)
    }

    pub fn name_at(&self, revision: u64) -> &AssetName {
        let replaced_later = self.extras().former_names.iter().find(|(replaced, _)| *replaced > revision);
        replaced_later.map_or(&self.name, |(_, name)| name)
    }

    pub fn merged_into(&self) -> Option<AssetId> {
        self.extras().merged.as_ref().map(|merged| merged.into)
    }

    /// Set while no write has followed the last DROP.
    pub fn dropped_at(&self) -> Option<Timestamp> {
        Some(self.extras().dropped_at).filter(|dropped| *dropped > self.written_at)
    }

    /// Whether it exists even without an edge, as one that is declared or read does. A table that was written and then dropped stays, to say so.
    pub fn stands_alone(&self) -> bool {
        let deleted_at = self.extras().deleted_at;
        self.declared_at > deleted_at
            || self.extras().usage.is_some()
            || (self.written_at > deleted_at && self.dropped_at().is_some())
    }

    pub fn kind(&self) -> AssetKind {
        match self.facts.get(Field::Kind) {
            Some(Value::AssetKind(kind)) => *kind,
            _ => self.name.implied_kind(),
        }
    }

    pub fn tier(&self) -> Tier {
        match self.facts.get(Field::Tier) {
            Some(Value::Tier(tier)) => *tier,
            _ => Tier::Standard,
        }
    }

    pub fn certified(&self) -> bool {
        self.facts.get(Field::Certified) == Some(&Value::Flag(true))
    }

    pub fn title(&self) -> String {
        self.facts.text(Field::Title).map_or_else(|| self.name.parts().object.into_owned(), Sym::to_string)
    }
}
