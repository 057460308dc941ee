//! A LookML project with its dashboards.
//!
//! A view and an explore are each a view whose columns are its fields, a tile is a chart, and a derived table is an
//! asset of its own. What a name means depends on the model, whose `include`s say which files count.

mod dashboard;
mod explore;
mod liquid;
mod mentions;
mod model;
mod parser;
mod project;
mod selection;
mod sql;
mod triggers;
mod view;

use lineage_model::Role;
use serde::Deserialize;

use self::project::{File, Files};
use crate::input::Input;
use crate::runner::{Connector, Coverage, Discovery, Emitter, Evidence, Format, Stage};
use crate::source::Identity;
use crate::support::ConnectionSettings;
use crate::support::bi::{Content, Place};

#[derive(Deserialize)]
pub struct LookMl {
    #[serde(flatten)]
    pub settings: ConnectionSettings,
}

impl Connector for LookMl {
    const FORMAT: Format = Format {
        name: "lookml",
        description: "A Looker project: .lkml files and LookML dashboards",
        record: "object",
        role: Role::Defines,
        identity: Identity::Export,
        without_lineage: "no view reads a table",
        extensions: &["lkml", "lookml"],
        url_schemes: &[],
        signatures: &[
            (Evidence::OwnFields, &["view:", "dimension:", ";;"]),
            (Evidence::UsualFields, &["explore:", "include:"]),
            (Evidence::UsualFields, &["- dashboard:", "elements:"]),
        ],
    };

    const DISCOVERY: Option<Discovery> = Some(Discovery { stage: Stage::Consumers, recognizes: |_| true });

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut files = Vec::new();
        for input in inputs {
            match emitter.read_text(input).map(|text| File::parse(input, &text)) {
                Ok(Ok(file)) => files.push(file),
                Ok(Err(error)) => emitter.skip(Place::new(&input.shown(), error.line), error.message),
                Err(error) => emitter.skip(input.shown(), error),
            }
        }
        let mut content = Content::new("looker");
        let files = Files::new(files);
        for project in files.projects(&self.settings) {
            let models = model::read_all(&files, &project, &self.settings, &mut content);
            dashboard::add_all(&files, &project, &models, &mut content);
        }
        content.emit(emitter)?;
        Ok(Coverage::Complete)
    }
}
