//! Superset's datasets, charts and dashboards, from exports (zipped or not) or from a running server.
//!
//! A physical dataset is its table. A virtual dataset, a chart and a dashboard are each an asset named by its UUID,
//! with one task. A chart's task is the query that its settings amount to, so that its columns are traced as any SQL's.

mod api;
mod chart;
mod database;
mod export;
mod objects;
mod rest;

use std::io;

use lineage_model::{Role, check_text, decode_unchecked};
use serde::Deserialize;

use self::api::Api;
use self::objects::Objects;
use crate::input::{Input, ZIP};
use crate::runner::{Connector, Coverage, Discovery, Emitter, Evidence, Format, Stage};
use crate::source::Identity;
use crate::support::service::Service;
use crate::support::{Login, SqlSettings, archive};

#[derive(Deserialize)]
pub struct Superset {
    /// For what Superset does not say.
    #[serde(flatten)]
    pub sql: SqlSettings,
    #[serde(flatten)]
    pub login: Login,
}

impl Connector for Superset {
    const FORMAT: Format = Format {
        name: "superset",
        description: "An export, zipped or not, or the server's URL",
        record: "object",
        role: Role::Defines,
        identity: Identity::Export,
        without_lineage: "it holds no chart, and no dataset that is a query",
        extensions: &["yaml", "yml", "zip"],
        url_schemes: &[],
        signatures: &[
            (Evidence::OwnFields, &["database_uuid"]),
            (Evidence::OwnFields, &["sqlalchemy_uri"]),
            (Evidence::UsualFields, &["dashboard_title"]),
            (Evidence::UsualFields, &["slice_name"]),
            (Evidence::UsualFields, &["metadata.yaml"]),
        ],
    };

    const DISCOVERY: Option<Discovery> = Some(Discovery { stage: Stage::Consumers, recognizes });

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut exported = Objects::default();
        let mut live = Vec::new();
        let mut coverage = Coverage::Complete;
        for input in inputs {
            if let Some(url) = input.url() {
                let mut api = Api::sign_in(Service::new(url, &self.login, "SUPERSET")?)?;
                let replies = api.read(emitter)?;
                // That is also what an account gets that may not see them.
                if replies.dashboards.is_empty() || replies.charts.is_empty() {
                    coverage = Coverage::Partial("Superset listed no dashboard or no chart");
                }
                live.push(replies.into_objects(api.url(), emitter));
                continue;
            }
            match yaml_files(input, emitter) {
                Ok(files) => {
                    for (place, yaml) in files {
                        let text = check_text(&yaml).map_err(|error| error.to_string());
                        if let Err(why) = text.and_then(|()| exported.add_file(&place, &yaml)) {
                            emitter.skip(place, why);
                        }
                    }
                }
                Err(error) => emitter.skip(input.shown(), error),
            }
        }
        for mut objects in live.into_iter().chain([exported]) {
            objects.name_catalogs(&self.sql, emitter)?;
            objects.emit(&self.sql, emitter);
        }
        Ok(coverage)
    }
}

fn recognizes(input: &Input) -> bool {
    let start = input.start().unwrap_or_default();
    if input.has_extension(&["zip"]) {
        return ["/databases/", "/datasets/", "/charts/", "/dashboards/"].iter().any(|it| start.contains(it))
            && start.contains("/metadata.yaml");
    }
    let has = |key: &str| start.lines().any(|line| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')));
    let keys = [["database_name", "sqlalchemy_uri"], ["table_name", "main_dttm_col"], ["slice_name", "viz_type"]];
    has("dashboard_title") || has("database_uuid") || keys.iter().any(|keys| keys.iter().all(|key| has(key)))
}

/// The file itself, or the YAML files in it, each with its place.
fn yaml_files(input: &Input, emitter: &Emitter<'_>) -> io::Result<Vec<(String, String)>> {
    let mut content = emitter.open(input)?;
    if !content.fill_buf()?.starts_with(ZIP) {
        return Ok(vec![(input.shown(), io::read_to_string(content)?)]);
    }
    let is_yaml = |path: &str| {
        let is_hidden = path.split('/').any(|part| part.starts_with("._") || part == "__MACOSX");
        !is_hidden && [".yaml", ".yml"].iter().any(|end| path.to_ascii_lowercase().ends_with(end))
    };
    let files = archive::unpack(content, is_yaml).map_err(io::Error::other)?.into_iter();
    Ok(files
        .map(|(path, yaml)| (format!("{}/{path}", input.shown()), decode_unchecked(&yaml, input.encoding).into_owned()))
        .collect())
}
