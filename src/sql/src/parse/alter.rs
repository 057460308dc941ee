//! ALTER, RENAME, DROP and TRUNCATE: what changes a table's name, columns or rows. Other changes are passed over.

use lineage_model::AssetKind;
use sqlparser::ast::{Ident, ObjectName};

use super::columns::{is_constraint, typed_items};
use super::define::{object_kind, plain, query_start};
use super::pattern::{Run, Tokens, build};
use super::token::Token;
use super::transfer::option_values;
use super::{Body, ColumnChange, Destination, Origin, Outcome, Reader, Transfer};
use crate::dialect::semantics::Semantics;

/// After ADD, DROP, ALTER, MODIFY or RENAME, these name something other than a column.
const NOT_COLUMNS: &str = "CONSTRAINT|CONSTRAINTS|PARTITION|SUBPARTITION|INDEX|KEY|PRIMARY|FOREIGN|UNIQUE|CHECK|DEFAULT|PERIOD|\
    PROJECTION|ROW|SEARCH|CLUSTERING|STATISTICS|TTL|SETTING|ORDER|SAMPLE|DISTSTYLE|DISTKEY|SORTKEY|COMPOUND|ENCODE|\
    FULLTEXT|SPATIAL|SUPPLEMENTAL|FEATURE|ALL|DETACHED|PART|UNUSED|LOB|DATA|AGGREGATION|BRANCH";

/// Whether the next item of a list, if it has no verb of its own, goes on adding or dropping.
#[derive(Clone, Copy)]
enum Verb {
    Add,
    Drop,
    Other,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn alter(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        if let Some(schema) = tokens.after("SESSION SET CURRENT_SCHEMA =") {
            return self.use_search_path(schema);
        }
        if tokens.opens("SCHEMA|DATABASE IF? EXISTS? <name> SWAP|RENAME") {
            self.emit(Body::NotFollowed("the tables that move with a schema or a database are not known".into()));
        }
        if let Some(moved) = tokens.after("SCHEMA <word> TRANSFER").map(|rest| rest.past("OBJECT ::"))
            && moved.opens("<name> <end>")
        {
            return self.move_to_schema(moved.name()?.0, &tokens[1..2]);
        }
        let Some(at) = object_kind(tokens).filter(|&at| tokens[at].is("TABLE|VIEW")) else { return Ok(()) };
        let named = tokens[at + 1..].past("IF EXISTS").past("ONLY");
        let (table, rest) = named.name()?;
        let name = named.until(rest);
        let action = rest.past("*? ON CLUSTER <any>");
        let is_view = tokens[at].is("VIEW");
        if let Some(query) =
            action.after("MODIFY QUERY").or((is_view && query_start(action).is_some()).then_some(action))
        {
            let kind =
                if is_view && !tokens.opens("MATERIALIZED") { AssetKind::View } else { AssetKind::MaterializedView };
            return self.define(plain(table, kind), query, false);
        }
        if let Some(other) = action.after("SWAP WITH") {
            self.emit(Body::Swap(table, other.name()?.0));
        } else if let Some(to) = action.after("RENAME TO|AS?").filter(|to| to.opens("<name>|<string> <end>")) {
            self.rename(table, to.name()?.0);
        } else if let Some(schema) = action.after("SET SCHEMA") {
            return self.move_to_schema(table, schema);
        } else if let Some(statement) = row_change(name, action) {
            return self.parse_and_emit(&statement);
        } else if action.opens("ADD IF? NOT? EXISTS? PARTITION (") {
            let from: Vec<_> = option_values(action, "location").into_iter().map(Origin::Location).collect();
            if !from.is_empty() {
                self.emit(Body::Copy(Box::new(Transfer {
                    from,
                    to: Destination::Table { name: table, columns: Vec::new() },
                })));
            }
        } else {
            let changes = self.column_changes(action.past("WITH CHECK|NOCHECK"));
            if !changes.is_empty() {
                self.emit(Body::Alter { table, changes });
            }
            for change in typed_items(action) {
                self.generated(name, change.after("ADD COLUMN? IF? NOT? EXISTS?").unwrap_or_default());
                // A conversion that reads only its own column moves nothing.
                if let Some(column) = change.after("ALTER COLUMN?")
                    && let Some((_, value)) = column.around("USING")
                    && reads_other_column(value, &column[0])
                {
                    self.parse_and_emit(&build("UPDATE $0 SET $1 = $2", &[name, &column[..1], value]))?;
                }
            }
        }
        Ok(())
    }

    fn move_to_schema(&mut self, table: ObjectName, schema: Tokens) -> Outcome {
        let mut to = schema.name()?.0;
        to.0.extend(table.0.last().cloned());
        self.emit(Body::Rename { from: table, to, keeps_schema: false });
        Ok(())
    }

