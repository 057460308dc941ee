//! A task's `settings`, made fit to be shown.

use std::collections::BTreeMap;

use lineage_model::redact;

use crate::template::shortened;

/// Without secrets, and with the names of `variables` for their values, which may be the environment's.
pub fn task_settings(
    lines: impl IntoIterator<Item = String>,
    variables: &BTreeMap<String, String>,
) -> Option<Vec<String>> {
    const MAX_LENGTH: usize = 300;
    /// A shorter value, such as `1`, is found in any line.
    const MIN_VALUE: usize = 4;
    let hidden = |mut line: String| {
        for (name, value) in variables.iter().filter(|(_, value)| value.len() >= MIN_VALUE) {
            line = line.replace(value, &format!("${{{name}}}"));
        }
        shortened(redact(&line).into_owned(), MAX_LENGTH)
    };
    Some(lines.into_iter().map(hidden).collect::<Vec<_>>()).filter(|lines| !lines.is_empty())
}
