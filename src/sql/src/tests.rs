//! What `analyze` promises the server, beyond what the batch protocol shows.

use lineage_model::{Dialect, Sym};

use super::{Analysis, Options, Relation, Schemas, UNKNOWN_TEMPORARY, analyze};

#[derive(Default)]
struct Asked(Vec<String>);

impl Schemas for Asked {
    fn columns(&mut self, table: &Relation) -> Option<Vec<Sym>> {
        self.0.push(table.to_string());
        None
    }
}

fn run(sql: &str) -> (Analysis, Vec<String>) {
    let mut asked = Asked::default();
    let analysis = analyze(sql, Options { dialect: Dialect::Mssql, catalog: None, schema: None }, &mut asked);
    (analysis, asked.0)
}

#[test]
fn columns_are_asked_for_once_and_only_where_they_matter() {
    let (_, asked) = run("INSERT INTO listed (a) SELECT a FROM t; INSERT INTO unlisted SELECT a FROM T;
         SELECT a INTO made FROM t; SELECT * FROM made; DROP TABLE t; SELECT a FROM t; DROP TABLE gone;");
    assert_eq!(asked, ["t", "unlisted"]);
}

#[test]
fn temporary_tables_never_reach_the_server() {
    let (analysis, _) = run("SELECT a INTO #unread FROM t;\nINSERT INTO x SELECT a FROM #unfilled;");
    let flows = analysis.flows.iter().map(|flow| {
        (flow.output.as_ref().map(Relation::to_string), flow.inputs.iter().map(Relation::to_string).collect())
    });
    assert_eq!(Vec::from_iter(flows), [(None, vec!["t".to_owned()]), (Some("x".to_owned()), vec![])]);
    let diagnostics = analysis.diagnostics.iter().map(|it| (it.code.as_str(), it.line));
    assert_eq!(Vec::from_iter(diagnostics), [(UNKNOWN_TEMPORARY, Some(2))]);
}
