//! Sorting files into models and reports. A project keeps each in a folder, and a template both in one archive.

use std::collections::BTreeMap;
use std::io::BufRead;

use lineage_model::{check_text, decode_unchecked, same_without_case};
use serde_json::Value;

use super::object::Object;
use super::report::Layout;
use super::tmdl;
use crate::input::{self, Input, ZIP};
use crate::runner::{Cause, Emitter};
use crate::support::archive;
use crate::support::bi::{Place, folder_of, join_path, stem};
use crate::support::json::{self, members, text};

const PBIX: &str = "a .pbix file keeps its model in a form that only Power BI reads; in Power BI Desktop, save it as a \
                    project (.pbip), or export it as a template (.pbit)";
const PBIX_LEFT_OUT: Cause = Cause {
    what: "a .pbix file cannot be read",
    fix: "save it as a project (.pbip), or export it as a template (.pbit)",
};
const REPORT_FILES: [&str; 4] = ["report.json", "page.json", "visual.json", "reportExtensions.json"];

pub struct ModelFiles {
    pub name: String,
    /// Its children are the model's tables, relationships and so on.
    pub root: Object,
    /// Its name and its id in Fabric, by which a report may know it.
    pub aliases: Vec<String>,
}

impl ModelFiles {
    pub fn is_called(&self, name: &str) -> bool {
        self.aliases.iter().chain([&self.name]).any(|own| same_without_case(own, name))
    }
}

#[derive(Default)]
pub struct ReportFiles {
    pub name: String,
    /// Its model's key among the models.
    pub model_path: Option<String>,
    /// The name of a model that is published.
    pub model_name: Option<String>,
    pub model_id: Option<String>,
    /// Each with its path and its name for messages.
    files: Vec<(String, String, Value)>,
}

impl ReportFiles {
    pub fn take_layout(&mut self) -> Layout {
        let files = std::mem::take(&mut self.files);
        let has_visuals = files.iter().any(|(path, ..)| path.ends_with("/visual.json"));
        match files.iter().find(|(.., json)| !has_visuals && json["sections"].is_array()) {
            Some((_, file, json)) => Layout::of_single_file(json, file),
            None => Layout::of_folder(files),
        }
    }

    fn connect(&mut self, connection: &str) {
        let value = |wanted: &str| {
            let mut pairs = connection.split(';').filter_map(|pair| pair.split_once('='));
            let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted))?;
            Some(value.trim().trim_matches('"').to_owned())
        };
        self.model_name = value("initial catalog");
        self.model_id = value("semanticmodelid");
    }
}

/// From the `.platform` file in the model's folder, which holds this file at some depth.
fn aliases_of(input: &Input, path: &str, folder: &str) -> Vec<String> {
    let up = "../".repeat(path[folder.len()..].matches('/').count().saturating_sub(1));
    let content = input.neighbour(&format!("{up}.platform")).and_then(|file| file.read_text(|_| ()).ok());
    let platform: Value = content.and_then(|content| json::parse(&content).ok()).unwrap_or_default();
    let aliases = [&platform["metadata"]["displayName"], &platform["config"]["logicalId"]];
    aliases.into_iter().filter_map(text).map(String::from).collect()
}

/// Each by its folder, or by its file if it has none of its own.
#[derive(Default)]
pub struct Files {
    pub models: BTreeMap<String, ModelFiles>,
    pub reports: BTreeMap<String, ReportFiles>,
}

