//! Which statements run only on some condition. That decides whether a DROP counts.

use super::Reader;
use super::pattern::{Run, Tokens};

/// The innermost branch, loop, handler or routine around a statement. They are numbered as they open, so of two
/// statements, the earlier lies within the later's branch if its own number is no less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch(u32);

impl Branch {
    /// It runs whenever the script does.
    pub const MAIN: Self = Self(0);
    /// It follows a RETURN or a GOTO. That leaves all that the script has made itself within it.
    pub const AFTER_EXIT: Self = Self(1);
    /// Within a template's `{% if %}`.
    const TEMPLATE: Self = Self(u32::MAX);
}

#[derive(Clone, Copy)]
struct Open {
    branch: Branch,
    /// How many blocks were open around it.
    depth: usize,
    /// It is one statement or block, and has no END of its own.
    is_single: bool,
}

#[derive(Default)]
pub struct Branches {
    open: Vec<Open>,
    count: u32,
    /// The branch that holds this text, if it is in a string.
    outer: Branch,
    /// The depth of the routine that an exit may have left.
    exit: Option<usize>,
    pub in_template: bool,
}

impl Branches {
    pub fn current(&self) -> Branch {
        let least = if self.exit.is_some() { Branch::AFTER_EXIT } else { Branch::MAIN };
        match self.open.last() {
            _ if self.in_template => Branch::TEMPLATE,
            Some(open) => open.branch.max(self.outer),
            None => self.outer.max(least),
        }
    }

    /// For the SQL in a string.
    pub fn nested(&self) -> Self {
        Self { count: self.count, outer: self.current(), ..Self::default() }
    }

    pub fn resume_after(&mut self, nested: &Self) {
        self.count = nested.count;
    }

    fn open(&mut self, depth: usize, is_single: bool) {
        self.count = self.count.saturating_add(1);
        self.open.push(Open { branch: Branch(self.count.saturating_add(1)), depth, is_single });
    }
}

impl Reader<'_, '_> {
    /// It lasts until its own END, or that of its block.
    pub(super) fn open_branch(&mut self) {
        self.branches.open(self.blocks.len(), false);
    }

    pub(super) fn open_single_branch(&mut self) {
        self.branches.open(self.blocks.len(), true);
    }

    /// At `END IF` and its like.
    pub(super) fn close_branch(&mut self) {
        let depth = self.blocks.len();
        self.branches.open.pop_if(|open| open.depth == depth);
    }

    /// At ELSE and its like.
    pub(super) fn next_branch(&mut self) {
        self.close_branch();
        self.open_branch();
    }

    /// After a statement or a block.
    pub(super) fn close_finished_branches(&mut self) {
        let depth = self.blocks.len();
        while self.branches.open.pop_if(|open| open.depth > depth || (open.depth == depth && open.is_single)).is_some()
        {
        }
        self.branches.exit = self.branches.exit.filter(|routine| *routine <= depth);
    }

    pub(super) fn note_exit(&mut self) {
        let routine = self.blocks.iter().rposition(|block| block.is_routine).map_or(0, |at| at + 1);
        self.branches.exit.get_or_insert(routine);
    }

    pub(super) fn close_all_branches(&mut self) {
        self.branches.open.clear();
        self.branches.exit = None;
    }
}

/// `IF OBJECT_ID('t') IS NOT NULL DROP TABLE t`, after which the table is gone either way.
pub fn only_asks_if_table_exists(condition: Tokens, statement: Tokens) -> bool {
    let Some(named) = statement.past("BEGIN").after("DROP TABLE|VIEW") else { return false };
    let Some(table) = named.until(named.past("<name>")).last() else { return false };
    let is_table = |name: &str| name.trim_matches(['[', ']']).eq_ignore_ascii_case(table.text);
    let names_it =
        condition.iter().any(|token| token.is_string() && token.text.rsplit('.').next().is_some_and(is_table));
    let asks_catalog = condition.iter().any(|token| token.is("OBJECT_ID|sys|sysobjects|information_schema"));
    let is_whole = !statement.opens("BEGIN") || named.past("<name>").opens("END");
    names_it
        && asks_catalog
        && is_whole
        && (condition.opens("IF OBJECT_ID () IS NOT NULL <end>") || condition.opens("IF EXISTS () <end>"))
}
