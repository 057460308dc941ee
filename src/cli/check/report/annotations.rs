//! GitHub's workflow commands, which put each finding on its line of the pull request.

use super::{Report, diffs};
use crate::cli::check::found::TaskName;
use crate::cli::output::plain;

fn escaped(message: &str) -> String {
    message.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(value: &str) -> String {
    escaped(value).replace(':', "%3A").replace(',', "%2C")
}

impl Report<'_> {
    /// Every line is a command, so that no name can be taken for one.
    pub fn annotations(&self) -> String {
        let found = self.found;
        let summary = self.summary().map(|(label, text)| format!("{label}: {}", plain(&text))).join("\n");
        let mut all = self.annotation("notice", None, None, &format!("Lineage check: {}", self.headline()), &summary);
        for broken in found.breaks.nodes.iter().filter(|it| it.kind != "DOWNSTREAM") {
            let title = broken.asset.as_ref().map_or("Breaks".into(), |asset| format!("Breaks {}", asset.name));
            all += &self.annotation("error", broken.task.as_ref(), broken.line, &title, &plain(&self.reason(broken)));
        }
        for violation in &found.violations.nodes {
            let message = format!("{} meet in {}", violation.classes.join(" and "), violation.asset.name);
            all += &self.annotation("error", None, None, "Classes that must not meet", &plain(&message));
        }
        for (names, effect) in self.changed_logic() {
            let title = format!("Changes {names}");
            all += &self.annotation(
                "warning",
                effect.task.as_ref(),
                effect.line,
                &title,
                &diffs::lines(effect).join("\n"),
            );
        }
        for gap in &found.gaps.nodes {
            all += &self.annotation("warning", gap.task.as_ref(), gap.line, "Not checked", &plain(&gap.message));
        }
        all
    }

    fn annotation(
        &self,
        level: &str,
        task: Option<&TaskName>,
        line: Option<i64>,
        title: &str,
        message: &str,
    ) -> String {
        let file = task.and_then(|task| self.files.get(&task.reference()));
        let place = file.map(|file| format!("file={},line={},", property(&file.to_string_lossy()), line.unwrap_or(1)));
        format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(&plain(title)), escaped(message))
    }
}
