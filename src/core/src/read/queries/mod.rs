//! The answers to a viewer's questions, one file a topic.
//!
//! Each starts from a handle or a view, and returns handles that the view has checked.

mod assets;
mod audit;
mod breaks;
mod causes;
mod check;
mod class_route;
mod classes;
mod columns;
mod comparison;
mod coverage;
mod diagnostics;
mod edges;
mod fork;
mod health;
mod impact;
mod lineage;
mod lookup;
mod matching;
mod neighborhood;
mod overview;
mod popularity;
mod quality;
mod runs;
mod tasks;
mod usage;

pub use self::assets::{AssetFilter, CatalogSummary, Model};
pub use self::breaks::{BreakKind, Fix, PathBreak};
pub use self::causes::Reason;
pub use self::check::{Break, Check, Effect, Repair};
pub use self::classes::{Access, ClassFilter, Classification};
pub use self::columns::KnownColumns;
pub use self::comparison::Comparison;
pub use self::coverage::{CoverageGap, GapKind};
pub use self::edges::{AssetEdge, ColumnEdge, FlowSummary, Neighbor};
pub use self::fork::Step;
pub use self::health::{HealthCounts, Trust};
pub use self::impact::{Affected, Impact};
pub use self::lineage::{AssetWalk, ColumnWalk, LineageFilter, Route};
pub use self::lookup::Object;
pub use self::neighborhood::{Beyond, Member, Reach};
pub use self::overview::{Group, GroupEdge, Grouping, Overview};
pub use self::quality::Unchecked;
pub use self::runs::TaskRun;
pub use self::tasks::Version;
pub use self::usage::Readers;
