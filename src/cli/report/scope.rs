//! Which assets a report is about, and how many it shows.

use clap::Args;

use crate::cli::output::tell;

#[derive(Args)]
pub struct Scope {
    /// Only assets that match, such as 'shop.mart.*'
    #[arg(long)]
    pub pattern: Option<String>,
    /// Only assets with this owner
    #[arg(long)]
    pub owner: Option<String>,
    /// The most rows to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub limit: u16,
}

impl Scope {
    /// Says so if a list is empty, or longer than was shown.
    pub fn tell_total(&self, total: i64, if_empty: &str) {
        match total {
            0 => tell("note", if_empty),
            _ if total > self.limit.into() => tell("note", &format!("{total} in all; --limit shows more")),
            _ => {}
        }
    }
}

/// An operation's `$pattern`, `$owner` and `$first`, with any further variables.
macro_rules! scoped {
    ($scope:expr, $operation:ident $(, $more:ident)*) => {
        $operation::Variables {
            pattern: $scope.pattern.clone(),
            owner: $scope.owner.clone(),
            first: $scope.limit.into(),
            $($more,)*
        }
    };
}

pub(super) use scoped;
