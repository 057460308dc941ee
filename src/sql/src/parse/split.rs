//! Finds where a statement ends when no semicolon says so.
//!
//! In T-SQL that can be before any statement's first word. Elsewhere it is a slip, so only a line that plainly opens a
//! new statement counts.

use sqlparser::keywords::Keyword;

use super::pattern::{Run, Tokens};
use super::token::Kind;
use crate::dialect::syntax::Syntax;

/// Reserved in T-SQL, and only ever first in a statement.
const TSQL_VERBS: &str = "DECLARE|WHILE|BEGIN|RETURN|PRINT|USE|GRANT|REVOKE|DENY|COMMIT|ROLLBACK|RAISERROR|THROW|OPEN|\
    CLOSE|DEALLOCATE|WAITFOR|BREAK|CONTINUE|GOTO|DBCC|BULK|BACKUP|RESTORE|CHECKPOINT|RECONFIGURE|TRUNCATE|SAVE|REVERT";

/// After these a statement goes on, whatever follows.
const CONTINUING: &str = "UNION|ALL|EXCEPT|INTERSECT|MINUS|DISTINCT|NAME|CORRESPONDING|AS|IS|FOR|THEN|DO|OR|KEY|BULK|AFTER|BEFORE|OF|->>|,|.";

/// What the statement so far still expects.
struct Progress {
    verb: Keyword,
    has_batches: bool,
    awaits_query: bool,
    awaits_set: bool,
    /// In INSERT ALL, the query comes after each target's VALUES.
    has_several_targets: bool,
}

pub fn statement_length(tokens: Tokens, syntax: &Syntax, in_block: bool) -> usize {
    // Privileges are named like statements, and a Hive FROM is followed by several.
    let from = if tokens.opens("GRANT|REVOKE|DENY") { tokens.find("TO|FROM").unwrap_or(0) } else { 0 };
    let mut progress = Progress::new(tokens, syntax.has_batches());
    let mut open_cases = 0_usize;
    for at in tokens.outer().filter(|&at| at > from) {
        let token = &tokens[at];
        let rest = &tokens[at..];
        match token.keyword {
            // A piped statement starts afresh.
            _ if syntax.pipes_statements && token.is("->>") => progress = Progress::new(&rest[1..], false),
            Keyword::CASE => open_cases += 1,
            Keyword::END if open_cases > 0 => open_cases -= 1,
            Keyword::END if in_block && rest.len() == 1 && !tokens[at - 1].is("AS|,|BY|=") => return at,
            _ if open_cases > 0 => {}
            _ if token.kind == Kind::Word
                && (progress.has_batches || token.starts_line)
                && !tokens[at - 1].is(CONTINUING)
                && progress.is_ended_by(&tokens[at - 1..]) =>
            {
                return at;
            }
            _ => progress.advance(rest),
        }
    }
    tokens.len()
}

impl Progress {
    fn new(tokens: Tokens, has_batches: bool) -> Self {
        let verb = tokens.first().map_or(Keyword::NoKeyword, |first| first.keyword);
        let awaits_query = tokens.opens("EXECUTE? INSERT|REPLACE|UPSERT|CACHE|EXPLAIN|DESCRIBE|SUMMARIZE|EXPORT|CT|CV")
            || (!has_batches && tokens.opens("RETURN|LET"))
            || (!has_batches && tokens.opens("CREATE|ALTER"));
        Self {
            verb,
            has_batches,
            awaits_query,
            awaits_set: verb == Keyword::UPDATE,
            has_several_targets: tokens.opens("INSERT OVERWRITE? ALL|FIRST|WHEN"),
        }
    }

    fn advance(&mut self, rest: Tokens) {
        let keyword = rest[0].keyword;
        let is_verb = matches!(
            keyword,
            Keyword::SELECT | Keyword::INSERT | Keyword::UPDATE | Keyword::DELETE | Keyword::MERGE | Keyword::FROM
        );
        if (self.verb == Keyword::WITH && is_verb) || (keyword == Keyword::WITH && rest.is_query()) {
            *self = Self::new(rest, self.has_batches);
        } else if keyword == Keyword::SET {
            self.awaits_set = false;
        } else if self.awaits_query
            && !(self.has_several_targets && keyword == Keyword::VALUES)
            && matches!(keyword, Keyword::SELECT | Keyword::VALUES | Keyword::EXEC | Keyword::EXECUTE)
        {
            self.awaits_query = false;
        }
    }

    /// `tokens` start one before the word in question.
    fn is_ended_by(&self, tokens: Tokens) -> bool {
        let rest = &tokens[1..];
        let awaits_verb = matches!(self.verb, Keyword::WITH | Keyword::FROM | Keyword::EXPLAIN | Keyword::USING);
        match rest[0].keyword {
            Keyword::SELECT => !awaits_verb && !self.awaits_query,
            Keyword::WITH => !awaits_verb && !self.awaits_query && rest.is_query(),
            Keyword::INSERT | Keyword::UPDATE | Keyword::DELETE | Keyword::MERGE if awaits_verb => false,
            _ if self.has_batches => self.is_ended_in_batch(tokens),
            Keyword::INSERT => rest.opens("INSERT INTO|OVERWRITE"),
            Keyword::UPDATE => rest.opens("UPDATE <name> SET") || rest.opens("UPDATE <name> AS? <word> SET"),
            Keyword::DELETE => rest.opens("DELETE FROM"),
            Keyword::MERGE | Keyword::COPY => rest.opens("<word> INTO"),
            Keyword::CREATE => self.verb != Keyword::SHOW && self.verb != Keyword::EXPLAIN,
            Keyword::DROP | Keyword::ALTER | Keyword::TRUNCATE => rest.opens("<word> DYNAMIC|MATERIALIZED? TABLE|VIEW"),
            Keyword::DECLARE => self.verb == Keyword::SELECT,
            Keyword::EXEC => rest.opens("EXEC <name>"),
            _ => false,
        }
    }

    fn is_ended_in_batch(&self, tokens: Tokens) -> bool {
        let rest = &tokens[1..];
        match rest[0].keyword {
            Keyword::INSERT | Keyword::CREATE | Keyword::ELSE | Keyword::END => true,
            Keyword::UPDATE | Keyword::DELETE => !rest.opens("<word> CASCADE|NO|SET") && !rest.opens("UPDATE ("),
            Keyword::MERGE => !rest.opens("MERGE JOIN|RANGE"),
            Keyword::SET => !self.awaits_set && !tokens.opens("UPDATE|DELETE") && !rest.opens("SET ("),
            Keyword::DROP | Keyword::ALTER => {
                self.verb != Keyword::ALTER || rest.opens("<word> TABLE|VIEW|PROC|PROCEDURE|FUNCTION|TRIGGER")
            }
            Keyword::IF => !rest.opens("IF NOT? EXISTS <word>"),
            Keyword::FETCH => !tokens.opens("ROW|ROWS"),
            Keyword::EXEC | Keyword::EXECUTE => !self.awaits_query && !tokens.opens("WITH"),
            _ => rest[0].is(TSQL_VERBS) || rest.opens("COPY INTO") || (rest[0].starts_line && rest.opens("<word> :")),
        }
    }
}
