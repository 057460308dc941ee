//! Rewrites that need the shape of the whole statement.

use sqlparser::keywords::Keyword;

use crate::parse::columns::typed_items;
use crate::parse::pattern::{Run, Tokens, build};
use crate::parse::token::{Kind, Token};

/// How far a statement may grow when named expressions are put in place.
const MAX_ADDED_TOKENS: usize = 20_000;

/// Rewrites what is in each pair of brackets, then the whole. Subqueries have been mended already.
pub fn reshape<'a>(mut rest: Tokens<'_, 'a>, rewrite: fn(Tokens<'_, 'a>) -> Option<Vec<Token<'a>>>) -> Vec<Token<'a>> {
    let mut tokens = Vec::with_capacity(rest.len());
    while let Some((first, others)) = rest.split_first() {
        tokens.push(*first);
        rest = match rest.group() {
            Some((inside, _)) => {
                tokens.extend(if inside.opens("SELECT") { inside.to_vec() } else { reshape(inside, rewrite) });
                &others[inside.len()..]
            }
            None => others,
        };
    }
    rewrite(&tokens).unwrap_or(tokens)
}

/// ClickHouse's `* EXCEPT (a) APPLY (f)`, as a call of each column.
pub fn apply_to_columns<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let apply = tokens.find("APPLY")?;
    let start = tokens[..apply].outer().filter(|&at| tokens[at].is("SELECT|DISTINCT|,")).last()? + 1;
    let columns = &tokens[start..apply];
    let rest = std::iter::successors(Some(&tokens[apply..]), |rest| rest.after("APPLY ()|<word>")).last()?;
    let template = if columns.opens("COLUMNS") { "$0 apply ( $1 ) $2" } else { "$0 apply ( COLUMNS ( $1 ) ) $2" };
    Some(build(template, &[&tokens[..start], columns, rest]))
}

/// BigQuery's `WITH(a AS x + 1, a * 2)`.
pub fn with_expressions<'a>(mut rest: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let mut room = MAX_ADDED_TOKENS;
    let mut result = Vec::new();
    while let Some(at) = rest.find("WITH ( <word> AS") {
        let (inside, after) = rest[at + 1..].group()?;
        result.extend(build("$0 ( $1 )", &[&rest[..at], &with_expression(inside, &mut room)?]));
        rest = after;
    }
    Some([&result, rest].concat())
}

/// The inside of Teradata's `f(ON t PARTITION BY k ON (query) USING …)`, as its tables.
pub fn operator_inputs<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let inputs = tokens.after("ON")?.cut("USING").0.parts("ON").flat_map(|input| {
        let template = if input.opens("(") { ", $0" } else { ", ( SELECT * FROM $0 )" };
        build(template, &[input.until(input.past("<name>|()"))])
    });
    Some(inputs.skip(1).collect())
}

/// BigQuery's `ARRAY<STRUCT<a T, b U>>[(x, y), …]`, as `[STRUCT(x AS a, y AS b), …]`. The first names the fields of all.
pub fn typed_arrays<'a>(mut rest: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let mut result = Vec::new();
    while let Some(at) = rest.find("ARRAY <") {
        let mut open = 0;
        let closes = |token: &Token| {
            open += isize::from(token.is("<")) - if token.is(">|>>") { token.text.len().cast_signed() } else { 0 };
            open <= 0
        };
        let (data_type, after) = rest[at + 1..].split_at(rest[at + 1..].iter().position(closes)? + 1);
        let Some((elements, later)) = after.group().filter(|_| after.opens("[")) else {
            result.extend_from_slice(rest.until(after));
            rest = after;
            continue;
        };
        let fields = data_type.after("< STRUCT <").map(typed_items).unwrap_or_default();
        let (values, others) = elements.group().filter(|_| elements.opens("(")).unwrap_or_default();
        let is_named = fields.len() == values.items().count() && fields.iter().all(|it| it.opens("<word> <word>"));
        let named = values.items().zip(&fields).flat_map(|(value, field)| build(", $0 AS $1", &[value, &field[..1]]));
        result.extend(match is_named && !fields.is_empty() {
            true => build("$0 [ STRUCT ( $1 ) $2 ]", &[&rest[..=at], &named.skip(1).collect::<Vec<_>>(), others]),
            false => [&rest[..=at], after.until(later)].concat(),
        });
        rest = later;
    }
    Some([&result, rest].concat())
}

