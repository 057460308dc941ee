use lineage_model::Dialect;

use super::{REPAIRS, Repair, Repairer};
use crate::dialect::syntax::Syntax;
use crate::parse::tokens_of;

/// The repairs that its example takes in a dialect, or None if it cannot be parsed.
fn used_for(repair: &Repair, dialect: &str) -> Option<Vec<&'static str>> {
    let syntax = Syntax::of(Dialect::parse(dialect).unwrap());
    let tokens = tokens_of(repair.example, syntax, 1);
    let mut repairer = Repairer::new(syntax, tokens.len());
    repairer.parse(&tokens).ok().map(|_| repairer.used)
}

#[test]
fn each_example_needs_its_repair() {
    let is_needed = |repair: &&Repair| {
        let first = repair.dialects.split(' ').next().unwrap();
        used_for(repair, first).is_some_and(|used| used.contains(&repair.name))
    };
    assert_eq!(Vec::from_iter(REPAIRS.iter().filter(|it| !is_needed(it)).map(|it| it.name)), [""; 0]);
}

#[test]
fn each_example_parses_in_all_its_dialects() {
    let cases = REPAIRS.iter().flat_map(|repair| repair.dialects.split_whitespace().map(move |it| (repair, it)));
    let refused = cases.filter(|(repair, dialect)| used_for(repair, dialect).is_none());
    assert_eq!(Vec::from_iter(refused.map(|(repair, dialect)| (repair.name, dialect))), []);
}

#[test]
fn a_repair_is_not_made_in_other_dialects() {
    let late_binding = REPAIRS.iter().find(|repair| repair.name == "late binding").unwrap();
    assert_eq!(used_for(late_binding, "mysql"), None);
}
