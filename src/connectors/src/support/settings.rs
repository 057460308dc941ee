//! Groups of settings that connectors share.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use lineage_model::defaults::Defaults;
use lineage_model::{Dialect, UNDECODED, check_text};
use lineage_sql::{Analysis, NoSchemas, Options};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::PathPattern;
use crate::input::Input;
use crate::items::Sql;
use crate::template::{Rendered, ScriptHost};

/// The catalog and the schema of names that have none.
#[derive(Clone, Default, Deserialize)]
pub struct DefaultNames {
    pub catalog: Option<String>,
    pub schema: Option<String>,
}

impl DefaultNames {
    pub fn as_defaults(&self) -> Defaults<'_> {
        Defaults { catalog: self.catalog.as_deref(), schema: self.schema.as_deref() }
    }
}

/// Reads a dialect as people name it, such as `postgresql`.
pub fn dialect_by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Dialect>, D::Error> {
    Option::<String>::deserialize(deserializer)?.map(|name| Dialect::parse(&name).map_err(D::Error::custom)).transpose()
}

pub fn dialects_by_name<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<PathPattern, Dialect>, D::Error> {
    let named = BTreeMap::<PathPattern, String>::deserialize(deserializer)?.into_iter();
    named.map(|(pattern, name)| Ok((pattern, Dialect::parse(&name).map_err(D::Error::custom)?))).collect()
}

/// How SQL is read.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SqlSettings {
    #[serde(deserialize_with = "dialect_by_name")]
    pub dialect: Option<Dialect>,
    #[serde(flatten)]
    pub names: DefaultNames,
    /// The values of `${NAME}` and `{{ NAME }}` placeholders.
    pub vars: BTreeMap<String, String>,
    /// Values for only the files that match a pattern. They count before `vars`, and a longer pattern before a shorter.
    pub file_vars: BTreeMap<PathPattern, BTreeMap<String, String>>,
    /// Likewise, the dialect of the files that match a pattern.
    #[serde(deserialize_with = "dialects_by_name")]
    pub file_dialects: BTreeMap<PathPattern, Dialect>,
}

impl SqlSettings {
    pub fn dialect(&self) -> Dialect {
        self.dialect.unwrap_or(Dialect::Generic)
    }

