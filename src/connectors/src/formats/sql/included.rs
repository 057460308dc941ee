//! Which files of a folder are read as parts of the scripts that include them.
//!
//! Most included files mean the same by themselves, and stay tasks of their own. A script takes in its files only if
//! that changes the lineage, as a shared temporary table, variable or `USE` does.

use std::collections::{HashMap, HashSet};

use super::footprint::Footprint;
use crate::input::Input;
use crate::support::{SqlSettings, includes};

/// By the files' names.
#[derive(Default)]
pub struct Included {
    /// The scripts that need not take in what they include.
    pub only_call: HashSet<String>,
    /// The files that would name other tables by themselves, each with a script that takes it in.
    pub fragments: HashMap<String, String>,
}

impl Included {
    /// A file that cannot be read is reported when its turn comes.
    pub fn among(inputs: &[&Input], settings: &SqlSettings) -> Self {
        let imported: HashSet<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
        let footprint = |input: &Input| {
            let script = settings.read_script(input, |_| ()).ok()?;
            Some(settings.for_file(&input.name).analyze_rendered(&script))
        };
        let mut included = Self::default();
        // Only a file on disk can be read twice, and has neighbours.
        for input in inputs.iter().filter(|input| input.path().is_some() && input.size().is_some()) {
            let dialect = settings.for_file(&input.name).dialect();
            if input.read_partly_decoded(|_| ()).is_ok_and(|text| lineage_sql::includes(&text, dialect).is_empty()) {
                continue;
            }
            let Ok(mut script) = settings.read_alone(input, |_| ()) else { continue };
            let files = includes::leave_out(&mut script, input, settings);
            let Some(whole) = footprint(input).as_ref().map(Footprint::of) else { continue };
            let mut apart = Footprint::of(&settings.for_file(&input.name).analyze_rendered(&script));
            for file in &files {
                let Some(alone) = footprint(file) else { continue };
                apart.add(&alone);
                if !whole.has_tables_of(&Footprint::of(&alone)) {
                    included.fragments.insert(file.name.clone(), input.name.clone());
                }
            }
            if apart == whole && files.iter().all(|file| imported.contains(file.name.as_str())) {
                included.only_call.insert(input.name.clone());
            }
        }
        included
    }
}
