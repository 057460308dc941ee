//! Finding assets, columns and tasks by the words of their names, typing errors forgiven.
//!
//! The index only grows, and only proposes candidates. Each is judged against the reader's own snapshot, so one
//! index serves every revision and no writer waits for a search.

use std::collections::BTreeSet;

use lineage_model::{Asset, AssetId, Bucket, ColumnId, DenseId, Field, Sym, Task, TaskId, fold, into_set};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::{Cancellation, Cancelled, Graph, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hit {
    Asset(AssetId),
    Task(TaskId),
    Column(ColumnId),
}

/// Runs of letters or of digits. `orderItems_2` is `order`, `Items`, `2`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let mut previous = rest.chars().next()?;
        let ends_word = |c: char| {
            let before = std::mem::replace(&mut previous, c);
            !c.is_alphanumeric() || c.is_numeric() != before.is_numeric() || (c.is_uppercase() && before.is_lowercase())
        };
        let word;
        (word, rest) = rest.split_at(rest.find(ends_word).unwrap_or(rest.len()));
        Some(word)
    })
}

fn is_number(word: &str) -> bool {
    word.starts_with(char::is_numeric)
}

/// Which letters a word holds: most words are ruled out by this alone.
fn letters(word: &str) -> u32 {
    word.bytes().fold(0, |set, byte| set | 1 << (byte % 32))
}

struct Term {
    text: String,
    letters: u32,
    typos: usize,
}

impl Term {
    const EXACT: u32 = 100;

    fn new(word: &str) -> Self {
        let typos = match word.chars().count() {
            _ if is_number(word) => 0,
            0..4 => 0,
            4..8 => 1,
            _ => 2,
        };
        let text = fold(word).into_owned();
        Self { letters: letters(&text), text, typos }
    }

    /// How well a lower-case word matches, from 0 to `EXACT`.
    fn score(&self, word: &str, word_letters: u32) -> u32 {
        let missing = (self.letters & !word_letters).count_ones() as usize;
        if missing > self.typos * if self.text.is_ascii() { 1 } else { 4 } {
            0
        } else if word == self.text {
            Self::EXACT
        } else if word.starts_with(&self.text) {
            80
        } else if self.typos > 0
            && word.len().abs_diff(self.text.len()) <= 2 * self.typos
            && strsim::osa_distance(word, &self.text) <= self.typos
        {
            60
        } else if self.starts_nearly(word) {
            50
        } else if self.text.len() >= 3 && !is_number(word) && word.contains(&self.text) {
            40
        } else {
            0
        }
    }

    /// Whether it is the start of the word with one error, as when someone is still typing.
    fn starts_nearly(&self, word: &str) -> bool {
        let length = self.text.len();
        let mut starts = (length - 1..=length + 1).filter_map(|end| word.get(..end));
        self.typos > 0
            && length >= 6
            && word.chars().next() == self.text.chars().next()
            && starts.any(|start| strsim::osa_distance(start, &self.text) <= 1)
    }
}

/// What someone typed. Every word of it must match.
pub struct Query {
    terms: Vec<Term>,
    /// How many terms come before the last dot or space, where a column's name may start.
    qualifiers: usize,
}

impl Query {
    const MAX_WORDS: usize = 16;

