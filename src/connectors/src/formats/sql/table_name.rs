//! How the table that a bare SELECT fills is named after its file.

use lineage_model::defaults::dialect_defaults;
use lineage_model::{AssetName, quoted};
use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::support::SqlSettings;

/// The file's name without its extension, and the folders above it, the nearest first.
pub(super) const PARTS: [&str; 4] = ["{file}", "{folder}", "{folder2}", "{folder3}"];

/// Such as `lake.{folder}.{file}`. An empty one leaves its files readers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct TableName(pub(super) String);

/// What [`PARTS`] stand for. The folder imported and those above it count too.
pub(super) fn parts_of(input: &Input) -> Vec<String> {
    let stem = input.file_name().rsplit_once('.').map_or(input.file_name(), |(stem, _)| stem);
    let own = input.name.rsplit('/').skip(1).map(String::from);
    let root = input.root().and_then(|root| root.canonicalize().ok()).unwrap_or_default();
    let above = root.ancestors().filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()));
    [stem.to_owned()].into_iter().chain(own).chain(above).take(PARTS.len()).collect()
}

/// As the server completes a name.
pub(super) fn complete(parts: [Option<&str>; 2], object: &str, settings: &SqlSettings) -> Option<AssetName> {
    let (usual_catalog, usual_schema) = dialect_defaults(settings.dialect());
    let catalog = parts[0].or(settings.names.catalog.as_deref()).or(usual_catalog);
    let schema = parts[1].or(settings.names.schema.as_deref()).or(usual_schema);
    AssetName::new(catalog.unwrap_or("default"), schema.unwrap_or("default"), object).ok()
}

impl TableName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn of(&self, parts: &[String], settings: &SqlSettings) -> Option<AssetName> {
        let fill =
            |part: &str| PARTS.iter().zip(parts).fold(part.to_owned(), |part, (mark, own)| part.replace(mark, own));
        let filled: Vec<_> = self.0.split('.').map(fill).collect();
        let mut filled = filled.iter().map(String::as_str).rev();
        let (object, schema, catalog) = (filled.next()?, filled.next(), filled.next());
        complete([catalog, schema], object, settings).filter(|table| !table.as_str().contains("{folder"))
    }
}

impl TryFrom<String> for TableName {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let bare = PARTS.iter().fold(written.clone(), |name, part| name.replace(part, "x"));
        let parts: Vec<_> = bare.split('.').collect();
        if written.is_empty() || (parts.len() <= 3 && !parts.contains(&"") && !bare.contains(['{', '}'])) {
            return Ok(Self(written));
        }
        Err(format!("{} is no table's name: it has up to three parts, with {}", quoted(&written), PARTS.join(", ")))
    }
}
