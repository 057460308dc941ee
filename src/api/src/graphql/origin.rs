//! An import's origin, and the role that it states or that its name implies.

use async_graphql::Enum;
use lineage_model::{Origin, Role, check_part, format_of, quoted};

use super::inputs::GraphImportInput;
use super::reports::{At, Invalid};

/// What an origin is to the things it speaks of. A person's word outranks a definition, and that an observation.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
pub enum OriginRole {
    /// It says how they are meant to be, as a file of SQL does.
    Defines,
    /// It saw them happen, as a query log does.
    Observes,
    /// It defines its tasks in full, so what is observed of those tasks adds only runs.
    Manifest,
}

impl GraphImportInput {
    pub fn stated_origin(&self) -> Result<Origin, Invalid> {
        check_part(&self.origin).at("origin")?;
        Ok(Origin::new(&lineage_model::redact(&self.origin), role_of(format_of(&self.origin), self.role)?))
    }
}

pub fn role_of(format: &str, stated: Option<OriginRole>) -> Result<Role, Invalid> {
    Ok(match (format, stated) {
        (Origin::OPENLINEAGE, Some(OriginRole::Observes)) => Role::Observes,
        (own @ (Origin::MANUAL | Origin::OPENLINEAGE), Some(_)) => {
            return Err(format!("{} is the server's own origin, and its role is fixed", quoted(own))).at("role");
        }
        (Origin::MANUAL, None) => Role::Person,
        (_, Some(OriginRole::Observes)) | (Origin::OPENLINEAGE | "query-log" | "unity-catalog", None) => Role::Observes,
        (_, Some(OriginRole::Manifest)) | ("dbt", None) => Role::Manifest,
        (_, Some(OriginRole::Defines) | None) => Role::Defines,
    })
}