    pub fn new(text: &str) -> Self {
        let terms: Vec<_> = words(text).take(Self::MAX_WORDS).map(Term::new).collect();
        let before_last = text.trim().rfind(['.', ' ']).map_or(0, |at| words(&text.trim()[..at]).count());
        Self { qualifiers: if before_last < terms.len() { before_last } else { 0 }, terms }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// From 0 to 1,000. Words of `context` count for less, and a label with few other words for more.
    pub fn score(&self, label: &str, context: &[&str]) -> Option<u32> {
        score(&self.terms, label, context)
    }

    /// By its name, aliases or title.
    pub fn score_asset(&self, asset: &Asset) -> Option<u32> {
        score_asset(&self.terms, asset)
    }
}

fn score(terms: &[Term], label: &str, context: &[&str]) -> Option<u32> {
    let mut best = [0; Query::MAX_WORDS];
    let mut try_word = |word: &str, weight: u32| {
        let word = fold(word);
        let word_letters = letters(&word);
        let mut matched = false;
        for (term, best) in terms.iter().zip(&mut best) {
            let score = term.score(&word, word_letters) * weight;
            matched |= score > 0;
            *best = score.max(*best);
        }
        u32::from(matched)
    };
    let (matched, all) = words(label).fold((0, 0), |(matched, all), word| (matched + try_word(word, 7), all + 1));
    for word in context.iter().flat_map(|text| words(text)) {
        try_word(word, 5);
    }
    let best = &best[..terms.len()];
    (!best.contains(&0)).then(|| best.iter().sum::<u32>() / best.len().max(1) as u32 + 300 * matched / all.max(1))
}

fn score_asset(terms: &[Term], asset: &Asset) -> Option<u32> {
    let by_name = asset.names().filter_map(|name| {
        let parts = name.parts();
        score(terms, &parts.object, &[&parts.catalog, &parts.schema, parts.version.as_deref().unwrap_or_default()])
    });
    let by_title = asset.facts.text(Field::Title).and_then(|title| score(terms, title, &[asset.name.as_str()]));
    by_name.chain(by_title).max()
}

/// From words to whatever holds them.
struct Postings<T> {
    places: FxHashMap<Box<str>, usize>,
    words: Vec<(u32, Box<str>, Vec<T>)>,
    /// Numbers are many and never misspelt, so they are looked up, not scanned.
    numbers: BTreeSet<([u8; 8], T)>,
}

impl<T> Default for Postings<T> {
    fn default() -> Self {
        Self { places: FxHashMap::default(), words: Vec::new(), numbers: BTreeSet::new() }
    }
}

/// A number's first sixteen digits, half a byte each, and then `padding`. The numbers that start with it lie
/// between its keys with the paddings 0 and 15.
fn number_key(number: &str, padding: u8) -> [u8; 8] {
    let half = |place: usize| number.as_bytes().get(place).map_or(padding, |digit| digit % 14 + 1);
    std::array::from_fn(|place| half(2 * place) << 4 | half(2 * place + 1))
}

impl<T: DenseId> Postings<T> {
    fn add(&mut self, text: &str, holder: T) {
        for word in words(text).map(fold) {
            if is_number(&word) {
                self.numbers.insert((number_key(&word, 0), holder));
                continue;
            }
            let place = self.places.get(&*word).copied().unwrap_or_else(|| {
                self.places.insert(word.as_ref().into(), self.words.len());
                self.words.push((letters(&word), word.as_ref().into(), Vec::new()));
                self.words.len() - 1
            });
            let holders = &mut self.words[place].2;
            if holders.last() != Some(&holder) {
                holders.push(holder);
            }
        }
    }

    /// Whatever holds a match for the rarest term.
    fn candidates(&self, terms: &[Term]) -> Vec<T> {
        let (numbers, words): (Vec<_>, Vec<_>) = terms.iter().partition(|term| is_number(&term.text));
        let lists_of = |term: &Term| -> Vec<&Vec<T>> {
            let matches = self.words.iter().filter(|(letters, word, _)| term.score(word, *letters) > 0);
            matches.map(|(.., holders)| holders).collect()
        };
        let count = |lists: &Vec<&Vec<T>>| lists.iter().map(|list| list.len()).sum::<usize>();
        let by_word = words.into_iter().map(lists_of).min_by_key(count);
        let mut fewest = by_word.as_ref().map_or(usize::MAX, count);
        let mut by_number = None;
        for term in numbers {
            let first = number_key(&term.text, 0);
            let last = number_key(&term.text, 15);
            let holders = self.numbers.range((first, T::from_index(0))..).take_while(|(key, _)| *key <= last);
            let holders: Vec<_> = holders.take(fewest).map(|(_, holder)| *holder).collect();
            if holders.len() < fewest {
                fewest = holders.len();
                by_number = Some(holders);
            }
        }
        into_set(by_number.unwrap_or_else(|| by_word.into_iter().flatten().flatten().copied().collect()))
    }
}

#[derive(Default)]
struct Words {
    assets: Postings<AssetId>,
    tasks: Postings<TaskId>,
    /// Columns are indexed by their names, of which there are far fewer.
    column_names: Postings<Bucket>,
    name_places: FxHashMap<Sym, Bucket>,
    columns_by_name: Vec<(Sym, Vec<ColumnId>)>,
    /// How many assets, tasks and columns are indexed.
    counts: (usize, usize, usize),
}

#[derive(Default)]
pub struct SearchIndex {
    words: RwLock<Words>,
    /// Indexed assets and tasks that may have gained words, and in which revision.
    renamed: Mutex<Vec<(u64, Hit)>>,
}

impl SearchIndex {
    /// To be told of every record that replaces another.
    pub fn note(&self, revision: u64, id: AssetId, before: &Asset, after: &Asset) {
        if !before.names().eq(after.names()) || before.facts.get(Field::Title) != after.facts.get(Field::Title) {
            self.renamed.lock().push((revision, Hit::Asset(id)));
        }
    }

    pub fn note_task(&self, revision: u64, id: TaskId, before: &Task, after: &Task) {
        if before.name != after.name {
            self.renamed.lock().push((revision, Hit::Task(id)));
        }
    }

