//! `lineage report stale`

use super::scope::{Scope, scoped};
use crate::cli::Status;
use crate::cli::client::Client;
use crate::cli::graphql::operation;
use crate::cli::output::{Format, Table, optional_time, words};

operation!(Unhealthy, "src/cli/report/stale.graphql");

pub fn run(scope: &Scope, client: &Client, format: Format) -> anyhow::Result<Status> {
    let unhealthy = client.run::<Unhealthy>(scoped!(scope, unhealthy))?.unhealthy;
    let mut table = Table::new(&["asset", "health", "tier", "owners", "since", "cause"]);
    for asset in &unhealthy.nodes {
        let cause = asset.root_causes.first();
        table.push(vec![
            asset.name.clone(),
            words(&asset.health),
            words(&asset.tier),
            asset.owners.join(", "),
            optional_time(cause.map(|cause| &cause.at)),
            cause.map_or("hidden from you", |cause| &cause.summary).into(),
        ]);
    }
    table.print_or_json(format, &unhealthy.nodes)?;
    scope.tell_total(unhealthy.total_count, "nothing has failed or is stale");
    Ok(Status::Done)
}