    /// With the file's own dialect and variables. `name` is its path from the folder imported.
    pub fn for_file(&self, name: &str) -> Cow<'_, Self> {
        let mut matching: Vec<_> = self.file_vars.iter().filter(|(pattern, _)| pattern.matches(name)).collect();
        matching.sort_by_key(|(pattern, _)| pattern.as_str().len());
        let mut settings = Cow::Borrowed(self);
        if let Some(dialect) = PathPattern::longest_match(&self.file_dialects, name) {
            settings.to_mut().dialect = Some(*dialect);
        }
        for (_, vars) in matching {
            settings.to_mut().vars.extend(vars.clone());
        }
        settings
    }

    /// A file's SQL, with its variables filled in, its template rendered and the files that it includes put in. A
    /// [`Failure`] may be the error's cause.
    ///
    /// [`Failure`]: crate::template::Failure
    pub fn read_script(&self, input: &Input, on_read: impl Fn(usize)) -> io::Result<Rendered> {
        let mut script = self.read_alone(input, on_read)?;
        super::includes::take_in(&mut script, input, self);
        Ok(script)
    }

    /// As `read_script`, without the files that it includes.
    pub(crate) fn read_alone(&self, input: &Input, on_read: impl Fn(usize)) -> io::Result<Rendered> {
        let settings = self.for_file(&input.name);
        let script = settings.decoded(settings.fill_in(&input.read_partly_decoded(on_read)?))?;
        let find = |name: &str| input.neighbour(name).or_else(|| input.in_ancestors(name));
        let mut rendered = ScriptHost::new(&settings.vars, &find).render(script, 1).map_err(io::Error::other)?;
        // An included file may have `${NAME}`s of its own.
        for text in rendered.texts.iter_mut().filter(|text| text.sql.contains("${")) {
            text.sql = settings.fill_in(&text.sql);
        }
        Ok(rendered)
    }

    /// Bytes of an unknown encoding become U+FFFD where the lineage does not depend on them, as in comments and most
    /// strings; anywhere else they are an error.
    fn decoded(&self, script: String) -> io::Result<String> {
        let Err(error) = check_text(&script) else { return Ok(script) };
        // In Shift JIS, GBK and Big5, a character's second byte may look like a backslash.
        let may_hide_quote = ['\'', '"'].iter().any(|quote| script.contains(&format!("{UNDECODED}\\{quote}")));
        let readable = script.replace(UNDECODED, "\u{fffd}");
        if may_hide_quote || self.lineage_of(&readable) != self.lineage_of(&script.replace(UNDECODED, "x")) {
            return Err(io::Error::other(error));
        }
        Ok(readable)
    }

    /// The analysis without the SQL that it quotes.
    fn lineage_of(&self, script: &str) -> Analysis {
        let mut analysis = self.analyze(script);
        for flow in &mut analysis.flows {
            for source in flow.columns.iter_mut().flat_map(|column| &mut column.sources).chain(&mut flow.rows) {
                source.expression = None;
            }
        }
        analysis
    }

    /// The script with each placeholder that has a value replaced by it.
    pub fn fill_in(&self, script: &str) -> String {
        let mut filled = String::with_capacity(script.len());
        let mut rest = script;
        while !self.vars.is_empty()
            && let Some(start) = rest.find(['$', '{'])
        {
            let (before, from_here) = rest.split_at(start);
            let (text, after) = self.placeholder_at(from_here).unwrap_or(from_here.split_at(1));
            filled.extend([before, text]);
            rest = after;
        }
        filled + rest
    }

    /// The value of the placeholder that the text starts with, and what follows it.
    fn placeholder_at<'a>(&'a self, text: &'a str) -> Option<(&'a str, &'a str)> {
        [("${", "}"), ("{{", "}}")].into_iter().find_map(|(open, close)| {
            let inner = text.strip_prefix(open)?.trim_start();
            self.vars.iter().find_map(|(name, value)| {
                Some((value.as_str(), inner.strip_prefix(name)?.trim_start().strip_prefix(close)?))
            })
        })
    }

    /// Knowing nothing of any table.
    pub fn analyze(&self, script: &str) -> Analysis {
        lineage_sql::analyze(script, self.options(), &mut NoSchemas)
    }

    pub fn options(&self) -> Options<'_> {
        let Defaults { catalog, schema } = self.names.as_defaults();
        Options { dialect: self.dialect(), catalog, schema }
    }

    /// As `analyze`, with the lines of the file.
    pub fn analyze_rendered(&self, script: &Rendered) -> Analysis {
        let rendering = script.rendering_if_needed().map(lineage_model::Rendering::from);
        lineage_sql::analyze_rendered(&script.sql(), rendering.as_ref(), None, |text| self.analyze(text))
    }

    /// The `settings` of the script's task.
    pub fn stand_ins(&self, script: &Rendered) -> Option<Vec<String>> {
        super::task_settings(script.stand_ins.iter().cloned(), &self.vars)
    }

    pub fn rendered_script(&self, script: &Rendered) -> Sql {
        Sql { rendering: script.rendering_if_needed(), ..self.script(script.sql()) }
    }

    /// A task's SQL, to be read with these settings.
    pub fn script(&self, text: String) -> Sql {
        let DefaultNames { catalog, schema } = self.names.clone();
        let variables = (!self.vars.is_empty()).then(|| self.vars.keys().cloned().collect());
        Sql { text, dialect: Some(self.dialect()), catalog, schema, variables, ..Sql::default() }
    }
}

/// Whether there is SQL that was not understood, and none that was.
pub fn is_unreadable(analysis: &Analysis) -> bool {
    let has_fault = analysis.diagnostics.iter().any(|found| *found.code == *lineage_sql::NOT_UNDERSTOOD);
    has_fault && analysis.flows.is_empty() && analysis.effects.is_empty()
}