    /// Indexes what is new in `graph`.
    pub fn catch_up(&self, graph: &Graph) {
        let now = (graph.asset_count(), graph.task_count(), graph.column_count());
        let is_due = |(revision, _): &(u64, Hit)| *revision <= graph.revision;
        let any_renamed = self.renamed.lock().first().is_some_and(is_due);
        let (assets, tasks, columns) = self.words.read().counts;
        if !any_renamed && assets >= now.0 && tasks >= now.1 && columns >= now.2 {
            return;
        }
        let index = &mut *self.words.write();
        let (assets, tasks, columns) = index.counts;
        let mut due_assets = Vec::from_iter((assets..now.0).map(AssetId::from_index));
        let mut due_tasks = Vec::from_iter((tasks..now.1).map(TaskId::from_index));
        for (_, renamed) in self.renamed.lock().extract_if(.., |entry| is_due(entry)) {
            match renamed {
                Hit::Asset(id) => due_assets.push(id),
                Hit::Task(id) => due_tasks.push(id),
                Hit::Column(_) => {}
            }
        }
        for id in into_set(due_assets) {
            let asset = graph.asset(id);
            let title = asset.facts.text(Field::Title).map(Sym::as_str);
            for text in asset.names().map(|name| name.as_str()).chain(title) {
                index.assets.add(text, id);
            }
        }
        for id in into_set(due_tasks) {
            let name = &graph.task(id).name;
            for text in [name.namespace.as_str(), &name.name] {
                index.tasks.add(text, id);
            }
        }
        for id in (columns..now.2).map(ColumnId::from_index) {
            let name = &graph.column(id).name;
            let place = index.name_places.get(name).copied().unwrap_or_else(|| {
                let place = Bucket::from_index(index.columns_by_name.len());
                index.name_places.insert(name.clone(), place);
                index.column_names.add(name, place);
                index.columns_by_name.push((name.clone(), Vec::new()));
                place
            });
            index.columns_by_name[place.index()].1.push(id);
        }
        index.counts = (assets.max(now.0), tasks.max(now.1), columns.max(now.2));
    }

    /// Every match that exists in `graph`, with its score, in no order.
    pub fn search(
        &self,
        graph: &Graph,
        query: &Query,
        cancellation: &Cancellation,
    ) -> Result<Vec<(Hit, u32)>, Cancelled> {
        let index = self.words.read();
        let assets = |terms: &[Term]| {
            let mut found = Vec::new();
            for (iteration, id) in index.assets.candidates(terms).into_iter().enumerate() {
                cancellation.check_at(iteration)?;
                let score = graph.try_asset(id).and_then(|asset| score_asset(terms, asset));
                found.extend(score.filter(|_| graph.exists(id)).map(|score| (id, score)));
            }
            Ok(found)
        };
        let column_names = |terms| {
            let names =
                index.column_names.candidates(terms).into_iter().map(|place| &index.columns_by_name[place.index()]);
            names.filter_map(move |(name, columns)| Some((name, columns, score(terms, name, &[])?)))
        };

        let mut hits: Vec<_> = assets(&query.terms)?.into_iter().map(|(id, score)| (Hit::Asset(id), score)).collect();
        for (iteration, id) in index.tasks.candidates(&query.terms).into_iter().enumerate() {
            cancellation.check_at(iteration)?;
            let task = graph.try_task(id).filter(|task| task.exists());
            hits.extend(
                task.and_then(|task| query.score(&task.name.name, &[&task.name.namespace]))
                    .map(|score| (Hit::Task(id), score)),
            );
        }
        let mut named_outright = Vec::new();
        for (name, columns, score) in column_names(&query.terms) {
            cancellation.check()?;
            named_outright.push(name);
            hits.extend(
                columns.iter().filter(|id| graph.column_place(**id).present).map(|id| (Hit::Column(*id), score)),
            );
        }
        // `orders.email`: the first words find the asset, and the last ones its column.
        let (of_asset, of_column) = query.terms.split_at(query.qualifiers);
        if !of_asset.is_empty() {
            let mut scores: FxHashMap<_, _> = column_names(of_column).map(|(name, _, score)| (name, score)).collect();
            for name in named_outright {
                scores.remove(name);
            }
            for (id, asset_score) in if scores.is_empty() { Vec::new() } else { assets(of_asset)? } {
                let columns = graph.asset(id).columns.present();
                hits.extend(columns.filter_map(|column| {
                    Some((Hit::Column(column.id), (scores.get(&column.name)? + asset_score) / 2))
                }));
            }
        }
        Ok(hits)
    }
}
