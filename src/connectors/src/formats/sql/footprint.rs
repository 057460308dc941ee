//! What scripts do to tables, by which it is told whether they mean the same apart as together.

use std::collections::BTreeSet;

use lineage_model::fold;
use lineage_sql::{Analysis, Effect, Relation, UNKNOWN_TEMPORARY};

/// Names are in lower case.
#[derive(Default, PartialEq)]
pub struct Footprint {
    tables: BTreeSet<String>,
    edges: BTreeSet<(String, String)>,
    lacks_temporary: bool,
}

fn name(table: &Relation) -> String {
    fold(&table.to_string()).into_owned()
}

impl Footprint {
    pub fn of(analysis: &Analysis) -> Self {
        let mut footprint = Self::default();
        footprint.add(analysis);
        footprint
    }

    pub fn add(&mut self, analysis: &Analysis) {
        let changed = analysis.effects.iter().map(|(Effect::Defined { table, .. } | Effect::Dropped(table))| table);
        self.tables.extend(changed.map(name));
        for flow in &analysis.flows {
            self.tables.extend(flow.inputs.iter().chain(&flow.output).map(name));
            if let Some(output) = &flow.output {
                self.edges.extend(flow.inputs.iter().map(|input| (name(input), name(output))));
            }
        }
        self.lacks_temporary |= analysis.diagnostics.iter().any(|found| *found.code == *UNKNOWN_TEMPORARY);
    }

    /// Whether it accounts for every table that the other names, temporary ones too.
    pub fn has_tables_of(&self, other: &Self) -> bool {
        other.tables.is_subset(&self.tables) && (self.lacks_temporary || !other.lacks_temporary)
    }
}
