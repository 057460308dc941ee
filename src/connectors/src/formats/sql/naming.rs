//! Working out which tables a folder's bare SELECTs fill, from the names by which other files read them.
//!
//! A file votes for a rule when another reads a table that bears the file's name, and no script fills that table. A
//! rule holds for the folder that its voters lie in, so it also names the tables that nothing reads.

use std::collections::{BTreeMap, HashMap, HashSet};

use lineage_model::{AssetName, counted, fold, same_without_case};
use lineage_sql::{Analysis, Relation};

use super::table_name::{PARTS, TableName, complete};
use crate::support::{PathPattern, SqlSettings};

/// A file of such a name is named by its folder.
const PLAIN_NAMES: [&str; 5] = ["query", "view", "main", "index", "select"];
/// A rule needs one voter for so many of the files that it would name.
const FILES_PER_VOTE: usize = 10;

/// A file that is one query, and fills no table by its own word.
pub struct Bare {
    pub name: String,
    /// What [`PARTS`] stand for.
    pub parts: Vec<String>,
    pub reads: Vec<AssetName>,
    /// It lies beside a `metadata.yaml` or a `schema.yaml`.
    pub is_described: bool,
}

pub struct Rule {
    pub files: PathPattern,
    pub table: TableName,
    /// For the summary.
    pub evidence: String,
}

/// What all the files read and fill.
#[derive(Default)]
pub struct Evidence {
    /// By the last part of each table's name in lower case: the file that reads it, and the table.
    readers: HashMap<String, Vec<(String, AssetName)>>,
    filled: HashSet<String>,
}

pub fn is_bare(analysis: &Analysis) -> bool {
    let is_one_query = !analysis.flows.is_empty() && analysis.flows.iter().all(|flow| flow.output.is_none());
    is_one_query && analysis.effects.is_empty() && analysis.routines.is_empty() && analysis.is_whole()
}

fn name_of(table: &Relation, settings: &SqlSettings) -> Option<AssetName> {
    let Relation::Table { catalog, schema, name } = table else { return None };
    complete([catalog.as_deref(), schema.as_deref()], name, settings)
}

pub fn inputs(analysis: &Analysis, settings: &SqlSettings) -> Vec<AssetName> {
    lineage_model::into_set(analysis.flows.iter().flat_map(|flow| &flow.inputs).filter_map(|it| name_of(it, settings)))
}

pub fn outputs(analysis: &Analysis, settings: &SqlSettings) -> Vec<AssetName> {
    analysis.flows.iter().filter_map(|flow| name_of(flow.output.as_ref()?, settings)).collect()
}

fn folders(name: &str) -> Vec<&str> {
    name.rsplit_once('/').map_or(Vec::new(), |(folders, _)| folders.split('/').collect())
}

fn shared_folders(a: &str, b: &str) -> usize {
    folders(a).into_iter().zip(folders(b)).take_while(|(a, b)| a == b).count()
}

impl Bare {
    /// The place in `parts` of its table's own name.
    fn object(&self) -> usize {
        usize::from(PLAIN_NAMES.contains(&&*self.parts[0]) && self.parts.len() > 1)
    }

    pub fn reads(&self, table: &AssetName) -> bool {
        self.reads.iter().any(|own| same_without_case(own.as_str(), table.as_str()))
    }

    /// The rule that gives it this table: each part is a folder's name for as long as they agree.
    fn rule_for(&self, table: &AssetName) -> Option<TableName> {
        let own = table.parts();
        let own = [own.object, own.schema, own.catalog];
        let place = self.object();
        let agreeing = own.iter().zip(&self.parts[place..]).take_while(|(a, b)| same_without_case(a, b)).count();
        let parts = own.iter().enumerate().rev().map(|(at, part)| if at < agreeing { PARTS[place + at] } else { part });
        TableName::try_from(parts.collect::<Vec<_>>().join(".")).ok()
    }
}

impl Evidence {
    pub fn add(&mut self, file: &str, analysis: &Analysis, settings: &SqlSettings) {
        for table in inputs(analysis, settings) {
            self.readers.entry(fold(&table.parts().object).into_owned()).or_default().push((file.into(), table));
        }
        self.filled.extend(outputs(analysis, settings).iter().map(|table| fold(table.as_str()).into_owned()));
    }

    pub fn is_filled(&self, table: &AssetName) -> bool {
        self.filled.contains(&*fold(table.as_str()))
    }

