//! The specification's rules for a document, none of which depends on the values of its variables.
//!
//! The parser has refused repeated names of operations and fragments, and `limits` fragments that contain themselves.

use std::collections::{HashMap, HashSet};

use async_graphql::indexmap::IndexMap;
use async_graphql::parser::types::{
    Directive, ExecutableDocument, Field, OperationDefinition, Selection, SelectionSet, TypeCondition,
    VariableDefinition,
};
use async_graphql::registry::{MetaInputValue, MetaType};
use async_graphql::{Name, Pos, Positioned, ServerError};
use async_graphql_value::Value;
use lineage_model::quoted;

use super::coercion::{Mismatch, Syntax, check_members, coerce};
use super::collection::collect;
use super::types::{invalid, is_required, item_of, named, registry, root, unknown};

type Arguments = [(Positioned<Name>, Positioned<Value>)];

pub fn validate(document: &ExecutableDocument) -> Result<(), ServerError> {
    let mut used = HashSet::new();
    for (_, operation) in document.operations.iter() {
        let mut validator = Validator {
            document,
            variables: HashMap::new(),
            used_variables: HashSet::new(),
            fragments: HashSet::new(),
        };
        validator.operation(&operation.node)?;
        used.extend(validator.fragments);
        // That finds the fields that share a name in the answer and cannot be merged.
        collect(document, operation, None)?;
    }
    match document.fragments.iter().filter(|(name, _)| !used.contains(name)).min_by_key(|(_, unused)| unused.pos) {
        Some((name, unused)) => Err(invalid(unused.pos, format!("the fragment {} is never used", quoted(name)))),
        None => Ok(()),
    }
}

/// Checks one operation, with the fragments that it uses.
struct Validator<'a> {
    document: &'a ExecutableDocument,
    variables: HashMap<&'a Name, &'a VariableDefinition>,
    used_variables: HashSet<&'a Name>,
    fragments: HashSet<&'a Name>,
}

impl<'a> Validator<'a> {
    fn operation(&mut self, operation: &'a OperationDefinition) -> Result<(), ServerError> {
        for definition in &operation.variable_definitions {
            self.define(&definition.node)?;
        }
        refuse_directives(&operation.directives)?;
        self.selections(root(operation.ty), &operation.selection_set.node)?;
        let mut names = operation.variable_definitions.iter().map(|definition| &definition.node.name);
        match names.find(|name| !self.used_variables.contains(&name.node)) {
            Some(name) => Err(invalid(name.pos, format!("the variable {} is never used", variable(&name.node)))),
            None => Ok(()),
        }
    }

    fn define(&mut self, definition: &'a VariableDefinition) -> Result<(), ServerError> {
        let Positioned { node: name, pos } = &definition.name;
        if self.variables.insert(name, definition).is_some() {
            return Err(invalid(*pos, format!("the variable {} is defined twice", variable(name))));
        }
        let reference = definition.var_type.node.to_string();
        if !find_type(&reference, definition.var_type.pos)?.is_input() {
            return Err(invalid(*pos, format!("the variable {} cannot be a {reference}", variable(name))));
        }
        if let Some(default) = &definition.default_value {
            coerce(&mut default.node.clone(), &reference, Syntax::Document)
                .map_err(|mismatch| mismatch.within(format_args!("${name}")).into_error(default.pos))?;
        }
        refuse_directives(&definition.directives)
    }