/// `UPDATE a, b SET …`
pub fn update_of_several<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let (tables, rest) = tokens.after("UPDATE")?.cut("SET");
    let joined: Vec<_> = tables.items().flat_map(|table| build("CROSS JOIN $0", &[table])).skip(2).collect();
    Some(build("$0 $1 $2", &[&tokens[..1], &joined, rest]))
}

/// `DELETE t WHERE …`, and `DELETE FROM t FROM …` or `DELETE t.* FROM …`, where `t` is among the joined tables.
pub fn delete_without_from<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let rest = tokens.after("DELETE")?.past("FROM").cut("ALL <end>").0;
    let (targets, from) = rest.cut("FROM");
    if from.is_empty() {
        return Some(build("$0 FROM $1", &[&tokens[..1], rest]));
    }
    let names =
        targets.cut("OUTPUT|WITH").0.items().flat_map(|target| build(", $0", &[target.until(target.past("<name>"))]));
    let (tables, filter) = from.cut("WHERE");
    Some(build(
        "$0 $1 $2 $3 $4",
        &[&tokens[..1], &names.skip(1).collect::<Vec<_>>(), tables, targets.cut("OUTPUT").1, filter],
    ))
}

/// Hive's `SELECT TRANSFORM (a, b) USING 'script' AS x, y`, where each result may come from any argument.
pub fn script_transform<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let (before, rest) = tokens.split_at(tokens.find("SELECT TRANSFORM (")? + 1);
    let call = rest.until(rest.past("TRANSFORM ()"));
    let (clauses, after) = rest.around("USING <string>")?.1.cut("FROM|WHERE|CLUSTER|DISTRIBUTE|SORT");
    let names = clauses.after("AS").map_or(build("$0 key , value", &[&call[..1]]).split_off(1), |names| {
        names.group().map_or(names.cut("ROW FORMAT").0, |(names, _)| names).to_vec()
    });
    let names: Vec<_> = names.items().flat_map(|name| build(", $0", &[&name[..1]])).skip(1).collect();
    Some(build("$0 $1 AS ( $2 ) $3", &[before, call, &names, after]))
}

/// DuckDB's `PIVOT t ON a USING sum(b) GROUP BY c` and `UNPIVOT t ON a, b INTO NAME n VALUE v`.
pub fn pivot_statement<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let at = tokens.find("PIVOT|UNPIVOT <name>|() ON")?;
    let before = &tokens[..at];
    let (table, rest) = tokens[at + 1..].around("ON")?;
    let (on, rest) = rest.cut("USING|INTO|GROUP|ORDER|LIMIT");
    if tokens[at].is("UNPIVOT") {
        return Some(match rest.after("INTO NAME <word> VALUE <word>") {
            Some(after) => build(
                "$0 SELECT * FROM $1 UNPIVOT ( $2 FOR $3 IN ( $4 ) ) $5",
                &[before, table, &rest[4..5], &rest[2..3], on, after],
            ),
            None => build("$0 SELECT * FROM $1 UNPIVOT ( value FOR name IN ( $2 ) ) $3", &[before, table, on, rest]),
        });
    }
    let (values, rest) = rest.after("USING")?.cut("GROUP|ORDER|LIMIT");
    let (groups, rest) = rest.past("GROUP BY").cut("ORDER|LIMIT");
    let (key, listed) = on.cut("IN");
    let listed = if listed.is_empty() {
        build("$0 IN ( ANY )", &[&key[..key.len().min(1)]]).into_iter().skip(1).collect()
    } else {
        listed.to_vec()
    };
    let pivot = build("$0 PIVOT ( $1 FOR $2 $3 )", &[table, values, key, &listed]);
    Some(match groups {
        [] => build("$0 SELECT * FROM $1 $2", &[before, &pivot, rest]),
        _ => build("$0 SELECT $1 , $2 FROM $3 GROUP BY $1 , $4 $5", &[before, groups, values, table, key, rest]),
    })
}