    fn rename(&mut self, from: ObjectName, to: ObjectName) {
        let keeps_schema = self.syntax.rename_keeps_schema && to.0.len() == 1;
        let kept = if self.syntax.rename_keeps_schema { from.0.len().saturating_sub(to.0.len()) } else { 0 };
        let to = ObjectName(from.0[..kept].iter().cloned().chain(to.0).collect());
        self.emit(Body::Rename { from, to, keeps_schema });
    }

    fn column_changes(&self, actions: Tokens) -> Vec<ColumnChange> {
        if let Some((list, _)) = actions.after("REPLACE COLUMNS").and_then(Run::group) {
            return vec![ColumnChange::Replace(self.columns(list))];
        }
        let mut changes = Vec::new();
        let mut verb = Verb::Other;
        for action in typed_items(actions) {
            let has_verb = action
                .opens("ADD|DROP|ALTER|MODIFY|CHANGE|RENAME|SET|OWNER|ALGORITHM|LOCK|ENGINE|COMMENT|ENABLE|DISABLE");
            let rest = if has_verb { &action[1..] } else { action };
            let subject = rest.past("COLUMN|COLUMNS? IF? NOT? EXISTS?");
            let is_other = !rest.opens("COLUMN") && (subject.opens(NOT_COLUMNS) || is_constraint(subject));
            verb = match action {
                _ if is_other => Verb::Other,
                _ if action.opens("ADD") => Verb::Add,
                _ if action.opens("DROP") => Verb::Drop,
                _ if has_verb => Verb::Other,
                _ => verb,
            };
            let list = subject.group().map_or(subject, |(list, _)| list);
            match verb {
                Verb::Add => changes.extend(self.columns(list).into_iter().map(ColumnChange::Add)),
                Verb::Drop => changes.extend(list.items().map(|name| ColumnChange::Drop(name[0].ident()))),
                Verb::Other if has_verb && !is_other => self.change_column(action, list, &mut changes),
                Verb::Other => {}
            }
        }
        changes
    }

    fn change_column(&self, action: Tokens, subject: Tokens, changes: &mut Vec<ColumnChange>) {
        let rename = |to: usize| ColumnChange::Rename { from: subject[0].ident(), to: subject[to].ident() };
        let definitions = if action.opens("RENAME") && subject.opens("<word> TO <word>") {
            return changes.push(rename(2));
        } else if let Some(data_type) = subject.after("<word> SET? DATA? TYPE") {
            self.columns(&[&subject[..1], data_type].concat())
        } else if subject.opens("<word> SET|DROP|ADD|RESTART|COMMENT|FIRST|AFTER|UNSET|REMOVE|RESET|SYNC") {
            return;
        } else if action.opens("CHANGE") && subject.opens("<word> <word> <word>") {
            changes.extend((subject[0].text != subject[1].text).then(|| rename(1)));
            self.columns(&subject[1..])
        } else if action.opens("ALTER|MODIFY") {
            self.columns(subject)
        } else {
            return;
        };
        changes.extend(definitions.into_iter().filter(|column| column.data_type.is_some()).map(ColumnChange::Retype));
    }

    pub(super) fn rename_tables(&mut self, tokens: Tokens) -> Outcome {
        if tokens.opens("USER|DATABASE <any> <any>") && !tokens.opens("<word> TO") {
            return Ok(());
        }
        for pair in tokens.past("TABLE|TABLES|VIEW|DICTIONARY|OBJECT? ::?").items() {
            let (from, rest) = pair.name()?;
            let (to, _) = rest.after("TO|AS").ok_or("TO was expected")?.name()?;
            self.rename(from, to);
        }
        Ok(())
    }

    /// T-SQL's `sp_rename 'old', 'new' [, 'COLUMN']`.
    pub(super) fn sp_rename(&mut self, arguments: Tokens) -> Outcome {
        let values: Vec<_> =
            arguments.items().filter_map(|argument| argument.last().filter(|value| value.is_string())).collect();
        let [old, new, kind @ ..] = &values[..] else {
            self.emit(Body::NotFollowed("sp_rename's names are known only when it runs".into()));
            return Ok(());
        };
        let parts = |name: &Token| {
            name.text.split('.').map(|part| Ident::new(part.trim_matches(['[', ']']))).collect::<Vec<_>>()
        };
        let mut old = parts(old);
        let mut new = parts(new);
        match kind.first().map(|kind| kind.text.to_ascii_uppercase()).as_deref() {
            None | Some("OBJECT") => self.rename(old.into(), new.into()),
            Some("COLUMN") if old.len() > 1 => {
                let changes = old.pop().zip(new.pop()).map(|(from, to)| ColumnChange::Rename { from, to });
                self.emit(Body::Alter { table: old.into(), changes: changes.into_iter().collect() });
            }
            Some(_) => {}
        }
        Ok(())
    }

    pub(super) fn exchange_tables(&mut self, tokens: Tokens) -> Outcome {
        let (first, rest) = tokens.name()?;
        self.emit(Body::Swap(first, rest.past("AND").name()?.0));
        Ok(())
    }

