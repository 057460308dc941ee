//! The input for lineage that a client worked out from formulas.

use async_graphql::{Enum, InputObject};
use lineage_model::{
    Actor, AssetName, CodeKey, Diagnostic, Formula, Formulas, Reference, Script, Sym, TableName, TextKind, check_part,
    redact_as,
};

use super::enums::{Dependence, Transform};
use super::reports::{At, Invalid, each};

/// How one asset is made in another language than SQL, such as DAX. It is treated as SQL with `findsTables` is: it adds
/// no column to a table whose columns are known, and is matched with the graph again whenever that changes.
#[derive(InputObject)]
pub struct FormulasInput {
    /// The code, which is only shown.
    pub text: String,
    /// The asset that they make.
    pub output: String,
    /// All that they read.
    pub tables: Vec<TableNameInput>,
    /// A column may have several.
    pub formulas: Vec<FormulaInput>,
    /// What the client could not follow.
    pub gaps: Option<Vec<FormulaGapInput>>,
}

/// A table's name, without the parts that are not known.
#[derive(InputObject)]
pub struct TableNameInput {
    /// Its first part.
    pub catalog: Option<String>,
    /// Its second part.
    pub schema: Option<String>,
    /// Its last part.
    pub name: String,
}

/// What one column is made from, or what picks the rows.
#[derive(InputObject)]
pub struct FormulaInput {
    /// A column of the output, or `*` for a filter or a join. Left out, it only needs its columns to be there.
    pub to: Option<String>,
    /// As written.
    pub expression: Option<String>,
    /// Where it stands in its file.
    pub line: Option<u32>,
    /// What it reads.
    pub references: Vec<ReferenceInput>,
}

/// A column, or a table's rows, that a formula reads.
#[derive(InputObject)]
pub struct ReferenceInput {
    /// Places in `tables`, from 0. With several, the column is of whichever has it.
    pub tables: Vec<u32>,
    /// Left out for the rows alone, as when they are counted.
    pub column: Option<String>,
    /// How sure it is that the column is there.
    #[graphql(default_with = "Presence::Required")]
    pub presence: Presence,
    /// How the formula depends on it.
    #[graphql(default_with = "Dependence::Direct")]
    pub kind: Dependence,
    /// What the formula does with it.
    #[graphql(default_with = "Transform::Identity")]
    pub transform: Transform,
}

/// How sure a formula is that a table has the column that it reads.
#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "lineage_model::Presence")]
pub enum Presence {
    /// The formula fails without it.
    Required,
    /// It counts unless the table is known to lack it.
    Likely,
    /// As LIKELY, and to remove the column breaks nothing.
    Optional,
    /// It counts only if the table is known to have it.
    Possible,
}

/// A part of the formulas that the client could not follow.
#[derive(InputObject)]
pub struct FormulaGapInput {
    /// Which columns it touches, and why.
    pub message: String,
    /// Where it stands in its file.
    pub line: Option<u32>,
    /// It may read any column of `tables`. Otherwise its values come from somewhere else.
    #[graphql(default = true)]
    pub may_read_tables: bool,
    /// It names a column that is surely not there, so a change that brings this gap is breaking.
    #[graphql(default)]
    pub lacks_column: bool,
}

fn part(text: &str) -> Result<Sym, String> {
    check_part(text).map(|()| Sym::new(text))
}

impl FormulasInput {
    /// With its code.
    pub fn into_script(self, actor: &Actor) -> Result<(Script, String), Invalid> {
        let tables = each("tables", Some(self.tables), TableNameInput::parse)?;
        let formulas = each("formulas", Some(self.formulas), |formula| formula.parse(tables.len()))?;
        let gaps = self.gaps.into_iter().flatten().map(FormulaGapInput::into_diagnostic).collect();
        let code = redact_as(TextKind::Code, &self.text).into_owned();
        let script = Script {
            rendering: None,
            code: CodeKey::of(&code),
            dialect: lineage_model::Dialect::Generic,
            catalog: None,
            schema: None,
            output: Some(AssetName::parse(&self.output).at("output")?),
            explains_only: false,
            submitter: actor.clone(),
            finds_tables: true,
            formulas: Some(Box::new(Formulas { tables: tables.into(), formulas: formulas.into(), gaps })),
        };
        Ok((script, code))
    }
}

impl TableNameInput {
    fn parse(self) -> Result<TableName, Invalid> {
        Ok(TableName {
            catalog: self.catalog.as_deref().map(part).transpose().at("catalog")?,
            schema: self.schema.as_deref().map(part).transpose().at("schema")?,
            name: part(&self.name).at("name")?,
        })
    }
}

impl FormulaInput {
    fn parse(self, tables: usize) -> Result<Formula, Invalid> {
        let references = each("references", Some(self.references), |reference| {
            if reference.tables.is_empty() || reference.tables.iter().any(|place| *place as usize >= tables) {
                return Err("it needs one or more places in the list `tables`".to_owned()).at("tables");
            }
            Ok(Reference {
                tables: reference.tables.into(),
                column: reference.column.as_deref().map(part).transpose().at("column")?,
                presence: reference.presence.into(),
                kind: reference.kind.into(),
                transform: reference.transform.into(),
            })
        })?;
        Ok(Formula {
            to: self.to.as_deref().map(part).transpose().at("to")?,
            expression: self.expression.map(|expression| Sym::new(&redact_as(TextKind::Code, &expression))),
            line: self.line.unwrap_or_default(),
            references: references.into(),
        })
    }
}

impl FormulaGapInput {
    fn into_diagnostic(self) -> Diagnostic {
        let code = match (self.lacks_column, self.may_read_tables) {
            (true, _) => Diagnostic::FORMULA_UNKNOWN_COLUMN,
            (false, true) => Diagnostic::FORMULA_NOT_UNDERSTOOD,
            (false, false) => Diagnostic::FORMULA_UNKNOWN_SOURCE,
        };
        Diagnostic { line: self.line, ..Diagnostic::new(code, &*redact_as(TextKind::Code, &self.message)) }
    }
}
