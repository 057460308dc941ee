//! Statements that move rows between tables and files: COPY, UNLOAD, LOAD, BULK INSERT, EXPORT, IMPORT, PUT and GET.

use super::pattern::{Run, Tokens, build};
use super::token::{Kind, STAGE, Token};
use super::{Body, Destination, Origin, Outcome, Reader, Transfer};

impl<'a> Reader<'a, '_> {
    pub(super) fn transfer(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        if let Some(rest) = tokens.after("COPY FILES? INTO").or(tokens.after("BULK INSERT")) {
            let (to, from) = rest.around("FROM").unwrap_or((rest, &[]));
            self.copy_into(to, from)
        } else if let Some(rest) = tokens.after("COPY BINARY?") {
            self.copy(rest)
        } else if let Some((query, rest)) = tokens.after("UNLOAD").and_then(Run::group) {
            self.unload(query, location(rest.past("TO")).ok_or("a location is missing")?)
        } else if let Some(rest) = tokens.after("LOAD DATA|XML") {
            self.load(rest)
        } else if let Some((options, query)) = tokens.after("EXPORT DATA").and_then(|rest| rest.around("AS")) {
            self.copy_query(
                query,
                Destination::Location(option(options, "uri").ok_or("the uri is not a literal")?.value().into()),
            )
        } else if let Some((table, to)) = tokens.after("EXPORT TABLE").and_then(|rest| rest.around("TO")) {
            self.copy_into(to, table)
        } else if let Some((table, from)) = tokens.after("IMPORT EXTERNAL? TABLE").and_then(|rest| rest.around("FROM"))
        {
            self.copy_into(table, from)
        } else if tokens.opens("PUT|GET") {
            self.upload_or_download(tokens)
        } else if tokens.opens("EXPORT|IMPORT DATABASE|FOREIGN") {
            self.emit(Body::NotFollowed("the tables of a whole database or schema are not known".into()));
            Ok(())
        } else if tokens.opens("LOAD <any> <end>") {
            // An extension or a library.
            Ok(())
        } else {
            Err("this form of import or export is not read".into())
        }
    }

    /// `COPY table (columns) FROM|TO place`, `COPY (query) TO place`
    fn copy(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let subject = tokens.until(tokens.after("<name> ()?").or(tokens.after("()")).ok_or("a table is missing")?);
        let rest = &tokens[subject.len()..];
        if let Some(from) = rest.after("FROM").filter(|_| !subject.opens("FROM")) {
            self.copy_files(from, table_destination(subject)?);
            return Ok(());
        }
        let to = rest.after("TO").ok_or("FROM or TO was expected")?;
        self.copy_out(subject, location(to).map_or(Destination::Client, Destination::Location))
    }

    /// Either side can be a table or a location, and the source a query.
    fn copy_into(&mut self, to: Tokens<'_, 'a>, from: Tokens<'_, 'a>) -> Outcome {
        let destination = match file_table(to).or(location(to).filter(|_| !to[0].is_name() || to[0].kind == STAGE)) {
            Some(path) => Destination::Location(path),
            None => table_destination(to)?,
        };
        let is_table = from.opens("<name>") && from[0].kind != STAGE && matches!(destination, Destination::Location(_));
        if from.opens("(") || is_table {
            return self.copy_out(from, destination);
        }
        self.copy_files(from, destination);
        Ok(())
    }

    /// From a query in brackets, or a table with or without a list of columns.
    fn copy_out(&mut self, from: Tokens<'_, 'a>, to: Destination) -> Outcome {
        if let Some((query, _)) = from.group() {
            return self.copy_query(query, to);
        }
        let rest = from.after("<name>").ok_or("a table is missing")?;
        let query = match rest.group() {
            Some((columns, _)) => build("SELECT $0 FROM $1", &[columns, from.until(rest)]),
            None => build("SELECT * FROM $0", &[from.until(rest)]),
        };
        self.copy_query(&query, to)
    }

    pub(super) fn copy_query(&mut self, query: Tokens<'_, 'a>, to: Destination) -> Outcome {
        self.emit_query(query, |query| Body::Copy(Box::new(Transfer { from: vec![Origin::Query(query)], to })))
    }

    /// `from` starts with a list of locations; with anything else, the rows come from the client.
    pub(super) fn copy_files(&mut self, from: Tokens, to: Destination) {
        let from = from.items().map_while(location).map(Origin::Location).collect();
        self.emit(Body::Copy(Box::new(Transfer { from, to })));
    }

    /// Redshift gives the query as a string.
    fn unload(&mut self, query: Tokens<'_, 'a>, path: String) -> Outcome {
        if !query.opens("<string>") {
            return self.copy_query(query, Destination::Location(path));
        }
        let sql: String = query.iter().map(Token::value).collect();
        self.read_string(
            &format!("COPY ({}\n) TO $path${path}$path$", sql.trim_end().trim_end_matches(';')),
            query[0].line,
        )
    }

    fn load(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let table = tokens.around("INTO TEMP? TABLE?").or(tokens.around("OVERWRITE")).ok_or("a table is missing")?.1;
        let (name, rest) = table.name()?;
        if let Some((_, options)) = rest.around("FROM FILES") {
            let from = option_values(options, "uris").into_iter().map(Origin::Location).collect();
            self.emit(Body::Copy(Box::new(Transfer { from, to: Destination::Table { name, columns: Vec::new() } })));
            return Ok(());
        }
        let file = tokens.around("INFILE|INPATH|S3 FILE|PREFIX|MANIFEST?").ok_or("a file is missing")?.1;
        let listed = rest.cut("SET").0;
        let list = listed.outer().find(|&at| listed[at].is("(") && !(at > 0 && listed[at - 1].is("PARTITION")));
        let names = list.and_then(|at| listed[at..].group()).into_iter().flat_map(|(names, _)| names.items());
        let columns = names.filter(|name| !name[0].is_variable()).map(|name| name[0].ident()).collect();
        self.copy_files(&file[..file.len().min(1)], Destination::Table { name, columns });
        Ok(())
    }

    /// `PUT file://path @stage`, `GET @stage file://path`.
    fn upload_or_download(&mut self, tokens: Tokens) -> Outcome {
        let places: Vec<_> = (1..tokens.len()).filter_map(|at| location(&tokens[at..])).take(2).collect();
        let [from, to] = <[String; 2]>::try_from(places).map_err(|_| "a file or a stage is missing")?;
        self.emit(Body::Copy(Box::new(Transfer { from: vec![Origin::Location(from)], to: Destination::Location(to) })));
        Ok(())
    }
}