    pub(super) fn drop_tables(&mut self, tokens: Tokens) -> Outcome {
        match object_kind(tokens).map(|at| &tokens[at..]) {
            Some(rest)
                if rest.opens("TABLE|VIEW|DICTIONARY")
                    && !rest.opens("<word> LOG ON")
                    && !rest.opens("TABLE FUNCTION <word>") =>
            {
                self.each_table(&rest[1..], Body::Drop)
            }
            Some(rest)
                if rest.opens("SCHEMA")
                    || (rest.opens("DATABASE") && Semantics::of(self.syntax.dialect).use_names_schema) =>
            {
                let cascades = self.syntax.drops_cascade && rest.find("RESTRICT").is_none();
                match cascades || rest.find("CASCADE").is_some() {
                    true => self.each_table(&rest[1..], Body::DropSchema),
                    false => Ok(()),
                }
            }
            _ if tokens.opens("OWNED BY") => {
                self.emit(Body::NotFollowed("the tables that a role owns are not known".into()));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Going back to a time of its own brings a table no rows from elsewhere.
    pub(super) fn flashback(&mut self, tokens: Tokens) -> Outcome {
        let Some((tables, rest)) = tokens.after("TABLE").and_then(|rest| rest.around("TO BEFORE DROP")) else {
            return Ok(());
        };
        // The old name may be another table's by now, or one that only the recycle bin knows.
        if let Some(name) = rest.after("RENAME TO") {
            let mut to = tables.name()?.0;
            to.0.pop();
            to.0.extend(name.name()?.0.0.pop());
            self.emit(Body::Define(Box::new(plain(to, AssetKind::Table))));
        } else if !tables.iter().any(|part| part.text.starts_with("BIN$")) {
            return self.each_table(tables, Body::Undrop);
        }
        self.emit(Body::NotFollowed("what comes back from the recycle bin is not known".into()));
        Ok(())
    }

    pub(super) fn undrop_table(&mut self, tokens: Tokens) -> Outcome {
        match tokens.after("DYNAMIC|ICEBERG|MATERIALIZED? TABLE|VIEW") {
            Some(name) if !name.opens("WITH ID") => self.each_table(name, Body::Undrop),
            None if !tokens.opens("SCHEMA|DATABASE") => Ok(()),
            _ => {
                self.emit(Body::NotFollowed("the tables that UNDROP brings back are not known".into()));
                Ok(())
            }
        }
    }

    pub(super) fn truncate(&mut self, tokens: Tokens) -> Outcome {
        self.each_table(tokens.past("TEMPORARY? TABLE"), Body::Truncate)
    }

    fn each_table(&mut self, list: Tokens, body: fn(ObjectName) -> Body) -> Outcome {
        for item in list.past("IF EXISTS").items() {
            self.emit(body(item.past("ONLY").name()?.0));
        }
        Ok(())
    }
}

/// The DML that an ALTER TABLE amounts to, if it moves partitions between tables or is a ClickHouse mutation.
fn row_change<'a>(table: Tokens<'_, 'a>, action: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    if let Some(assignments) = action.after("UPDATE").filter(|rest| rest.opens("<word> =")) {
        return Some(build("UPDATE $0 SET $1", &[table, assignments]));
    }
    if action.opens("DELETE WHERE") {
        return Some(build("DELETE FROM $0 $1", &[table, &action[1..]]));
    }
    let other = |pattern| {
        action.around(pattern).map(|(_, rest)| rest.until(rest.past("<name>"))).filter(|name| !name.is_empty())
    };
    let (to, from) = if action.opens("EXCHANGE") {
        (table, other("WITH TABLE")?)
    } else if action.opens("APPEND|REPLACE|ATTACH") && !action.opens("<word> PARTITION <name> FOR|DEFAULT") {
        (table, other("FROM")?)
    } else if action.opens("ATTACH") {
        (table, other("PARTITION")?)
    } else if action.opens("SWITCH") {
        (other("TO")?, table)
    } else {
        (other("TO TABLE").filter(|_| action.opens("MOVE"))?, table)
    };
    Some(build("INSERT INTO $0 SELECT * FROM $1", &[to, from]))
}

fn reads_other_column(value: Tokens, own: &Token) -> bool {
    (0..value.len()).any(|at| {
        let is_syntax = value[at..].opens("<word> (|<string>") || (at > 0 && value[at - 1].is("::|AS|."));
        let is_word = value[at].is(
            "CASE|WHEN|THEN|ELSE|END|AS|IS|NOT|NULL|AND|OR|IN|TRUE|FALSE|AT|TIME|WITH|WITHOUT|ZONE|PRECISION|VARYING",
        );
        value[at].is_name() && !is_syntax && !is_word && !value[at].text.eq_ignore_ascii_case(own.text)
    })
}
