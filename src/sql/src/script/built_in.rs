//! The database's own procedures that pass a value on: to an argument, or to a setting of the session.

use super::Interpreter;
use super::calls::Passed;
use crate::parse::program::{Call, target};
use crate::state::{Key, Replaces};

/// Each with the place and the name of the parameter that takes in the other arguments.
const FILLERS: [(&str, usize, &str); 14] = [
    ("dbms_lob.append", 0, "dest_lob"),
    ("dbms_lob.copy", 0, "dest_lob"),
    ("dbms_lob.write", 0, "lob_loc"),
    ("dbms_lob.writeappend", 0, "lob_loc"),
    ("dbms_lob.fragment_insert", 0, "lob_loc"),
    ("dbms_lob.fragment_replace", 0, "lob_loc"),
    ("dbms_lob.converttoblob", 0, "dest_lob"),
    ("dbms_lob.converttoclob", 0, "dest_lob"),
    ("dbms_lob.loadfromfile", 0, "dest_lob"),
    ("dbms_lob.loadblobfromfile", 0, "dest_lob"),
    ("dbms_lob.loadclobfromfile", 0, "dest_lob"),
    ("dbms_lob.read", 3, "buffer"),
    ("dbms_utility.comma_to_table", 2, "tab"),
    ("dbms_utility.table_to_comma", 2, "list"),
];

/// Each with the parameters that name the setting, and then that of its value.
const SETTERS: [(&str, &[&str]); 2] = [
    ("sp_set_session_context", &["@key", "@value"]),
    ("dbms_session.set_context", &["namespace", "attribute", "value"]),
];

/// The place of the argument for a parameter.
fn place(passed: &[Passed], at: usize, name: &str) -> Option<usize> {
    let named = passed.iter().position(|(given, _)| *given == Some(Key::of(name)));
    named.or(passed.get(at).filter(|(given, _)| given.is_none()).map(|_| at))
}

impl<'a> Interpreter<'_, 'a, '_> {
    /// Of any other procedure, an argument that is marked OUTPUT may take in the rest.
    pub(super) fn call_built_in(&mut self, call: &Call<'a>, passed: &[Passed]) {
        if let Some((_, parameters)) = SETTERS.iter().find(|(name, _)| call.is_of(name)) {
            let given = parameters.iter().enumerate().map(|(at, name)| Some(passed[place(passed, at, name)?].1));
            if let Some([keys @ .., value]) = given.collect::<Option<Vec<_>>>().as_deref() {
                let keys = Vec::from_iter(keys.iter().map(|key| self.tables.texts(*key)));
                self.with_tracer(|tracer| tracer.set_setting(&keys, tracer.variable(*value)));
            }
            return;
        }
        let filled =
            FILLERS.iter().find(|(name, ..)| call.is_of(name)).and_then(|(_, at, name)| place(passed, *at, name));
        let is_filled = |at: usize| call.arguments[at].is_output || Some(at) == filled;
        let (outputs, inputs): (Vec<usize>, Vec<usize>) = (0..passed.len()).partition(|at| is_filled(*at));
        if outputs.is_empty() {
            return;
        }
        let all = self.tables.new_variable();
        self.with_tracer(|tracer| {
            for at in inputs {
                let value = tracer.computed(tracer.variable(passed[at].1));
                tracer.assign_value(all, &[], value, Replaces::Nothing);
            }
        });
        for target in outputs.into_iter().filter_map(|at| target(&call.arguments[at].value)) {
            self.assign_targets(&[target], all, false, Replaces::Nothing);
        }
    }
}