/// The inside of DuckDB's `[f(x) FOR x IN list IF p(x)]`.
pub fn comprehension<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let at = tokens.find("FOR <word> IN <word>|[").filter(|&at| at > 0 && tokens.find("SELECT").is_none())?;
    let (list, condition) = tokens[at + 3..].cut("IF");
    let parts = [list, &tokens[at + 1..at + 2], &tokens[..at], condition.past("IF")];
    Some(match condition {
        [] => build("list_transform ( $0 , $1 -> $2 )", &parts),
        _ => build("list_transform ( list_filter ( $0 , $1 -> $3 ) , $1 -> $2 )", &parts),
    })
}

/// ClickHouse's `JOIN t USING a, b`.
pub fn bare_using<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let (before, mut rest) =
        tokens.split_at(tokens.find("JOIN").filter(|_| tokens.find("MERGE|DELETE|SAMPLE").is_none())?);
    let mut result = before.to_vec();
    while let Some(at) = rest.find("USING <word>") {
        let names = &rest[at + 1..];
        let after = std::iter::successors(names.after("<word>"), |rest| rest.after(", <word>")).last()?;
        result.extend(build("$0 ( $1 )", &[&rest[..=at], names.until(after)]));
        rest = after;
    }
    Some([&result, rest].concat())
}

/// ClickHouse's `ARRAY JOIN [a, b] AS x`. sqlparser expects a table there, and takes a call for one.
pub fn array_expressions<'a>(mut rest: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    const ENDS: &str =
        "PREWHERE|WHERE|GROUP|HAVING|QUALIFY|ORDER|LIMIT|SETTINGS|UNION|FORMAT|LEFT|INNER|CROSS|JOIN|ARRAY";
    rest.find("ARRAY JOIN")?;
    let mut result = Vec::new();
    while let Some((_, after)) = rest.around("ARRAY JOIN") {
        result.extend_from_slice(rest.until(after));
        let end = after.outer().find(|&at| after[at].is(ENDS) && !after[at..].opens("ARRAY|LEFT|FORMAT ("));
        let (list, later) = after.split_at(end.unwrap_or(after.len()));
        let arrays = list.items().flat_map(|item| {
            let (array, alias) = item.cut("AS");
            let is_table = array.opens("<name> <word>? <end>")
                || (array.opens("<name> (") && array.opens("<name> () <word>? <end>"));
            build(if is_table { ", $0 $1" } else { ", array ( $0 ) $1" }, &[array, alias])
        });
        result.extend(arrays.skip(1));
        rest = later;
    }
    Some([&result, rest].concat())
}

/// The inside of BigQuery's `WITH(a AS x + 1, a * 2)`, as its last expression with the others put in place.
fn with_expression<'a>(inside: Tokens<'_, 'a>, room: &mut usize) -> Option<Vec<Token<'a>>> {
    let items: Vec<_> = inside.items().collect();
    let (result, variables) = items.split_last().filter(|(_, variables)| !variables.is_empty())?;
    let mut named: Vec<(Token, Vec<Token>)> = Vec::new();
    let mut put_in_place = |expression: Tokens<'_, 'a>, named: &[(Token<'a>, Vec<Token<'a>>)]| {
        let mut expression = expression.to_vec();
        for at in 0..expression.len() {
            let is_it = |name: &&Token| expression[at].is_name() && name.text.eq_ignore_ascii_case(expression[at].text);
            if let Some(name) = named.iter().rev().take(1000).map(|(name, _)| name).find(is_it) {
                // A variable's field would be taken for a table's column.
                expression[at].text = Some(name.text).filter(|_| !expression[at + 1..].opens("."))?;
            }
        }
        substitute(&expression, named, room)
    };
    for variable in variables {
        let expression = put_in_place(variable.after("<word> AS")?, &named)?;
        named.push((variable[0], expression));
    }
    put_in_place(result, &named)
}