/// The folder's own name tells of a model or a report, even where that is the folder that was given.
pub fn path_of(input: &Input) -> String {
    let absolute = input.path().and_then(|path| std::path::absolute(path).ok());
    join_path(&absolute.map_or(input.name.clone(), |path| path.to_string_lossy().replace('\\', "/")), "")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The report's folder, if this is one of its files that say anything of fields.
pub fn report_folder(path: &str) -> Option<&str> {
    let name = file_name(path);
    let folder = match path.rfind("/definition/") {
        _ if name == "definition.pbir" => return Some(folder_of(path)),
        _ if !REPORT_FILES.contains(&name) => return None,
        Some(end) if !folder_of(path).ends_with(".Report") => &path[..end],
        _ => folder_of(path),
    };
    let has_definition = || std::path::Path::new(folder).join("definition.pbir").exists();
    (folder.to_lowercase().ends_with(".report") || has_definition()).then_some(folder)
}

/// Where a model's TMDL starts.
fn tmdl_folder(path: &str) -> &str {
    let mut folder = folder_of(path);
    for inner in [&["tables", "roles", "perspectives", "cultures"][..], &["definition"]] {
        if inner.contains(&file_name(folder)) {
            folder = folder_of(folder);
        }
    }
    folder
}

fn title_of(folder: &str) -> String {
    let name = file_name(folder);
    let is_suffix =
        |suffix: &str| ["SemanticModel", "Dataset", "Report"].iter().any(|own| own.eq_ignore_ascii_case(suffix));
    name.rsplit_once('.').filter(|(_, suffix)| is_suffix(suffix)).map_or(name, |(title, _)| title).into()
}

impl Files {
    pub fn add(&mut self, input: &Input, emitter: &mut Emitter<'_>) {
        let path = path_of(input);
        let extension = input.name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let outcome = match extension.as_str() {
            "pbix" if !input.was_named => {
                emitter.warn(PBIX_LEFT_OUT, format!("{} was left out: {PBIX}", input.shown()));
                emitter.pass_over(input.shown(), "it is a .pbix file");
                Ok(())
            }
            "pbix" => Err(PBIX.into()),
            "pbit" => self.add_template(input, &path, emitter),
            "pbip" | "pbir" if input.was_named && input.path().is_some() => self.add_project(input, &path, emitter),
            // Neither translations nor scripts say what the model is.
            "tmdl" if matches!(file_name(folder_of(&path)), "cultures" | "TMDLScripts") => Ok(()),
            "tmdl" | "bim" => self.add_model_file(input, &path, extension == "tmdl", emitter),
            _ if let Some(folder) = report_folder(&path) => self.add_report_file(input, &path, folder, emitter),
            _ if input.was_named => Err("it is no part of a Power BI project, and no template".into()),
            _ => Ok(()),
        };
        if let Err(why) = outcome {
            emitter.skip(input.shown(), why);
        }
    }

    /// A file that only points at folders.
    fn add_project(&mut self, input: &Input, path: &str, emitter: &mut Emitter<'_>) -> Result<(), String> {
        let project: Value = read_json(input, emitter)?;
        let listed = members(&project["artifacts"]).iter().filter_map(|artifact| text(&artifact["report"]["path"]));
        let own = project["datasetReference"].is_object().then_some("");
        for report in listed.chain(own).map(|report| join_path(folder_of(path), report)) {
            self.add_folder(&report, input, emitter)?;
            let model = self.reports.get(&report).and_then(|report| report.model_path.clone());
            if let Some(model) = model.filter(|model| !self.models.contains_key(model)) {
                self.add_folder(&model, input, emitter)?;
            }
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &str, named_by: &Input, emitter: &mut Emitter<'_>) -> Result<(), String> {
        let found =
            input::find(&[folder.into()], &["tmdl", "bim", "json", "pbir"]).map_err(|error| format!("{error:#}"))?;
        for input in found.into_iter().filter(|input| !input.was_named) {
            self.add(&input.under(&format!("{}/", file_name(folder))).with_encoding(named_by.encoding), emitter);
        }
        Ok(())
    }

    fn add_model_file(
        &mut self,
        input: &Input,
        path: &str,
        is_tmdl: bool,
        emitter: &mut Emitter<'_>,
    ) -> Result<(), String> {
        let text = emitter.read_text(input).map_err(|error| error.to_string())?;
        if !is_tmdl {
            let folder = folder_of(path);
            let has_own_folder = stem(path).eq_ignore_ascii_case("model");
            let (key, name) = if has_own_folder { (folder, title_of(folder)) } else { (path, stem(path).into()) };
            return self.add_database(
                key,
                name,
                aliases_of(input, path, folder),
                Object::from_json(&text, &input.name)?,
            );
        }
        match tmdl::parse(&text, &input.name) {
            Ok(objects) => {
                let folder = tmdl_folder(path);
                let new = || ModelFiles {
                    name: title_of(folder),
                    root: Object::default(),
                    aliases: aliases_of(input, path, folder),
                };
                merge(&mut self.models.entry(folder.into()).or_insert_with(new).root, objects);
            }
            Err(error) => emitter.skip(Place::new(&input.shown(), error.line), error.message),
        }
        Ok(())
    }

    fn add_database(&mut self, key: &str, name: String, aliases: Vec<String>, database: Object) -> Result<(), String> {
        let root = database.children.into_iter().find(|child| child.kind == "model").ok_or("it holds no model")?;
        self.models.insert(key.into(), ModelFiles { name, root, aliases });
        Ok(())
    }

    fn add_report_file(
        &mut self,
        input: &Input,
        path: &str,
        folder: &str,
        emitter: &mut Emitter<'_>,
    ) -> Result<(), String> {
        let json: Value = read_json(input, emitter)?;
        let report = self.reports.entry(folder.into()).or_default();
        report.name = title_of(folder);
        if file_name(path) == "definition.pbir" {
            let reference = &json["datasetReference"];
            report.model_path = text(&reference["byPath"]["path"]).map(|relative| join_path(folder, relative));
            report.connect(text(&reference["byConnection"]["connectionString"]).unwrap_or_default());
            if let Some(id) = text(&reference["byConnection"]["pbiModelDatabaseName"]) {
                report.model_id = Some(id.into());
            }
        } else {
            report.files.push((path.into(), input.name.clone(), json));
        }
        Ok(())
    }

    fn add_template(&mut self, input: &Input, path: &str, emitter: &mut Emitter<'_>) -> Result<(), String> {
        let mut content = emitter.open(input).map_err(|error| error.to_string())?;
        if !content.fill_buf().map_err(|error| error.to_string())?.starts_with(ZIP) {
            return Err("it is no zip archive, as a template is; if it has a sensitivity label, it is encrypted".into());
        }
        let has_packed_model = std::cell::Cell::new(false);
        let parts = archive::unpack_from(input, content, |part| {
            has_packed_model.set(has_packed_model.get() || part == "DataModel");
            matches!(part, "DataModelSchema" | "Report/Layout" | "Connections")
                || (part.starts_with("Report/definition/") && REPORT_FILES.contains(&file_name(part)))
        })?;
        if has_packed_model.get() {
            return Err(format!("it is a .pbix file under another name, and {PBIX}"));
        }
        let mut report = ReportFiles { name: stem(path).into(), ..ReportFiles::default() };
        let mut database = None;
        for (part, bytes) in parts {
            let decoded = decode_unchecked(&bytes, None);
            let damaged = |why: String| format!("its part {part} is damaged: {why}");
            check_text(&decoded).map_err(|error| damaged(error.to_string()))?;
            if part == "DataModelSchema" {
                database = Some(Object::from_json(&decoded, &input.name).map_err(damaged)?);
                continue;
            }
            let json: Value = json::parse(&decoded).map_err(damaged)?;
            if part == "Connections" {
                report.connect(text(&json["Connections"][0]["ConnectionString"]).unwrap_or_default());
            } else {
                report.files.push((part, input.name.clone(), json));
            }
        }
        match database {
            Some(database) => self.add_database(path, report.name.clone(), Vec::new(), database)?,
            None if report.files.is_empty() => return Err("the archive holds no model and no report".into()),
            None => {}
        }
        report.model_path = self.models.contains_key(path).then(|| path.into());
        self.reports.insert(path.into(), report);
        Ok(())
    }
}

fn read_json(input: &Input, emitter: &Emitter<'_>) -> Result<Value, String> {
    json::parse(&emitter.read_text(input).map_err(|error| error.to_string())?)
}

/// A table may be declared in several files, and anything within `model` or `database` as well as at the top.
fn merge(root: &mut Object, objects: Vec<Object>) {
    for object in objects {
        let is_same =
            |known: &&mut Object| known.kind == "table" && object.kind == "table" && known.name == object.name;
        match root.children.iter_mut().find(is_same) {
            Some(known) => known.children.extend(object.children),
            None if matches!(object.kind.as_str(), "model" | "database") => merge(root, object.children),
            None => root.children.push(object),
        }
    }
}
