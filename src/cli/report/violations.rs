//! `lineage report violations`

use crate::cli::Status;
use crate::cli::client::Client;
use crate::cli::graphql::{all_pages, operation, page};
use crate::cli::output::{Format, tell};

operation!(Violations, "src/cli/report/violations.graphql");

/// For any operation's `{ classes reason uncertain asset { name } columns { fullName } }`.
macro_rules! violations_table {
    ($violations:expr) => {{
        let mut table = $crate::cli::output::Table::new(&["asset", "classes", "certain", "reason", "columns"]);
        for violation in $violations {
            let columns: Vec<_> = violation.columns.iter().map(|column| column.full_name.as_str()).collect();
            table.push(vec![
                violation.asset.name.clone(),
                violation.classes.join(" + "),
                if violation.uncertain { "no" } else { "yes" }.into(),
                violation.reason.clone(),
                columns.join(", "),
            ]);
        }
        table
    }};
}

pub(crate) use violations_table;

pub fn run(client: &Client, format: Format) -> anyhow::Result<Status> {
    let found = all_pages(|after| Ok(page!(client.run::<Violations>(violations::Variables { after })?.violations)))?;
    violations_table!(&found).print_or_json(format, &found)?;
    if found.is_empty() {
        tell("note", "no [[forbid]] rule is violated");
        return Ok(Status::Done);
    }
    Ok(if found.iter().all(|violation| violation.uncertain) { Status::InPart } else { Status::Finding })
}