    pub fn rules(&self, files: &[&Bare], settings: &SqlSettings) -> Vec<Rule> {
        let mut groups = BTreeMap::<_, Vec<&Bare>>::new();
        let is_described = |file: &&&Bare| file.is_described && file.object() == 1;
        let by_folders = PARTS.iter().skip(1).rev().copied().collect::<Vec<_>>().join(".");
        for file in files.iter().filter(is_described) {
            groups.entry((false, TableName(by_folders.clone()), shape(file, true))).or_default().push(file);
        }
        let others: Vec<_> = files.iter().filter(|file| !is_described(file)).copied().collect();
        for (file, table) in self.votes(&others) {
            let shape = shape(file, table.as_str().contains("{folder"));
            groups.entry((true, table, shape)).or_default().push(file);
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|((is_vote, ..), voters)| (*is_vote, std::cmp::Reverse(voters.len())));
        let mut rules: Vec<Rule> = Vec::new();
        let mut winners = HashSet::new();
        for ((is_vote, table, shape), voters) in groups {
            let Some(pattern) = pattern(&voters, shape, is_vote) else { continue };
            let covered: Vec<_> = files.iter().filter(|file| pattern.matches(&file.name)).collect();
            // A query that is named after the table that it reads is a report on that table.
            let reads_itself = |file: &&&&Bare| table.of(&file.parts, settings).is_some_and(|own| file.reads(&own));
            let is_doubtful = voters.len() <= 2 * covered.iter().filter(reads_itself).count()
                || voters.len() * FILES_PER_VOTE < covered.len();
            // Within the folder of a stronger rule, one stray name is no rule.
            let is_within = rules.iter().any(|rule| voters.iter().all(|voter| rule.files.matches(&voter.name)));
            let rivals = covered.iter().filter(|file| winners.contains(&file.name)).count();
            let is_outvoted = is_within && voters.len() <= rivals.max(1);
            if rules.iter().all(|rule| rule.files != pattern) && !(is_vote && (is_doubtful || is_outvoted)) {
                winners.extend(voters.iter().map(|voter| &voter.name));
                let evidence = match is_vote {
                    true => format!("other files read {} by that name", counted(voters.len(), "such table")),
                    false => "their metadata lies beside them".into(),
                };
                rules.push(Rule { files: pattern, table, evidence });
            }
        }
        rules
    }

    /// A file and a table go together if each is the other's nearest, since two folders may have files of one name.
    fn votes<'a>(&self, files: &[&'a Bare]) -> Vec<(&'a Bare, TableName)> {
        const MAX_READERS: usize = 200;
        let mut pairs = Vec::new();
        for file in files {
            let readers = self.readers.get(&*fold(&file.parts[file.object()])).into_iter().flatten();
            let possible = readers.filter(|(_, table)| !file.reads(table) && !self.is_filled(table)).take(MAX_READERS);
            pairs.extend(possible.map(|(reader, table)| (shared_folders(&file.name, reader), *file, table)));
        }
        pairs.sort_by_cached_key(|(nearness, file, table)| {
            (
                std::cmp::Reverse(*nearness),
                std::cmp::Reverse(file.rule_for(table).map(|it| it.as_str().matches('{').count())),
            )
        });
        let mut taken = HashSet::new();
        pairs.retain(|(_, file, table)| {
            let pair = [file.name.clone(), fold(table.as_str()).into_owned()];
            let is_free = pair.iter().all(|name| !taken.contains(name));
            taken.extend(pair.into_iter().filter(|_| is_free));
            is_free
        });
        pairs.into_iter().filter_map(|(_, file, table)| Some((file, file.rule_for(table)?))).collect()
    }
}

/// For a rule that goes by folders: how deep its files lie, and what they are called.
type Shape = Option<(usize, String)>;

fn shape(file: &Bare, goes_by_folders: bool) -> Shape {
    let name = if file.object() == 1 { file.name.rsplit('/').next().unwrap_or_default() } else { "*" };
    goes_by_folders.then(|| (folders(&file.name).len(), name.to_owned()))
}

/// For the innermost folder that holds nearly all the voters.
fn pattern(voters: &[&Bare], shape: Shape, allows_strays: bool) -> Option<PathPattern> {
    let mut scope = Vec::new();
    let strays = if allows_strays { voters.len() / 10 } else { 0 };
    // The folder that names a table is never all that a rule is for.
    let deepest = shape.as_ref().map_or(usize::MAX, |(depth, name)| depth.saturating_sub(usize::from(name != "*")));
    while scope.len() < deepest {
        let mut counts = HashMap::<_, usize>::new();
        for folders in voters.iter().map(|voter| folders(&voter.name)).filter(|folders| folders.starts_with(&scope)) {
            if let Some(next) = folders.get(scope.len()) {
                *counts.entry(*next).or_default() += 1;
            }
        }
        let Some((next, _)) = counts.into_iter().find(|(_, count)| count + strays >= voters.len()) else { break };
        scope.push(next);
    }
    let folder = if scope.is_empty() { String::new() } else { PathPattern::exactly(&scope.join("/")).as_str().into() };
    match shape {
        Some((depth, name)) if name == "*" => format!("{folder}{}/*.*", "/*".repeat(depth - scope.len())),
        Some((depth, name)) => format!("{folder}{}/{name}", "/*".repeat(depth - scope.len())),
        None => format!("{folder}/*"),
    }
    .parse()
    .ok()
}
