//! The files that a script runs by a command of its client's: `\i`, `:r`, `@file`.
//!
//! Only the folder imported is searched. A command whose file is not found there stays, and the analysis reports it.

use lineage_sql::Include;

use super::SqlSettings;
use crate::input::Input;
use crate::template::{Rendered, Text};

const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 5_000;
const MAX_BYTES: usize = 8 << 20;

/// Clients differ in which folder a path starts at, and SQL*Plus adds the extension. Hidden files are never read.
fn find(include: &Include, from: &Input) -> Option<Input> {
    let path = include.path.replace('\\', "/");
    let paths = [format!("{path}.sql"), path];
    let found = paths.iter().rev().find_map(|path| from.neighbour(path).or_else(|| from.in_ancestors(path)));
    found.filter(|file| !file.name.split('/').any(|part| part.starts_with('.')))
}

/// Puts what `replacement` gives in the place of each command. All its lines count as the command's.
fn replace(
    text: &mut Text,
    from: &Input,
    settings: &SqlSettings,
    mut replacement: impl FnMut(Input) -> Option<String>,
) {
    let commands = lineage_sql::includes(&text.sql, settings.for_file(&from.name).dialect());
    let replaced: Vec<_> = commands.iter().filter_map(|it| Some((it, replacement(find(it, from)?)?))).collect();
    for (command, sql) in replaced.into_iter().rev() {
        let line = text.line_at(command.place.start);
        text.sql.replace_range(command.place.clone(), "");
        text.insert(command.place.start, &sql, line);
    }
}

/// Turns each command into a comment, and gives the files.
pub fn leave_out(script: &mut Rendered, from: &Input, settings: &SqlSettings) -> Vec<Input> {
    let mut files = Vec::new();
    for text in &mut script.texts {
        replace(text, from, settings, |file| {
            let comment = format!("-- runs {}", file.name.replace(['\n', '\r'], " "));
            files.push(file);
            Some(comment)
        });
    }
    files
}

/// Puts each file in the place of its command.
pub fn take_in(script: &mut Rendered, from: &Input, settings: &SqlSettings) {
    let mut reader = Reader { settings, open: Vec::new(), files: 0, bytes: 0, stand_ins: Vec::new() };
    reader.take_in(script, from);
    script.stand_ins.extend(reader.stand_ins);
}

struct Reader<'a> {
    settings: &'a SqlSettings,
    /// The names of the files that are being read.
    open: Vec<String>,
    files: usize,
    bytes: usize,
    stand_ins: Vec<String>,
}

impl Reader<'_> {
    fn take_in(&mut self, script: &mut Rendered, from: &Input) {
        self.open.push(from.name.clone());
        for text in &mut script.texts {
            replace(text, from, self.settings, |file| self.read(&file));
        }
        self.open.pop();
    }

    fn read(&mut self, file: &Input) -> Option<String> {
        if self.open.contains(&file.name) {
            return Some(String::new());
        }
        self.files += 1;
        if self.open.len() == MAX_DEPTH || self.files > MAX_FILES || self.bytes > MAX_BYTES {
            return None;
        }
        let mut script = self.settings.read_alone(file, |_| ()).ok()?;
        self.bytes += script.texts.iter().map(|text| text.sql.len()).sum::<usize>();
        // A template that may give several texts is no part that can be put in.
        if self.bytes > MAX_BYTES || script.texts.len() > 1 || !script.gaps.is_empty() {
            return None;
        }
        self.stand_ins.extend(script.stand_ins.iter().map(|line| format!("{}: {line}", file.name)));
        self.take_in(&mut script, file);
        Some(script.sql() + "\n;")
    }
}
