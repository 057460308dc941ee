//! Data contracts in the Open Data Contract Standard, version 3.
//!
//! A contract describes its tables, and is also a task that reads every column that it promises. So whatever finds a
//! broken reader finds a broken contract, and names it and its team.

mod contract;
mod servers;

use std::collections::HashSet;

use lineage_model::{Role, quoted};
use serde::Deserialize;
use serde_json::Value;

use self::contract::Contract;
use crate::input::Input;
use crate::runner::{Connector, Coverage, Discovery, Emitter, Evidence, Format, Stage};
use crate::source::Identity;
use crate::support::SqlSettings;
use crate::support::json::members;
use crate::support::yaml::{self, word};

#[derive(Deserialize)]
pub struct Contracts {
    /// For what a contract's server does not say.
    #[serde(flatten)]
    pub sql: SqlSettings,
    /// The name or the environment of the server to take.
    pub target: Option<String>,
}

/// The older layouts too, so that they are not passed over in silence.
fn is_contract(input: &Input) -> bool {
    let start = input.start().unwrap_or_default();
    let bare = |line: &str| line.replace(['"', '\'', ' ', ','], "");
    let is_json = input.has_extension(&["json"]);
    let mut lines = start.lines().filter(|line| is_json || !line.starts_with(' ')).map(bare);
    input.name.contains(".odcs.")
        || lines.any(|line| {
            line.trim_start_matches('{').starts_with("kind:datacontract")
                || line.starts_with("datacontractspecification:")
        })
}

impl Connector for Contracts {
    const FORMAT: Format = Format {
        name: "odcs",
        description: "Data contracts in the Open Data Contract Standard 3",
        record: "table",
        role: Role::Defines,
        identity: Identity::Sheet,
        without_lineage: "contracts describe tables, and only `transformSourceObjects` names their sources",
        extensions: &["yaml", "yml", "json"],
        url_schemes: &[],
        signatures: &[(Evidence::Marker, &["kind: datacontract"])],
    };

    const DISCOVERY: Option<Discovery> = Some(Discovery { stage: Stage::Declarations, recognizes: is_contract });

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut names = HashSet::new();
        let mut coverage = Coverage::Complete;
        for input in inputs {
            if !input.was_named && !is_contract(input) {
                emitter.pass_over(input.shown(), "it is not a data contract");
                continue;
            }
            let text = emitter.read_text(input).map_err(|error| error.to_string());
            let outcome = text.and_then(|text| yaml::parse(&text)).and_then(|said| {
                check_version(&said)?;
                match &*word(&said["status"]).to_lowercase() {
                    "retired" => emitter.pass_over(input.shown(), "the contract is retired"),
                    _ if members(&said["schema"]).is_empty() => {
                        emitter.pass_over(input.shown(), "the contract has no schema")
                    }
                    _ => Contract::new(&said, input, self, &mut names)?.emit(emitter),
                }
                Ok(())
            });
            if let Err(why) = outcome {
                emitter.skip_known(input.shown(), why);
                coverage = Coverage::Partial("not every contract was read");
            }
        }
        Ok(coverage)
    }
}

fn check_version(said: &Value) -> Result<(), String> {
    let version = word(&said["apiVersion"]);
    match version.trim_start_matches('v').split('.').next() {
        _ if said.get("dataContractSpecification").is_some() => {
            Err("it follows the Data Contract Specification; `datacontract export --format odcs` converts it".into())
        }
        _ if said["kind"] != "DataContract" => Err("it is not a data contract: it has no `kind: DataContract`".into()),
        Some("3") => Ok(()),
        _ => Err(format!("its `apiVersion` is {}, and only version 3 of the standard is read", quoted(&version))),
    }
}
