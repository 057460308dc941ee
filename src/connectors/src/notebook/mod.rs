//! Notebooks as SQL scripts, which are then analysed like any other.
//!
//! SQL cells are kept as they are. Python cells are parsed and never run: each call that reads or writes data becomes
//! the statement that does the same, on the same line. No other Python is kept, since it may hold passwords. A name
//! that is computed at run time becomes a `${placeholder}`, and so a gap that `--var` can fill.

mod calls;
mod cells;
mod python;
mod script;
mod strings;

use lineage_model::Dialect;

use self::cells::Language;
pub use self::cells::Notebook;
use self::python::Interpreter;
use self::script::Script;

pub struct Reading {
    pub sql: String,
    /// What could not be read, each with its place in the notebook.
    pub problems: Vec<(String, String)>,
}

impl Notebook {
    /// What it most likely speaks, for when nobody says.
    pub fn dialect(&self) -> Dialect {
        match () {
            () if self.is_databricks => Dialect::Databricks,
            () if self.cells.iter().any(|cell| cell.text.contains("spark")) => Dialect::Spark,
            () => Dialect::Generic,
        }
    }

    pub fn read(&self, dialect: Dialect, fill_in: &dyn Fn(&str) -> String) -> Reading {
        let mut python = Interpreter::new(Script::new(dialect, fill_in));
        let mut problems = Vec::new();
        // Databricks hands the result of a SQL cell to Python under this name.
        let shares_results = self.cells.iter().any(|cell| cell.text.contains("_sqldf"));
        for cell in &self.cells {
            let first_line = python.script.start_cell(cell);
            match &cell.language {
                Language::Python => python.run_cell(&cell.text, first_line),
                Language::Sql if shares_results => python.run_sql_cell("_sqldf", &cell.text),
                Language::Sql => python.script.statement(&cell.text),
                Language::Other(name) => python.script.problem(format!("a cell in {name} is not read")),
                Language::TextKind => {}
            }
            problems.extend(python.script.take_problems().map(|(line, why)| (cell.place(line - first_line), why)));
        }
        Reading { sql: python.script.finish(), problems }
    }
}
