//! Refuses statements that are too large or too deep, and gives the others a stack that fits them.

use sqlparser::keywords::Keyword;

use super::pattern::Tokens;
use super::token::Kind;

pub const MAX_DEPTH: usize = 200;
const MAX_BYTES: usize = 8 << 20;
const MAX_CHAIN_LENGTH: usize = 250_000;

const STACK_BASE: usize = 512 << 10;
const STACK_PER_LEVEL: usize = if cfg!(debug_assertions) { 256 << 10 } else { 64 << 10 };
const STACK_PER_LINK: usize = 2 << 10;

/// One pair of brackets, or one CASE.
#[derive(Default)]
struct Level {
    is_case: bool,
    /// Operators since the last comma, and the most between any two commas.
    run: usize,
    longest_run: usize,
    set_operations: usize,
    longest_inner: usize,
}

impl Level {
    /// No less than the height of the syntax tree, which is a left-leaning chain for `a + b + c`.
    fn chain(&self) -> usize {
        self.run.max(self.longest_run) + self.set_operations + self.longest_inner
    }
}

/// Runs `work`, which parses, visits and drops the statement, each by recursion.
pub fn within<T>(tokens: Tokens, work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    if tokens.first().zip(tokens.last()).is_some_and(|(first, last)| last.end.saturating_sub(first.start) > MAX_BYTES) {
        return Err(format!("the statement is larger than {} MiB", MAX_BYTES >> 20));
    }
    let (depth, chain) = measure(tokens)?;
    if chain > MAX_CHAIN_LENGTH {
        return Err(format!("the statement chains more than {MAX_CHAIN_LENGTH} operators"));
    }
    let stack = STACK_BASE + depth * STACK_PER_LEVEL + chain * STACK_PER_LINK;
    stacker::maybe_grow(stack, stack, work)
}

fn measure(tokens: Tokens) -> Result<(usize, usize), String> {
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut depth = 0;
    for token in tokens {
        match (token.kind, token.keyword) {
            (Kind::Open, _) | (_, Keyword::CASE) => {
                level.run += 1;
                outer.push(std::mem::replace(
                    &mut level,
                    Level { is_case: token.kind != Kind::Open, ..Level::default() },
                ));
                depth = depth.max(outer.len());
                if depth > MAX_DEPTH {
                    return Err(format!("the statement is nested more than {MAX_DEPTH} deep"));
                }
            }
            (Kind::Close, _) => while close(&mut level, &mut outer) {},
            (_, Keyword::END) if level.is_case => _ = close(&mut level, &mut outer),
            (Kind::Comma, _) => level.longest_run = level.longest_run.max(std::mem::take(&mut level.run)),
            (_, Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS) => level.set_operations += 1,
            (Kind::Symbol, _) => level.run += 1,
            (_, keyword) => level.run += usize::from(keyword != Keyword::NoKeyword),
        }
    }
    Ok((depth, level.chain() + outer.iter().map(Level::chain).sum::<usize>()))
}

/// Leaves a level, and says whether it was a CASE.
fn close(level: &mut Level, outer: &mut Vec<Level>) -> bool {
    let Some(parent) = outer.pop() else { return false };
    let inner = std::mem::replace(level, parent);
    level.longest_inner = level.longest_inner.max(inner.chain());
    inner.is_case
}
