//! A report's pages and visuals, from a folder of files (PBIR) or from the one `report.json` of older versions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::bi::{Place, folder_of};
use crate::support::json::{embedded, members, text};

#[derive(Default)]
pub struct Layout {
    pub place: Place,
    pub pages: Vec<Page>,
    pub filters: Value,
    /// The measures that the report itself defines.
    pub extensions: Vec<Value>,
}

pub struct Page {
    pub title: String,
    pub place: Place,
    pub filters: Value,
    pub visuals: Vec<Visual>,
    /// Pairs of ids: the first does not filter the second.
    pub unfiltered: Vec<(String, String)>,
}

pub struct Visual {
    pub id: String,
    pub place: Place,
    /// Its type, its query and its formatting.
    pub body: Value,
    pub filters: Value,
}

impl Visual {
    pub fn kind(&self) -> &str {
        text(&self.body["visualType"]).unwrap_or("visual")
    }

    pub fn is_slicer(&self) -> bool {
        self.kind().to_lowercase().contains("slicer")
    }

    /// None unless someone has typed one.
    pub fn title(&self) -> Option<String> {
        let formats =
            ["visualContainerObjects", "vcObjects"].map(|key| &self.body[key]["title"][0]["properties"]["text"]);
        let literal = formats.into_iter().find_map(|title| text(&title["expr"]["Literal"]["Value"]))?;
        Some(literal.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'"))
            .filter(|title| !title.trim().is_empty())
    }
}

fn unfiltered(interactions: &Value) -> Vec<(String, String)> {
    let off = members(interactions).iter().filter(|it| it["type"] == "NoFilter" || it["type"] == 3);
    off.filter_map(|it| Some((text(&it["source"])?.into(), text(&it["target"])?.into()))).collect()
}

fn page_title(page: &Value) -> String {
    text(&page["displayName"]).or(text(&page["name"])).unwrap_or("Page").into()
}

impl Layout {
    /// Its parts are JSON within strings.
    pub fn of_single_file(report: &Value, file: &str) -> Self {
        let place = Place::new(file, 0);
        let visual = |container: &Value| {
            let mut config = embedded(&container["config"]);
            let id = text(&config["name"]).unwrap_or_default().into();
            let body = config.get_mut("singleVisual")?.take();
            Some(Visual { id, place: place.clone(), body, filters: embedded(&container["filters"]) })
        };
        let page = |section: &Value| Page {
            title: page_title(section),
            place: place.clone(),
            filters: embedded(&section["filters"]),
            visuals: members(&section["visualContainers"]).iter().filter_map(visual).collect(),
            unfiltered: unfiltered(&embedded(&section["config"])["relationships"]),
        };
        let pages = members(&report["sections"]).iter().map(page).collect();
        let extensions = members(&embedded(&report["config"])["modelExtensions"]).to_vec();
        Self { pages, filters: embedded(&report["filters"]), extensions, place }
    }

    /// Each file has its path within the report, and its name for messages.
    pub fn of_folder(files: Vec<(String, String, Value)>) -> Self {
        let mut layout = Self::default();
        let mut pages = BTreeMap::new();
        let mut visuals = Vec::new();
        for (path, file, mut json) in files {
            let place = Place::new(&file, 0);
            let filters = json["filterConfig"]["filters"].clone();
            match path.rsplit('/').next().unwrap_or_default() {
                "report.json" => (layout.place, layout.filters) = (place, filters),
                "reportExtensions.json" => layout.extensions.push(json),
                "page.json" => {
                    let unfiltered = unfiltered(&json["visualInteractions"]);
                    let page = Page { title: page_title(&json), place, filters, visuals: Vec::new(), unfiltered };
                    pages.insert(folder_of(&path).to_owned(), page);
                }
                _ => {
                    let id = text(&json["name"]).unwrap_or_default().into();
                    let body = json.get_mut("visual").map(Value::take).unwrap_or_default();
                    let page = folder_of(folder_of(folder_of(&path))).to_owned();
                    visuals.push((page, Visual { id, place, body, filters }));
                }
            }
        }
        for (folder, visual) in visuals {
            // The page's own file may be the one that could not be read.
            let title = folder.rsplit('/').next().unwrap_or_default().to_owned();
            let place = visual.place.clone();
            let lost = || Page { title, place, filters: Value::Null, visuals: Vec::new(), unfiltered: Vec::new() };
            pages.entry(folder).or_insert_with(lost).visuals.push(visual);
        }
        layout.pages = pages.into_values().collect();
        layout
    }
}
