//! Power BI's projects and templates, and the models of Analysis Services.
//!
//! A model's table is a view, whose columns are its columns and its measures. Lineage runs from a source through Power
//! Query (`m`) and DAX (`dax`) to a report's visuals and pages (`report`).

mod dax;
mod files;
mod m;
mod model;
mod object;
mod report;
mod tables;
mod tmdl;

use lineage_model::{Role, quoted, same_without_case};
use serde::Deserialize;

use self::files::{Files, ReportFiles};
use self::model::Model;
use self::report::ReportReader;
use crate::input::Input;
use crate::runner::{Cause, Connector, Coverage, Discovery, Emitter, Evidence, Format, Stage};
use crate::source::Identity;
use crate::support::ConnectionSettings;
use crate::support::bi::{Content, UniqueNames, stem};

const TOOL: &str = "powerbi";

const MODEL_MISSING: Cause = Cause {
    what: "a report's model is not among the files",
    fix: "import the model too, before or after; their tables meet by the model's name",
};

#[derive(Deserialize)]
pub struct PowerBi {
    #[serde(flatten)]
    pub settings: ConnectionSettings,
}

impl Connector for PowerBi {
    const FORMAT: Format = Format {
        name: TOOL,
        description: "Projects (.pbip, with TMDL or model.bim) and templates (.pbit)",
        record: "object",
        role: Role::Defines,
        identity: Identity::Export,
        without_lineage: "no table has a source, and no visual shows a field",
        extensions: &["tmdl", "bim", "json", "pbir", "pbit", "pbix"],
        url_schemes: &[],
        signatures: &[
            (Evidence::OwnFields, &["lineagetag"]),
            (Evidence::OwnFields, &["datasetreference"]),
            (Evidence::OwnFields, &["visualcontainers"]),
            (Evidence::OwnFields, &["compatibilitylevel"]),
            (Evidence::OwnFields, &["sourcecolumn:", "datatype:"]),
        ],
    };

    const DISCOVERY: Option<Discovery> = Some(Discovery {
        stage: Stage::Consumers,
        recognizes: |input| !input.name.ends_with(".json") || files::report_folder(&files::path_of(input)).is_some(),
    });

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut files = Files::default();
        for input in inputs {
            files.add(input, emitter);
        }
        let Files { models, reports } = files;
        let mut reports: Vec<_> = reports.into_values().collect();
        let mut content = Content::new(TOOL);
        let mut schemas = UniqueNames::default();
        for reserved in ["report", "page", "visual", "dataflow"] {
            schemas.claim(reserved);
        }
        for (path, files) in &models {
            let model = Model::new(&schemas.claim(&files.name), &files.root, &mut content);
            let tables = tables::nodes(&model, &files.root, &self.settings, &mut content);
            let is_own = |report: &mut ReportFiles| match (&report.model_path, &report.model_name) {
                (Some(own), _) => same_without_case(own, path),
                (None, name) => {
                    let mut names = [name.as_ref().unwrap_or(&report.name)].into_iter().chain(&report.model_id);
                    names.any(|name| files.is_called(name))
                }
            };
            let first = content.nodes.len();
            for mut report in reports.extract_if(.., is_own) {
                ReportReader::new(&report.take_layout(), &model, &tables).add_to(&mut content, &report.name);
            }
            content.nodes.splice(first..first, tables);
        }
        for mut report in reports {
            let name = report
                .model_path
                .as_deref()
                .map(stem)
                .or(report.model_name.as_deref())
                .unwrap_or(&report.name)
                .to_owned();
            emitter
                .warn(MODEL_MISSING, format!("the report {} reads the model {}", quoted(&report.name), quoted(&name)));
            ReportReader::new(&report.take_layout(), &Model::unknown(&name), &[]).add_to(&mut content, &report.name);
        }
        content.emit(emitter)?;
        Ok(Coverage::Complete)
    }
}
