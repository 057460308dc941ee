//! The rights with which a change is tried.

use lineage_model::Asset;

use crate::plan::Authority;
use crate::policy::Permissions;

/// Trying a change needs only the right to read what it names.
pub struct CheckAuthority<'a>(pub &'a Permissions);

impl Authority for CheckAuthority<'_> {
    fn reads_everything(&self) -> bool {
        self.0.reads_everything()
    }

    fn may_read(&self, asset: &Asset) -> bool {
        self.0.may_read(asset)
    }

    fn may_read_column(&self, asset: &Asset, column: &str) -> bool {
        self.0.may_read_column(asset, column)
    }

    fn hides_columns_of(&self, asset: &Asset) -> bool {
        self.0.hides_columns_of(asset)
    }

    fn may_write(&self, asset: &Asset) -> bool {
        self.0.may_read(asset)
    }

    fn may_report(&self, _: &str) -> bool {
        true
    }

    fn may_select(&self, groups: Option<&[String]>) -> bool {
        self.0.may_select(groups)
    }
}
