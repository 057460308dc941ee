//! Who is asking, what they may do, and the graph as they may see it.
//!
//! A `View` is the only way to read. It hands out `Seen` handles, which nothing outside this module can make, and
//! every method on a handle returns only what the viewer may see: a forgotten check does not compile.

mod affected;
mod assets;
mod audit;
mod causes;
mod change_side;
mod change_text;
mod changes;
mod classes;
mod columns;
mod comparison;
mod coverage;
mod diagnostics;
mod diff;
mod edges;
mod grants;
mod health;
mod ids;
mod impact;
mod jwks;
mod lineage;
mod listing;
mod lookup;
mod neighborhood;
mod overview;
mod pages;
mod past;
mod popularity;
mod quality;
mod runs;
mod tasks;
mod terrain;
mod tokens;
mod usage;
mod view;

pub use self::assets::{AssetFilter, CatalogSummary, Model};
pub use self::audit::Derivation;
pub use self::causes::Reason;
pub use self::change_text::Difference;
pub use self::changes::{ChangeAt, ChangeFilter, ChangeReader, Position};
pub use self::classes::{Access, ClassFilter, Classification};
pub use self::columns::KnownColumns;
pub use self::comparison::Comparison;
pub use self::diff::{Diff, DiffPage};
pub use self::coverage::{CoverageGap, GapKind};
pub use self::edges::{AssetEdge, ColumnEdge, FlowSummary, Neighbor};
pub use self::grants::{Grant, Grants, Rights};
pub use self::health::{HealthCounts, Trust};
pub use self::ids::IdCipher;
pub use self::impact::{Affected, Impact};
pub use self::lineage::{AssetWalk, ColumnWalk, LineageFilter, Route};
pub use self::listing::{Keyed, Page, Paging};
pub use self::lookup::Object;
pub use self::neighborhood::{Beyond, Member, Reach};
pub use self::overview::{Group, GroupEdge, Grouping, Overview};
pub use self::past::{Horizon, Moment};
pub use self::quality::Unchecked;
pub use self::runs::TaskRun;
pub use self::tasks::Version;
pub use self::terrain::EdgeFilter;
pub use self::tokens::{AuthSettings, Authenticator, Denied, issue_token};
pub use self::usage::Readers;
pub use self::view::{Archive, ReadError, Seen, Sources, View};