    fn selections(&mut self, parent: &'static MetaType, selections: &'a SelectionSet) -> Result<(), ServerError> {
        for selection in &selections.items {
            self.directives(selection.node.directives())?;
            match &selection.node {
                Selection::Field(field) => self.field(parent, field)?,
                Selection::InlineFragment(inline) => {
                    let condition = inline.node.type_condition.as_ref();
                    let narrowed = condition.map_or(Ok(parent), |condition| narrow(parent, condition))?;
                    self.selections(narrowed, &inline.node.selection_set.node)?;
                }
                Selection::FragmentSpread(spread) => {
                    let name = &spread.node.fragment_name.node;
                    let Some(Positioned { node: fragment, .. }) = self.document.fragments.get(name) else {
                        return Err(invalid(spread.pos, format!("the document has no fragment {}", quoted(name))));
                    };
                    let narrowed = narrow(parent, &fragment.type_condition)?;
                    if self.fragments.insert(name) {
                        refuse_directives(&fragment.directives)?;
                        self.selections(narrowed, &fragment.selection_set.node)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn field(&mut self, parent: &'static MetaType, field: &'a Positioned<Field>) -> Result<(), ServerError> {
        let Field { name: Positioned { node: name, .. }, arguments, selection_set, .. } = &field.node;
        let none = IndexMap::new();
        let (reference, declared) = match parent.field_by_name(name) {
            Some(declared) => (declared.ty.as_str(), &declared.args),
            None if name == "__typename" => ("String!", &none),
            None => {
                let known = parent.fields().into_iter().flat_map(IndexMap::keys);
                return Err(invalid(field.pos, unknown(parent.name(), "field", name, known)));
            }
        };
        self.arguments(&format!("`{name}`"), declared, arguments, field.pos)?;
        let own_type = find_type(reference, field.pos)?;
        match (own_type.is_leaf(), selection_set.node.items.is_empty()) {
            (true, false) => Err(invalid(field.pos, format!("`{name}` is a {reference}, which has no fields"))),
            (false, true) => Err(invalid(field.pos, format!("`{name}` is a {reference}; choose some of its fields"))),
            _ => self.selections(own_type, &selection_set.node),
        }
    }

    fn directives(&mut self, directives: &'a [Positioned<Directive>]) -> Result<(), ServerError> {
        for (place, directive) in directives.iter().enumerate() {
            let name = directive.node.name.node.as_str();
            if !matches!(name, "skip" | "include") {
                return refuse_directives(&directives[place..]);
            }
            if directives[..place].iter().any(|earlier| earlier.node.name.node == name) {
                return Err(invalid(directive.pos, format!("`@{name}` is given twice")));
            }
            let declared = &registry().directives[name].args;
            self.arguments(&format!("`@{name}`"), declared, &directive.node.arguments, directive.pos)?;
        }
        Ok(())
    }

    fn arguments(
        &mut self,
        owner: &str,
        declared: &IndexMap<String, MetaInputValue>,
        given: &'a Arguments,
        at: Pos,
    ) -> Result<(), ServerError> {
        let names = given.iter().map(|(name, _)| &name.node);
        check_members(owner, "argument", declared, names).map_err(|mismatch| mismatch.into_error(at))?;
        for (place, (name, value)) in given.iter().enumerate() {
            if given[..place].iter().any(|(earlier, _)| earlier.node == name.node) {
                return Err(invalid(name.pos, format!("the argument `{}` is given twice", name.node)));
            }
            self.member(&name.node, &value.node, declared).map_err(|mismatch| mismatch.into_error(value.pos))?;
        }
        Ok(())
    }

    fn member(
        &mut self,
        name: &Name,
        value: &'a Value,
        declared: &IndexMap<String, MetaInputValue>,
    ) -> Result<(), Mismatch> {
        let MetaInputValue { ty, default_value, .. } = &declared[name.as_str()];
        self.value(value, ty, default_value.is_some()).map_err(|mismatch| mismatch.within(name))
    }

    fn value(&mut self, value: &'a Value, reference: &str, has_default: bool) -> Result<(), Mismatch> {
        match (value, item_of(reference), named(reference)) {
            (Value::Variable(name), ..) => self.use_variable(name, reference, has_default),
            (Value::List(items), Some(item_type), _) => {
                for (place, item) in items.iter().enumerate() {
                    self.value(item, item_type, false).map_err(|mismatch| mismatch.within(place))?;
                }
                Ok(())
            }
            (Value::Object(members), _, Some(MetaType::InputObject { name, input_fields, .. })) => {
                check_members(name, "field", input_fields, members.keys())?;
                members.iter().try_for_each(|(key, member)| self.member(key, member, input_fields))
            }
            _ => {
                // Inside a JSON scalar, a variable may be of any type.
                let without_variables = value.clone().into_const_with(|name| {
                    self.definition_of(&name)?;
                    Ok::<_, Mismatch>(async_graphql::Value::Null)
                });
                coerce(&mut without_variables?, reference, Syntax::Document)
            }
        }
    }

    fn definition_of(&mut self, name: &Name) -> Result<&'a VariableDefinition, Mismatch> {
        let found = self.variables.get(name).copied();
        let definition = found.ok_or_else(|| format!("the variable {} is not defined", variable(name)))?;
        self.used_variables.insert(&definition.name.node);
        Ok(definition)
    }

    fn use_variable(&mut self, name: &Name, reference: &str, has_default: bool) -> Result<(), Mismatch> {
        let definition = self.definition_of(name)?;
        let own = definition.var_type.node.to_string();
        let has_own_default = definition.default_value.as_ref().is_some_and(|it| it.node != async_graphql::Value::Null);
        let wanted = if has_default || has_own_default { reference.trim_end_matches('!') } else { reference };
        if fits(&own, wanted) {
            return Ok(());
        }
        Err(Mismatch::expected(reference, &format!("{}, which is a {own}", variable(name))))
    }
}

fn variable(name: &str) -> String {
    quoted(&format!("${name}"))
}

/// Whether every value of the one type is a value of the other.
fn fits(own: &str, wanted: &str) -> bool {
    (is_required(own) || !is_required(wanted))
        && match (item_of(own), item_of(wanted)) {
            (Some(own), Some(wanted)) => fits(own, wanted),
            _ => own.trim_end_matches('!') == wanted.trim_end_matches('!'),
        }
}

fn find_type(reference: &str, at: Pos) -> Result<&'static MetaType, ServerError> {
    let name = || reference.trim_matches(['[', ']', '!']);
    named(reference).ok_or_else(|| invalid(at, unknown("the schema", "type", name(), registry().types.keys())))
}

fn narrow(parent: &MetaType, condition: &Positioned<TypeCondition>) -> Result<&'static MetaType, ServerError> {
    let narrowed = find_type(&condition.node.on.node, condition.pos)?;
    if narrowed.is_composite() && parent.type_overlap(narrowed) {
        return Ok(narrowed);
    }
    Err(invalid(condition.pos, format!("a fragment on {} cannot stand in a {}", narrowed.name(), parent.name())))
}

/// The schema's only directives for documents are `@skip` and `@include`, which stand on selections.
fn refuse_directives(directives: &[Positioned<Directive>]) -> Result<(), ServerError> {
    let Some(directive) = directives.first() else { return Ok(()) };
    let name = quoted(&format!("@{}", directive.node.name.node));
    Err(invalid(directive.pos, format!("there is no directive {name} that may stand here")))
}
