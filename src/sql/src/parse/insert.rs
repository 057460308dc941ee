//! INSERT in all its forms. One that has several targets becomes an ordinary INSERT for each.

use super::engines::table_name;
use super::pattern::{Run, Tokens, build};
use super::token::Token;
use super::transfer::{option, table_destination};
use super::{Body, Destination, Outcome, Reader};

/// A multi-table insert repeats its source for each target.
const MAX_REPEATED_TOKENS: usize = 4 << 20;

impl<'a> Reader<'a, '_> {
    /// `with` holds the CTEs before the verb.
    pub(super) fn insert(&mut self, with: Tokens<'_, 'a>, tokens: Tokens<'_, 'a>) -> Outcome {
        let rest =
            tokens[1..].past("OR <word>").past("LOW_PRIORITY|DELAYED|HIGH_PRIORITY? IGNORE?").past("TOP () PERCENT?");
        if let Some(clauses) = rest.after("OVERWRITE? ALL|FIRST").or(rest.opens("WHEN").then_some(rest))
            && clauses.opens("INTO|WHEN")
        {
            return self.insert_all(clauses);
        }
        if let Some(directory) = rest.after("OVERWRITE LOCAL? DIRECTORY") {
            let (options, query) = directory.split_at(query_start(directory).ok_or("a query is missing")?);
            let path = options.first().filter(|path| path.is_string()).or(option(options, "path"));
            let to = Destination::Location(path.ok_or("a directory is missing")?.value().into());
            return self.copy_query(&build("$0 $1", &[with, query]), to);
        }
        if let Some(query) = rest.after("INTO? OPENQUERY|OPENROWSET ()") {
            self.emit(Body::NotFollowed("the table that is filled on another server is not known".into()));
            return self.read_query(&query[query_start(query).unwrap_or(0)..]);
        }
        if let Some(call) = rest.after("INTO TABLE? FUNCTION remote|remoteSecure|cluster|mysql|postgresql")
            && let Some((arguments, query)) = call.group()
        {
            let table = match arguments.items().collect::<Vec<_>>()[..] {
                [_, table, ..] if table.iter().any(|token| token.text.contains('.')) => table_name(None, table),
                [_, database, table, ..] => table_name(Some(database), table),
                _ => return Err("the function names no table".into()),
            };
            return self.insert(with, &build("$0 INTO $1 $2", &[&tokens[..1], &table, query]));
        }
        if let Some((arguments, query)) = rest.after("INTO TABLE? FUNCTION <word>").and_then(Run::group) {
            let path = arguments.iter().find(|token| token.is_string()).ok_or("the function names no location")?;
            let query = &query[query_start(query).unwrap_or(0)..];
            return self.copy_query(&build("$0 $1", &[with, query]), Destination::Location(path.value().into()));
        }
        let target = rest.past("OVERWRITE? INTO? TABLE?");
        let (head, source) = target.split_at(source_start(target));
        // Teradata needs no VALUES.
        if let Some(values) =
            head.after("<name>").filter(|it| self.syntax.teradata_forms && source.is_empty() && it.opens("()"))
        {
            return self.parse_and_emit(&build("INSERT INTO $0 VALUES $1", &[head.until(values), values]));
        }
        if source.opens("FORMAT|<end>")
            || source.opens("FROM INFILE")
            || source.opens("VALUES <name> ()? <end>") && !source.opens("VALUES ROW")
            || source.opens("VALUES <end>")
        {
            return self.insert_from_outside(head, source);
        }
        // sqlparser takes brackets here for a list of columns, unless SELECT comes next.
        let source = match source.group() {
            Some((query, [])) if !query.opens("(") => query.to_vec(),
            Some(_) if !source.opens("( SELECT") => build("SELECT * FROM ( $0 )", &[source]),
            _ => source.to_vec(),
        };
        let verb = &tokens[..1];
        let keywords = if rest.opens("OVERWRITE") { "$0 INSERT OVERWRITE TABLE $2 $3" } else { "$0 INSERT INTO $2 $3" };
        self.parse_and_emit(&build(keywords, &[with, verb, &plain_head(head), &source]))
    }

    /// The rows come from a file or the client.
    fn insert_from_outside(&mut self, head: Tokens<'_, 'a>, source: Tokens<'_, 'a>) -> Outcome {
        if source.is_empty() {
            return Err("the INSERT has no rows".into());
        }
        let to = table_destination(head)?;
        self.copy_files(source.after("FROM INFILE").map_or(&[], |file| &file[..file.len().min(1)]), to);
        Ok(())
    }

    /// `target FROM source KEYS …`, the rest of Databricks' APPLY CHANGES INTO.
    pub(super) fn apply_changes(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let (target, rest) = tokens.around("FROM").ok_or("FROM was expected")?;
        let columns = rest.around("COLUMNS").map_or(&[][..], |(_, list)| list.cut("STORED|TRACK").0);
        let template = if columns.is_empty() {
            "INSERT INTO $0 BY NAME SELECT * FROM $2"
        } else {
            "INSERT INTO $0 BY NAME SELECT $1 FROM $2"
        };
        self.parse_and_emit(&build(template, &[target, columns, rest.cut("KEYS").0]))
    }

    /// Hive's `FROM source INSERT … SELECT … INSERT … SELECT …`.
    pub(super) fn inserts_from(&mut self, with: Tokens<'_, 'a>, tokens: Tokens<'_, 'a>) -> Outcome {
        let (from, mut rest) = tokens.cut("INSERT");
        check_size(rest.outer().filter(|&at| rest[at].is("INSERT")).count(), with.len() + from.len())?;
        while !rest.is_empty() {
            let (insert, others) = rest.split_at(1 + rest[1..].cut("INSERT").0.len());
            let mut clauses = insert.outer().filter(|&at| {
                insert[at..].opens("WHERE|HAVING|LIMIT|WINDOW|QUALIFY")
                    || insert[at..].opens("GROUP|ORDER|SORT|CLUSTER|DISTRIBUTE BY")
                    || insert[at..].opens("LATERAL VIEW")
            });
            let (head, tail) = insert.split_at(clauses.next().unwrap_or(insert.len()));
            let outcome = self.insert(with, &build("$0 $1 $2", &[head, from, tail]));
            self.report(outcome);
            rest = others;
        }
        Ok(())
    }

    /// `[WHEN condition THEN] INTO table [(columns)] [VALUES (values)] … query`
    fn insert_all(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let (mut rest, query) = tokens.split_at(query_start(tokens).ok_or("a query is missing")?);
        check_size(rest.outer().filter(|&at| rest[at].is("INTO")).count(), query.len() + rest.cut("INTO").0.len())?;
        let mut conditions: Vec<Tokens> = Vec::new();
        let mut filter = Vec::new();
        while !rest.is_empty() {
            if let Some((condition, after)) = rest.after("WHEN").and_then(|when| when.around("THEN INTO")) {
                conditions.push(condition);
                filter = build("WHERE $0", &[condition]);
                rest = after;
            } else if let Some(after) = rest.after("ELSE INTO") {
                let each = conditions.drain(..).flat_map(|condition| build("AND NOT ( $0 )", &[condition]));
                filter = build("WHERE $0", &[each.skip(1).collect::<Vec<_>>().as_slice()]);
                rest = after;
            } else {
                rest = rest.after("INTO").ok_or("INTO was expected")?;
            }
            let (target, others) = rest.cut("INTO|WHEN|ELSE");
            let (table, values) = target.cut("VALUES");
            let insert = match values.past("VALUES").group() {
                Some((values, _)) => build("INSERT INTO $0 SELECT $1 FROM ( $2 ) $3", &[table, values, query, &filter]),
                None => build("INSERT INTO $0 SELECT * FROM ( $1 ) $2", &[table, query, &filter]),
            };
            let outcome = self.parse_and_emit(&insert);
            self.report(outcome);
            rest = others;
        }
        Ok(())
    }
}

