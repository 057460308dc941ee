//! Collecting fields: a valid operation as plain fields, each once, without fragments, directives or absent variables.

use std::collections::HashSet;

use async_graphql::indexmap::IndexMap;
use async_graphql::parser::types::{
    Directive, ExecutableDocument, Field, InlineFragment, OperationDefinition, OperationType, Selection, SelectionSet,
    TypeCondition,
};
use async_graphql::registry::MetaType;
use async_graphql::{Name, Pos, Positioned, ServerError, Variables};
use async_graphql_value::Value;
use lineage_model::quoted;

use super::types::{invalid, named, root};

/// The alias under which an object tells its type. No document can use it, since it is no name.
pub const TYPE_KEY: &str = " type";

/// What an answer must hold in one place: the fields of each type of object that may stand there. Empty for a leaf.
#[derive(Default)]
pub struct Shape(pub Vec<(&'static str, Vec<ShapedField>)>);

pub struct ShapedField {
    pub key: Name,
    pub reference: &'static str,
    pub shape: Shape,
}

/// Without variables, every field counts, as validation needs.
pub fn collect(
    document: &ExecutableDocument,
    operation: &Positioned<OperationDefinition>,
    variables: Option<&Variables>,
) -> Result<(SelectionSet, Shape), ServerError> {
    let OperationDefinition { ty, selection_set, .. } = &operation.node;
    let (selection, shape) = Collector { document, variables }.select(root(*ty), &[&selection_set.node])?;
    let is_one_field = matches!(&selection.items[..], [Positioned { node: Selection::Field(field), .. }]
        if field.node.name.node != "__typename");
    if *ty == OperationType::Subscription && !is_one_field {
        return Err(invalid(operation.pos, "a subscription follows exactly one field"));
    }
    Ok((selection, shape))
}

/// The fields that share each key of an answer, in the answer's order.
type Groups<'a> = IndexMap<&'a Name, Vec<&'a Positioned<Field>>>;

struct Collector<'a> {
    document: &'a ExecutableDocument,
    variables: Option<&'a Variables>,
}

impl<'a> Collector<'a> {
    fn select(&self, of: &'static MetaType, sets: &[&'a SelectionSet]) -> Result<(SelectionSet, Shape), ServerError> {
        let mut selection = SelectionSet::default();
        let mut shape = Shape::default();
        match of.possible_types() {
            _ if of.is_leaf() => return Ok((selection, shape)),
            None => selection = self.select_object(of, sets, &mut shape)?,
            Some(members) => {
                for member in members.iter().filter_map(|member| named(member)) {
                    let own = self.select_object(member, sets, &mut shape)?;
                    selection.items.push(fragment_on(member.name(), own));
                }
            }
        }
        // The library would give null for an object without fields.
        if of.is_abstract() || selection.items.is_empty() {
            selection.items.push(type_field());
        }
        Ok((selection, shape))
    }

    fn select_object(
        &self,
        object: &'static MetaType,
        sets: &[&'a SelectionSet],
        shape: &mut Shape,
    ) -> Result<SelectionSet, ServerError> {
        let mut groups = Groups::new();
        let mut spread = HashSet::new();
        for set in sets {
            self.group(object, set, &mut spread, &mut groups)?;
        }
        let mut selection = SelectionSet::default();
        let mut fields = Vec::with_capacity(groups.len());
        for (key, group) in groups {
            let first = group[0];
            if let Some(other) = group[1..].iter().find(|other| !is_same_request(&first.node, &other.node)) {
                let message = format!("{} stands for two different things; give one of them an alias", quoted(key));
                return Err(invalid(other.pos, message));
            }
            let reference = object.field_by_name(&first.node.name.node).map_or("String!", |field| &field.ty);
            let sets: Vec<_> = group.iter().map(|field| &field.node.selection_set.node).collect();
            let (inner, shape) = self.select(named(reference).expect("a field's type is in the schema"), &sets)?;
            selection.items.push(self.plain_field(first, inner));
            fields.push(ShapedField { key: key.clone(), reference, shape });
        }
        shape.0.push((object.name(), fields));
        Ok(selection)
    }

    fn group(
        &self,
        object: &MetaType,
        set: &'a SelectionSet,
        spread: &mut HashSet<&'a Name>,
        groups: &mut Groups<'a>,
    ) -> Result<(), ServerError> {
        for selection in &set.items {
            if !self.is_included(selection.node.directives())? {
                continue;
            }
            let (condition, inner) = match &selection.node {
                Selection::Field(field) => {
                    groups.entry(&field.node.response_key().node).or_default().push(field);
                    continue;
                }
                Selection::InlineFragment(inline) => (inline.node.type_condition.as_ref(), &inline.node.selection_set),
                Selection::FragmentSpread(fragment) if spread.insert(&fragment.node.fragment_name.node) => {
                    let fragment = &self.document.fragments[&fragment.node.fragment_name.node].node;
                    (Some(&fragment.type_condition), &fragment.selection_set)
                }
                Selection::FragmentSpread(_) => continue,
            };
            let condition = condition.and_then(|condition| named(&condition.node.on.node));
            if condition.is_none_or(|condition| condition.is_possible_type(object.name())) {
                self.group(object, &inner.node, spread, groups)?;
            }
        }
        Ok(())
    }

    fn is_included(&self, directives: &[Positioned<Directive>]) -> Result<bool, ServerError> {
        let Some(variables) = self.variables else { return Ok(true) };
        for Positioned { node: directive, pos } in directives {
            let condition = match directive.get_argument("if").map(|argument| &argument.node) {
                Some(Value::Variable(name)) => variables.get(name).cloned(),
                written => written.cloned().and_then(Value::into_const),
            };
            let Some(async_graphql::Value::Boolean(condition)) = condition else {
                return Err(invalid(*pos, format!("`@{}` needs true or false, but got null", directive.name.node)));
            };
            if condition == (directive.name.node == "skip") {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn plain_field(&self, field: &Positioned<Field>, inner: SelectionSet) -> Positioned<Selection> {
        let Field { alias, name, arguments, .. } = &field.node;
        let arguments = arguments.iter().filter_map(|(name, value)| {
            Some((name.clone(), Positioned::new(self.without_absent(&value.node)?, value.pos)))
        });
        let plain = Field {
            alias: alias.clone(),
            name: name.clone(),
            arguments: arguments.collect(),
            directives: Vec::new(),
            selection_set: Positioned::new(inner, field.pos),
        };
        Positioned::new(Selection::Field(Positioned::new(plain, field.pos)), field.pos)
    }

    /// An argument or a field whose variable is absent is left out too. In a list it is null.
    fn without_absent(&self, value: &Value) -> Option<Value> {
        Some(match value {
            Value::Variable(name) if self.variables.is_some_and(|variables| !variables.contains_key(name)) => {
                return None;
            }
            Value::List(items) => {
                Value::List(items.iter().map(|item| self.without_absent(item).unwrap_or_default()).collect())
            }
            Value::Object(members) => {
                let given = members.iter().filter_map(|(key, value)| Some((key.clone(), self.without_absent(value)?)));
                Value::Object(given.collect())
            }
            other => other.clone(),
        })
    }
}

fn is_same_request(one: &Field, other: &Field) -> bool {
    let is_shared = |(name, value): &(Positioned<Name>, Positioned<Value>)| {
        other.get_argument(&name.node).is_some_and(|theirs| theirs.node == value.node)
    };
    one.name.node == other.name.node
        && one.arguments.len() == other.arguments.len()
        && one.arguments.iter().all(is_shared)
}

/// For what is not in the document.
pub fn unplaced<T>(node: T) -> Positioned<T> {
    Positioned::new(node, Pos::default())
}

fn fragment_on(object: &str, selection: SelectionSet) -> Positioned<Selection> {
    unplaced(Selection::InlineFragment(unplaced(InlineFragment {
        type_condition: Some(unplaced(TypeCondition { on: unplaced(Name::new(object)) })),
        directives: Vec::new(),
        selection_set: unplaced(selection),
    })))
}

fn type_field() -> Positioned<Selection> {
    unplaced(Selection::Field(unplaced(Field {
        alias: Some(unplaced(Name::new(TYPE_KEY))),
        name: unplaced(Name::new("__typename")),
        arguments: Vec::new(),
        directives: Vec::new(),
        selection_set: unplaced(SelectionSet::default()),
    })))
}
