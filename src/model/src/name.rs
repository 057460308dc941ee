//! `catalog.schema.object[@version][.column]`, and the names of tasks.

use std::borrow::Cow;
use std::fmt;

use arcstr::ArcStr;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{AssetKind, Sym, quoted, redact};

/// The most characters in one part of a name.
pub const MAX_PART_LENGTH: usize = 1024;

/// Catalogs whose objects are paths.
const FILE_SYSTEMS: [&str; 12] =
    ["s3", "gs", "hdfs", "file", "abfss", "wasbs", "adl", "dbfs", "oss", "ftp", "sftp", "stage"];
/// Catalogs whose objects are topics.
const BROKERS: [&str; 4] = ["kafka", "pubsub", "kinesis", "pulsar"];

pub fn is_file_system(catalog: &str) -> bool {
    FILE_SYSTEMS.iter().any(|known| known.eq_ignore_ascii_case(catalog))
}

pub fn is_broker(catalog: &str) -> bool {
    BROKERS.iter().any(|known| known.eq_ignore_ascii_case(catalog))
}

/// A valid name in its one printed form, quoted only where it must be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode)]
#[cbor(transparent)]
pub struct AssetName(#[cbor(n(0), with = "crate::stored::text")] ArcStr);

#[derive(Clone, Debug)]
pub struct Parts<'a> {
    pub catalog: Cow<'a, str>,
    pub schema: Cow<'a, str>,
    pub object: Cow<'a, str>,
    pub version: Option<Cow<'a, str>>,
}

impl Parts<'_> {
    pub fn join(&self) -> Result<AssetName, String> {
        let mut text = String::with_capacity(self.catalog.len() + self.schema.len() + self.object.len() + 2);
        let version = self.version.iter().map(|version| ("@", version));
        for (separator, part) in
            [("", &self.catalog), (".", &self.schema), (".", &self.object)].into_iter().chain(version)
        {
            check_part(part)?;
            text.push_str(separator);
            push_part(&mut text, part);
        }
        Ok(AssetName(text.into()))
    }
}

impl AssetName {
    pub fn new(catalog: &str, schema: &str, object: &str) -> Result<Self, String> {
        Parts { catalog: catalog.into(), schema: schema.into(), object: object.into(), version: None }.join()
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        match FullName::parse(text)? {
            FullName { asset, column: None } => Ok(asset),
            _ => Err(format!(
                "{} has more than three parts; an asset is catalog.schema.object, and a part with a dot needs double quotes",
                quoted(text)
            )),
        }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parts(&self) -> Parts<'_> {
        // Only a damaged store could hold a name that does not split.
        split(&self.0).map(|(parts, _)| parts).unwrap_or(Parts {
            catalog: "".into(),
            schema: "".into(),
            object: self.as_str().into(),
            version: None,
        })
    }

    pub fn with_version(&self, version: Option<&str>) -> Result<Self, String> {
        Parts { version: version.map(Cow::from), ..self.parts() }.join()
    }

    /// The name up to `@`: what all versions of a model share.
    pub fn without_version(&self) -> &str {
        let mut in_quotes = false;
        let at = self.0.bytes().position(|byte| {
            in_quotes ^= byte == b'"';
            byte == b'@' && !in_quotes
        });
        &self.0[..at.unwrap_or(self.0.len())]
    }

    #[inline]
    pub fn has_version(&self) -> bool {
        self.without_version().len() < self.0.len()
    }

    pub(crate) fn first_part(&self) -> &str {
        self.0.split('.').next().unwrap_or_default()
    }

    pub fn is_path(&self) -> bool {
        is_file_system(self.first_part())
    }

    /// A path or a web address: where data lies, which several tables may share.
    pub fn is_location(&self) -> bool {
        self.is_path() || matches!(self.first_part(), "http" | "https")
    }

    /// It stands for all shards of a table, as `events_*` does.
    pub fn is_family(&self) -> bool {
        self.0.ends_with('*') || self.0.ends_with("*\"")
    }

    /// What the name alone tells of the asset.
    pub fn implied_kind(&self) -> AssetKind {
        if self.has_version() {
            AssetKind::ModelVersion
        } else if self.is_path() {
            AssetKind::File
        } else if is_broker(self.first_part()) {
            AssetKind::Topic
        } else {
            AssetKind::Table
        }
    }

    /// The full name of one of its columns. A struct's field keeps its dots bare.
    pub fn column(&self, column: &str) -> String {
        let mut text = format!("{self}.");
        if column.contains(|c: char| matches!(c, '"' | '@') || c.is_whitespace())
            || column.split('.').any(str::is_empty)
        {
            push_quoted(&mut text, column);
        } else {
            text.push_str(column);
        }
        text
    }
}

impl fmt::Display for AssetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The name of an asset, or of one of its columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FullName {
    pub asset: AssetName,
    pub column: Option<String>,
}

