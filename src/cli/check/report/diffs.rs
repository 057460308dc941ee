//! Each changed expression or predicate as a diff.

use similar::{ChangeTag, TextDiff};

use super::{Report, some_of};
use crate::cli::check::found::Effect;
use crate::cli::output::{markdown_text, plain, shortened};

const MAX_LINES: usize = 40;
const MAX_LINE_LENGTH: usize = 400;

/// A line that both sides have is shown only beside one that differs.
pub fn lines(effect: &Effect) -> Vec<String> {
    let [before, after] = [&effect.before, &effect.after]
        .map(|pieces| pieces.iter().flat_map(|piece| piece.lines()).map(|line| plain(line) + "\n").collect::<String>());
    let diff = TextDiff::from_lines(&before, &after);
    let steps = diff.grouped_ops(1).concat();
    let all = steps.iter().flat_map(|step| diff.iter_changes(step)).map(|change| {
        let sign = match change.tag() {
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
            ChangeTag::Equal => ' ',
        };
        format!("{sign} {}", shortened(change.value().trim_end(), MAX_LINE_LENGTH))
    });
    let mut all: Vec<_> = all.collect();
    if all.len() > MAX_LINES {
        let more = all.split_off(MAX_LINES).len();
        all.push(format!("  … and {more} more lines"));
    }
    all
}

impl Report<'_> {
    /// One expression that feeds several columns is shown once, under all their names.
    pub(super) fn changed_logic(&self) -> Vec<(String, &Effect)> {
        let mut groups = Vec::<(Vec<String>, &Effect)>::new();
        for effect in &self.found.logic.nodes {
            let name = effect
                .column
                .as_ref()
                .map_or_else(|| format!("the rows of {}", effect.asset.name), |it| it.full_name.clone());
            let is_same = |other: &Effect| {
                (&other.task, &other.before, &other.after) == (&effect.task, &effect.before, &effect.after)
            };
            match groups.iter_mut().find(|(_, other)| is_same(other)) {
                Some((names, _)) => names.push(name),
                None => groups.push((vec![name], effect)),
            }
        }
        groups.into_iter().map(|(names, effect)| (some_of(&names, 4), effect)).collect()
    }

    /// With the number that are left out.
    pub(super) fn diffs(&self, most: usize, markdown: bool) -> (String, usize) {
        let all = self.changed_logic();
        let unsent = self.found.logic.total_count as usize - self.found.logic.nodes.len();
        let written = all.iter().take(most).map(|(names, effect)| {
            let place = Some(self.place(effect.task.as_ref(), effect.line)).filter(|place| !place.is_empty());
            let title = place.map_or(names.clone(), |place| format!("{names} ({place})"));
            let diff = lines(effect).join("\n");
            if !markdown {
                return format!("{}\n  {}\n", plain(&title), diff.replace('\n', "\n  "));
            }
            let longest = diff.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest.max(2) + 1);
            format!("**{}**\n\n{fence}diff\n{diff}\n{fence}\n", markdown_text(&title))
        });
        (written.collect::<Vec<_>>().join(if markdown { "\n" } else { "" }), all.len().saturating_sub(most) + unsent)
    }
}