/// A string, a stage, or a placeholder for one.
fn location(tokens: Tokens) -> Option<String> {
    let first = tokens.first()?;
    let is_stage = first.text.starts_with('@') && first.is_name();
    if is_stage && first.kind == Kind::Word {
        let touching = tokens.windows(2).take_while(|pair| pair[0].end == pair[1].start && !pair[1].is(",|(")).count();
        return Some(tokens[..=touching].iter().map(|token| token.text).collect());
    }
    (first.is_string() || matches!(first.kind, Kind::Quoted(_))).then(|| first.value().into())
}

/// Spark's ``delta.`/path` ``.
fn file_table(tokens: Tokens) -> Option<String> {
    (tokens.opens("DELTA|PARQUET . <word>") && tokens[2].text.contains('/')).then(|| tokens[2].value().into())
}

/// A table's name with any list of columns.
pub fn table_destination(tokens: Tokens) -> Outcome<Destination> {
    let (name, rest) = tokens.name()?;
    let (list, _) = rest.group().unwrap_or_default();
    Ok(Destination::Table { name, columns: list.items().map(|column| column[0].ident()).collect() })
}

/// What follows `name =` or `'name'` in a list of options, at any depth.
fn after_option<'t, 'a>(tokens: Tokens<'t, 'a>, name: &str) -> Option<Tokens<'t, 'a>> {
    let mut places = (0..tokens.len()).filter(|&at| tokens[at].text.eq_ignore_ascii_case(name));
    places.find_map(|at| {
        Some(tokens[at + 1..].past("=|=>"))
            .filter(|value| value.opens("<string>|[") || value.first().is_some_and(|it| it.kind == STAGE))
    })
}

pub fn option<'t, 'a>(tokens: Tokens<'t, 'a>, name: &str) -> Option<&'t Token<'a>> {
    after_option(tokens, name)?.first().filter(|value| !value.is("["))
}

/// An option that is one location or a list of them.
pub fn option_values(tokens: Tokens, name: &str) -> Vec<String> {
    let Some(value) = after_option(tokens, name) else { return Vec::new() };
    value.group().map_or(&value[..1], |(list, _)| list).items().filter_map(location).collect()
}
