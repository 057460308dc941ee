//! The branches of a template's `{% if %}` tags, where the text has not been rendered.

use crate::parse::limits::MAX_DEPTH;
use crate::parse::pattern::Tokens;
use crate::parse::token::Token;

const MAX_VARIANTS: usize = 32;

/// Branches are numbered from 1 as they open.
#[derive(Default)]
pub struct Template {
    branches: Vec<Branch>,
    /// Outermost first.
    open: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Branch {
    /// The branch around it, or 0.
    parent: u32,
    /// The first branch of its `if`.
    first: u32,
    /// Its place within that `if`.
    place: u32,
}

impl Template {
    pub fn current(&self) -> u32 {
        self.open.last().copied().unwrap_or(0)
    }

    pub fn tag(&mut self, word: &str) {
        let next = self.branches.len() as u32 + 1;
        let branch = match word {
            "if" if self.open.len() < MAX_DEPTH => Branch { parent: self.current(), first: next, place: 0 },
            "elif" | "else" if let Some(earlier) = self.open.pop().map(|id| self.branch(id)) => {
                Branch { place: earlier.place + 1, ..earlier }
            }
            "endif" => return self.open.truncate(self.open.len().saturating_sub(1)),
            _ => return,
        };
        self.branches.push(branch);
        self.open.push(next);
    }

    fn branch(&self, id: u32) -> Branch {
        self.branches[id as usize - 1]
    }

    /// A branch and those around it.
    fn path(&self, id: u32) -> impl Iterator<Item = Branch> {
        let find = |id: u32| (id > 0).then(|| self.branch(id));
        std::iter::successors(find(id), move |branch| find(branch.parent))
    }

    /// The tokens with each branch taken once. Any other `if` takes its branch of the same place, as if it had the
    /// same condition.
    pub fn variants<'a>(&self, tokens: Tokens<'_, 'a>) -> Vec<Vec<Token<'a>>> {
        if self.branches.is_empty() {
            return Vec::new();
        }
        let present = lineage_model::into_set(tokens.iter().map(|token| token.branch).filter(|id| *id > 0));
        let mut choices: Vec<Vec<u32>> = Vec::new();
        for &id in &present {
            let chosen: Vec<Branch> = self.path(id).collect();
            let place = |first| chosen.iter().find(|it| it.first == first).unwrap_or(&chosen[0]).place;
            let is_taken = |id: &u32| self.path(*id).all(|branch| branch.place == place(branch.first));
            let taken: Vec<u32> = present.iter().copied().filter(is_taken).collect();
            if !choices.contains(&taken) {
                choices.push(taken);
            }
            if choices.len() == MAX_VARIANTS || present.len() > MAX_VARIANTS * MAX_VARIANTS {
                break;
            }
        }
        let variant = |taken: &Vec<u32>| {
            let kept = tokens.iter().filter(|token| token.branch == 0 || taken.binary_search(&token.branch).is_ok());
            kept.map(|token| Token { branch: 0, ..*token }).collect()
        };
        choices.iter().map(variant).collect()
    }
}
