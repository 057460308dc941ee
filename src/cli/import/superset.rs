//! Superset, from exports (zipped or not) or from a running server.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, Read};

use anyhow::Context;
use lineage_connectors::archive;
use lineage_connectors::import::Translation;
use lineage_connectors::superset::rest::Replies;
use lineage_connectors::superset::{Assumed, Objects};
use lineage_model::decode_text;
use serde_json::{Value, json};

use super::service::{Service, status_of};
use super::sink::Sink;
use super::summary::ImportSummary;
use super::{Input, Settings, sink};
use crate::cli::client::{Client, items};

/// The most that Superset gives by default.
const PAGE_SIZE: usize = 100;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut summary = ImportSummary::new("object", inputs);
    let mut translation = Translation::new(format!("superset:{}", settings.scope));
    let fill_in = |sql: &str| settings.sql.fill_in(sql);
    let assumed = Assumed { dialect: settings.sql.dialect, names: settings.defaults(), fill_in: &fill_in };
    let mut exported = Objects::default();
    let mut live = Vec::new();
    let mut prune = settings.prune;
    for input in inputs {
        if let Some(url) = input.url() {
            let mut api = Api::sign_in(Service::new(url, &settings.login, "SUPERSET")?)?;
            let replies = api.read(&mut translation)?;
            // That is also what an account gets that may not see them.
            if prune && (replies.dashboards.is_empty() || replies.charts.is_empty()) {
                summary.warn("nothing was pruned, because Superset listed no dashboard or no chart".into());
                prune = false;
            }
            live.push(replies.into_objects(&api.0.url, &mut translation));
            continue;
        }
        for (place, yaml) in files(input, &mut summary) {
            exported.add_file(&place, &decode_text(&yaml)).unwrap_or_else(|why| summary.skip(&place, why));
        }
    }
    let sink = Sink::new(client, translation.origin.clone());
    for mut objects in live.into_iter().chain([exported]) {
        objects.name_catalogs(assumed, |server, table| sink.catalog_on(server, table, &mut summary))?;
        objects.translate(assumed, &mut translation);
    }
    sink::send(client, translation, prune, &mut summary)?;
    Ok(summary)
}

/// The file itself, or the YAML files in it.
fn files(input: &Input, summary: &mut ImportSummary) -> Vec<(String, Vec<u8>)> {
    let is_yaml = |path: &str| {
        let is_hidden = path.split('/').any(|part| part.starts_with("._") || part == "__MACOSX");
        !is_hidden && [".yaml", ".yml"].iter().any(|end| path.to_ascii_lowercase().ends_with(end))
    };
    let read = || {
        let mut reader = input.open(&summary.progress)?;
        let mut bytes = Vec::new();
        if reader.fill_buf()?.starts_with(b"PK\x03\x04") {
            let files = archive::unpack(reader, is_yaml).map_err(anyhow::Error::msg)?.into_iter();
            return Ok(files.map(|(path, yaml)| (format!("{}/{path}", input.shown()), yaml)).collect());
        }
        reader.read_to_end(&mut bytes)?;
        anyhow::Ok(vec![(input.shown(), bytes)])
    };
    read().map_err(|error| summary.skip(&input.shown(), error)).unwrap_or_default()
}

struct Api(Service);

impl Api {
    fn sign_in(service: Service) -> anyhow::Result<Self> {
        let mut api = Self(service);
        if api.0.login.api_token.is_none() {
            api.renew_token()?;
        }
        Ok(api)
    }

    /// False if there is no user name to do it with.
    fn renew_token(&mut self) -> anyhow::Result<bool> {
        let Some(username) = &self.0.login.username else { return Ok(false) };
        let provider = std::env::var("SUPERSET_PROVIDER").unwrap_or_else(|_| "db".into());
        let login = json!({ "username": username, "password": self.0.login.password, "provider": provider });
        let reply = self.0.post("/api/v1/security/login", &login).context("cannot sign in to Superset")?;
        self.0.use_token(reply["access_token"].as_str().context("Superset's reply to signing in has no token")?);
        Ok(true)
    }

    /// A token lasts 15 minutes by default, which a large import may outlast.
    fn get(&mut self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<Value> {
        let path = format!("/api/v1/{path}");
        match self.0.get(&path, query) {
            Err(error) if status_of(&error) == Some(401) && self.renew_token()? => self.0.get(&path, query),
            reply => reply,
        }
    }

    fn read(&mut self, translation: &mut Translation) -> anyhow::Result<Replies> {
        let mut replies = Replies {
            dashboards: self.list("dashboard", "dashboard_title", translation)?,
            charts: self.list("chart", "slice_name", translation)?,
            ..Replies::default()
        };
        for id in self.list("dataset", "table_name", translation)?.into_keys() {
            match self.get(&format!("dataset/{id}"), &[]) {
                Ok(mut reply) => _ = replies.datasets.insert(id, reply["result"].take()),
                Err(error) if status_of(&error).is_some() => translation.skip(format!("dataset {id}"), error),
                Err(error) => return Err(error),
            }
        }
        let databases: BTreeSet<_> =
            replies.datasets.values().filter_map(|set| set["database"]["id"].as_u64()).collect();
        for id in databases {
            // Only those who may change a database see its URI, and most datasets name their catalog themselves.
            match self.get(&format!("database/{id}/connection"), &[]) {
                Ok(mut reply) => _ = replies.databases.insert(id, reply["result"].take()),
                Err(error) if status_of(&error).is_some() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(replies)
    }

    /// Pages are numbered, so an object that is added or deleted meanwhile can make another slip between them.
    fn list(&mut self, kind: &str, order: &str, translation: &mut Translation) -> anyhow::Result<BTreeMap<u64, Value>> {
        let mut all = BTreeMap::new();
        let mut counts = BTreeSet::new();
        for page in 0.. {
            let query = format!("(order_column:{order},order_direction:asc,page:{page},page_size:{PAGE_SIZE})");
            let reply = self.get(&format!("{kind}/"), &[("q", &query)])?;
            let count = reply["count"].as_u64().with_context(|| format!("{} is not Superset's API", self.0.url))?;
            let before = all.len();
            counts.insert(count);
            all.extend(items(&reply["result"]).filter_map(|object| Some((object["id"].as_u64()?, object.clone()))));
            if all.len() as u64 >= count || all.len() == before {
                break;
            }
        }
        if counts != BTreeSet::from([all.len() as u64]) {
            translation
                .skip(format!("the list of {kind}s"), "it changed or ended early while it was read; import again");
        }
        Ok(all)
    }
}
