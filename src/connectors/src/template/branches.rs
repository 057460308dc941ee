//! Rendering a template every way that its unknown conditions allow.

use indexmap::IndexMap;

use super::{Doubt, Failure, Host, Rendered, Renderer, Template};

/// Independent conditions are turned together, so few templates need more than two.
const MAX_PASSES: usize = 8;

type Answers = IndexMap<String, bool>;

/// The questions that nobody can answer, and the answers that each pass gave.
#[derive(Default)]
pub(super) struct Guesses {
    /// Those of this pass, in the order asked. It may start with some.
    answers: Answers,
    /// Each question that has had only one answer, with the answers that lead to the other.
    open: IndexMap<String, Answers>,
    closed: Vec<String>,
}

impl Guesses {
    fn answer(&mut self, question: String, usual: bool) -> bool {
        const MAX_QUESTIONS: usize = 200;
        if let Some(answer) = self.answers.get(&question) {
            return *answer;
        }
        let answer = match self.open.shift_remove(&question) {
            Some(way) => {
                self.closed.push(question.clone());
                way[&question]
            }
            None if self.closed.contains(&question) || self.answers.len() > MAX_QUESTIONS => usual,
            None => {
                let mut way = self.answers.clone();
                way.insert(question.clone(), !usual);
                self.open.insert(question.clone(), way);
                usual
            }
        };
        self.answers.insert(question, answer);
        answer
    }

    /// False if every question has had both answers.
    fn start_next_pass(&mut self) -> bool {
        let Some((question, way)) = self.open.shift_remove_index(0) else { return false };
        self.closed.push(question);
        self.answers = way;
        true
    }
}

impl Renderer<'_> {
    /// For a condition that holds on some runs and not on others. It is `first` in the first text.
    pub fn both_ways(&mut self, question: &str, first: bool) -> bool {
        self.guesses.answer(question.into(), first)
    }

    /// For a condition on an unknown value.
    pub(super) fn guess(&mut self, name: &str, question: &str, usual: bool) -> bool {
        self.doubt(name, false);
        self.both_ways(&format!("{name} {question}"), usual)
    }

    /// In one pass, a value equals at most one thing.
    pub(super) fn guess_equal(&mut self, name: &str, other: &str) -> bool {
        let prefix = format!("{name} = ");
        let taken = self.guesses.answers.iter().find(|(question, answer)| **answer && question.starts_with(&prefix));
        match taken {
            Some((question, _)) => question[prefix.len()..] == *other,
            None => self.guess(name, &format!("= {other}"), true),
        }
    }

    pub(super) fn doubt(&mut self, name: &str, is_incomplete: bool) {
        match self.doubts.iter_mut().find(|doubt| doubt.name == name) {
            Some(known) => known.is_incomplete |= is_incomplete,
            None => self.doubts.push(Doubt { line: self.line, name: name.into(), is_incomplete }),
        }
    }
}

/// Every text that the template may give. A way that fails is left out, as long as another does not.
pub fn render_all(template: &Template, host: &dyn Host) -> Result<Rendered, Failure> {
    let mut renderer = Renderer::new(host);
    let mut rendered = Rendered::default();
    let mut failure = None;
    for pass in 1.. {
        match renderer.render(template) {
            Ok(text) if rendered.texts.iter().any(|known| known.sql == text.sql) => {}
            Ok(text) => rendered.texts.push(text),
            Err(error) if renderer.is_past_limit => return Err(error),
            Err(error) => failure = failure.or(Some(error)),
        }
        if pass == MAX_PASSES {
            let open: Vec<_> = renderer.guesses.open.keys().cloned().collect();
            for name in open.iter().filter_map(|question| question.split(' ').next()) {
                renderer.doubt(name, true);
            }
        }
        if pass == MAX_PASSES || !renderer.guesses.start_next_pass() {
            break;
        }
    }
    rendered.stand_ins = renderer.take_stand_ins();
    rendered.doubts = renderer.doubts;
    match failure {
        Some(failure) if rendered.texts.is_empty() => Err(failure),
        _ => Ok(rendered),
    }
}
