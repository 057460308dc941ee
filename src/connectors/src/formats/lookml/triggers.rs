//! SQL that Looker runs beside its queries: the triggers of rebuilds and of caches, and an explore's preamble.

use super::liquid::{Rendered, unknown};
use super::model::Model;
use super::parser::Item;
use super::sql::Scope;
use crate::support::bi::{Content, Query, with_result};

impl Model<'_> {
    /// Each that reads a table becomes an asset. `owner` is the block's part of its name.
    pub(super) fn add_triggers(&self, owner: &str, block: &Item, content: &mut Content) {
        let aggregates = block.all("aggregate_table").filter_map(|table| table.child("materialization"));
        let persisted = block.child("derived_table").into_iter().chain(aggregates);
        let triggers = persisted.filter_map(|table| table.child("sql_trigger_value")).chain(block.child("sql_trigger"));
        let all = triggers.map(|sql| (sql, "trigger", sql.value.clone()));
        let preamble = block.child("sql_preamble").map(|sql| (sql, "preamble", with_result(&sql.value)));
        for (sql, role, template) in all.chain(preamble) {
            let scope = Scope { model: self, view: None, explore: None, hops: 1 };
            let Rendered { texts, doubt } =
                scope.with_tables(&template.replace("${SQL_TABLE_NAME}", &unknown(&block.value)));
            let name = content.new_name(&self.project.name, &format!("{owner} ({role})"));
            let title = format!("{} ({role})", block.value);
            let mut query =
                Query::new(name, &title, sql.place.clone(), self.connection.clone(), texts, self.uses_backticks);
            query.doubt = doubt;
            if !query.reads_nothing() {
                content.add_query(query);
            }
        }
    }
}