impl FullName {
    pub fn parse(text: &str) -> Result<Self, String> {
        let read = || {
            let (parts, rest) = split(text.trim())?;
            let column = match rest.strip_prefix('.') {
                Some(column) if column.starts_with('"') => Some(split_parts(column)?.join(".")),
                Some(column) => Some(column.to_owned()),
                None if rest.is_empty() => None,
                None => return Err(format!("{} follows the object without a dot", quoted(rest))),
            };
            column.as_deref().map(check_part).transpose()?;
            Ok(Self { asset: parts.join()?, column })
        };
        read().map_err(|why: String| format!("{} is not a name: {why}", quoted(text)))
    }
}

impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => f.write_str(&self.asset.column(column)),
            None => self.asset.fmt(f),
        }
    }
}

/// A task's namespace and name, both matched exactly.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode)]
pub struct TaskName {
    #[n(0)]
    pub namespace: Sym,
    #[cbor(n(1), with = "crate::stored::text")]
    pub name: ArcStr,
}

impl TaskName {
    pub fn new(namespace: &str, name: &str) -> Result<Self, String> {
        check_part(namespace).map_err(|why| format!("a task's namespace is not valid: {why}"))?;
        check_part(name).map_err(|why| format!("a task's name is not valid: {why}"))?;
        Ok(Self { namespace: Sym::new(&redact(namespace)), name: redact(name).as_ref().into() })
    }

    /// Holds the flows into `output` that were reported without any task. It is never shown.
    pub fn anonymous(output: &AssetName) -> Self {
        Self { namespace: Sym::default(), name: super::fold(output.as_str()).as_ref().into() }
    }

    #[inline]
    pub fn is_anonymous(&self) -> bool {
        self.namespace.is_empty()
    }
}

impl fmt::Display for TaskName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub fn check_part(part: &str) -> Result<(), String> {
    if part.is_empty() {
        Err("a part is empty".into())
    } else if part.len() > MAX_PART_LENGTH && part.chars().count() > MAX_PART_LENGTH {
        Err(format!("{} is longer than {MAX_PART_LENGTH} characters", quoted(part)))
    } else if part.contains('\0') {
        Err(format!("{} holds a NUL character", quoted(part)))
    } else {
        Ok(())
    }
}

/// One part as it stands in a name.
pub fn quote_part(part: &str) -> String {
    let mut text = String::new();
    push_part(&mut text, part);
    text
}

fn push_part(text: &mut String, part: &str) {
    if part.contains(|c: char| matches!(c, '.' | '"' | '@') || c.is_whitespace()) {
        push_quoted(text, part);
    } else {
        text.push_str(part);
    }
}

fn push_quoted(text: &mut String, part: &str) {
    text.push('"');
    text.push_str(&part.replace('"', "\"\""));
    text.push('"');
}

/// Takes one part, quoted or bare, off the front. A bare part ends before any byte of `ends`.
fn take_part<'a>(text: &'a str, ends: &[u8]) -> Result<(Cow<'a, str>, &'a str), String> {
    let Some(inner) = text.strip_prefix('"') else {
        let (part, rest) = text.split_at(text.bytes().position(|byte| ends.contains(&byte)).unwrap_or(text.len()));
        return Ok((part.into(), rest));
    };
    let mut end = 0;
    loop {
        end += inner[end..].find('"').ok_or("a double quote is not closed")?;
        if !inner[end + 1..].starts_with('"') {
            let part = &inner[..end];
            let part = if part.contains('"') { part.replace("\"\"", "\"").into() } else { part.into() };
            return Ok((part, &inner[end + 1..]));
        }
        end += 2;
    }
}

/// The asset's parts, and the text after them.
fn split(text: &str) -> Result<(Parts<'_>, &str), String> {
    const SHAPE: &str = "it needs three parts, catalog.schema.object";
    let (catalog, rest) = take_part(text, b".")?;
    let (schema, rest) = take_part(rest.strip_prefix('.').ok_or(SHAPE)?, b".")?;
    let (object, rest) = take_part(rest.strip_prefix('.').ok_or(SHAPE)?, b".@")?;
    let (version, rest) = match rest.strip_prefix('@') {
        Some(rest) => take_part(rest, b".").map(|(version, rest)| (Some(version), rest))?,
        None => (None, rest),
    };
    Ok((Parts { catalog, schema, object, version }, rest))
}

/// Splits at every dot outside double quotes.
pub fn split_parts(mut text: &str) -> Result<Vec<Cow<'_, str>>, String> {
    let mut parts = Vec::new();
    loop {
        let (part, rest) = take_part(text, b".")?;
        parts.push(part);
        match rest.strip_prefix('.') {
            Some(rest) => text = rest,
            None if rest.is_empty() => return Ok(parts),
            None => return Err(format!("{} follows a closing quote without a dot", quoted(rest))),
        }
    }
}