fn check_size(targets: usize, source: usize) -> Outcome {
    if targets.saturating_mul(source) > MAX_REPEATED_TOKENS {
        return Err(format!("{targets} targets are too many for a source of this size"));
    }
    Ok(())
}

/// Where a query starts, other than as the condition of a WHEN.
fn query_start(tokens: Tokens) -> Option<usize> {
    tokens
        .outer()
        .find(|&at| tokens[at..].is_query() && !tokens[at..].opens("() THEN") && !tokens[at..].opens("() =|<|>|AND|OR"))
}

/// Where the rows start, after the target's name, columns and options.
fn source_start(target: Tokens) -> usize {
    let name = target.len() - target.past("<name>|<string>|()").len();
    let is_start = |rest: Tokens| {
        rest.opens("SELECT|VALUES|VALUE|SET|FROM|TABLE|DEFAULT|EXEC|EXECUTE|FORMAT|OUTPUT|PIVOT|UNPIVOT")
            || rest.is_query()
            || rest.opens("( VALUES|FROM")
            || (rest.opens("WITH <any>") && !rest.opens("WITH ("))
    };
    target.outer().find(|&at| at >= name && is_start(&target[at..])).unwrap_or(target.len())
}

/// The target's name, alias, columns and partition in the order that every grammar takes, without its options.
fn plain_head<'a>(head: Tokens<'_, 'a>) -> Vec<Token<'a>> {
    let mut rest = head.past("<name>|<string>|()");
    let name = head.until(rest);
    let mut alias = &head[..0];
    let mut columns = &head[..0];
    let mut partition = &head[..0];
    let mut by_name = &head[..0];
    while !rest.is_empty() {
        let (slot, after) = if let Some(after) = rest.after("PARTITION ()") {
            (Some(&mut partition), after)
        } else if let Some(after) = rest.after("BY NAME") {
            (Some(&mut by_name), after)
        } else if let Some(after) = rest.after("()") {
            (Some(&mut columns), after)
        } else if rest.opens("REPLACE WHERE|USING|ON") || rest.opens("SETTINGS") {
            (None, &rest[..0])
        } else if let Some(after) =
            ["WITH|SUBPARTITION ()", "IF NOT EXISTS", "BY POSITION", "OVERRIDING <word> VALUE", "@ <name>"]
                .iter()
                .find_map(|option| rest.after(option))
        {
            (None, after)
        } else if let Some(after) = rest.after("AS? <word>").filter(|_| alias.is_empty() && columns.is_empty()) {
            (Some(&mut alias), after)
        } else {
            return head.to_vec();
        };
        if let Some(slot) = slot {
            *slot = rest.until(after);
        }
        rest = after;
    }
    [name, alias, columns, partition, by_name].concat()
}