/// ClickHouse's `condition ? a : b`, as a whole item of a list.
pub fn ternary<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    tokens.find(":")?;
    let mut result = Vec::new();
    let mut rest = tokens;
    while let Some(mark) = rest.outer().find(|&at| rest[at].text == "?" && rest[at].is_bare()) {
        let start = rest[..mark]
            .outer()
            .filter(|&at| rest[at].is(",|SELECT|DISTINCT|WHERE|BY|->"))
            .last()
            .map_or(0, |at| at + 1);
        let (chosen, after) = rest[mark + 1..].around(":")?;
        let (other, after) = after.cut(",|AS|FROM|WHERE|GROUP|ORDER|LIMIT");
        result
            .extend(build("$0 CASE WHEN $1 THEN $2 ELSE $3 END", &[&rest[..start], &rest[start..mark], chosen, other]));
        rest = after;
    }
    Some([&result, rest].concat())
}

/// ClickHouse's `WITH expression AS name`: the expression goes wherever the name is used.
pub fn named_expressions<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let room = &mut { MAX_ADDED_TOKENS };
    let at = tokens
        .outer()
        .find(|&at| tokens[at].keyword == Keyword::WITH && !tokens[at..].opens("WITH FILL|TOTALS|TIES|ROLLUP|CUBE"))?;
    let (list, query) = tokens[at + 1..].cut("SELECT");
    let is_named = |item: &Tokens| item.len() > 2 && item[item.len() - 2..].opens("AS <word>");
    if query.is_empty() || !list.items().any(|item| is_named(&item)) {
        return None;
    }
    let mut named = Vec::new();
    let mut tables = Vec::new();
    for item in list.items() {
        if is_named(&item) {
            let expression = substitute(&item[..item.len() - 2], &named, room)?;
            named.push((item[item.len() - 1], expression));
        } else {
            tables
                .extend(build(if tables.is_empty() { "WITH $0" } else { ", $0" }, &[&substitute(item, &named, room)?]));
        }
    }
    Some([&tokens[..at], &tables, &substitute(query, &named, room)?].concat())
}

fn substitute<'a>(
    tokens: Tokens<'_, 'a>,
    named: &[(Token<'a>, Vec<Token<'a>>)],
    room: &mut usize,
) -> Option<Vec<Token<'a>>> {
    let mut result = Vec::with_capacity(tokens.len());
    let listed: Vec<_> = tokens.cut("FROM").0.outer().filter(|_| tokens.opens("SELECT")).collect();
    for (at, token) in tokens.iter().enumerate() {
        let before = &tokens[at.saturating_sub(1)..at];
        let after = &tokens[at + 1..];
        let is_use = token.is_name()
            && !before.opens("AS|.")
            && !after.first().is_some_and(|next| next.kind == Kind::Period || next.is("("));
        match named.iter().rev().take(1000).find(|(name, _)| is_use && name.text == token.text) {
            Some((_, expression)) => {
                *room = room.checked_sub(expression.len())?;
                let is_item = before.opens(",|SELECT|DISTINCT")
                    && after.opens(",|FROM|<end>")
                    && listed.binary_search(&at).is_ok();
                result.extend(build(if is_item { "( $0 ) AS $1" } else { "( $0 )" }, &[expression, &[*token]]));
            }
            None => result.push(*token),
        }
    }
    Some(result)
}
