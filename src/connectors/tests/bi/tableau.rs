use crate::*;

const CONNECTION: &str = "<named-connections><named-connection name='c'>
  <connection class='postgres' server='h' dbname='d' schema='own' password='hunter2' /></named-connection></named-connections>";
const TABLE: &str = "<relation connection='c' name='t' table='[s].[t]' type='table' />";

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('\'', "&apos;").replace('\n', "&#10;")
}

pub fn workbook(relation: &str, fields: &str, sheet: &str) -> String {
    format!(
        "<workbook><datasources>
           <datasource name='Parameters'><column name='[P]' caption='Limit' /></datasource>
           <datasource name='ds' caption='D'><connection class='federated'>{CONNECTION}{relation}</connection>{fields}</datasource>
         </datasources><worksheets><worksheet name='W'><table>{sheet}</table></worksheet></worksheets></workbook>"
    )
}

pub fn with_formula(formula: &str) -> String {
    let field = format!(
        "<column name='[a]' caption='A' /><column name='[Calculation_1]' caption='f'><calculation formula='{}' /></column>",
        escaped(formula)
    );
    workbook(TABLE, &field, "")
}

pub const FORMULAS: &[(&str, &str)] = &[
    ("SUM([a]) / 2 // [b]\n + LEN('[b]') /* [b] */", "f <- D.A"),
    ("IF [b]]] > [Parameters].[P] THEN a ELSEIF #2020-01-01# < TODAY() THEN NULL ELSE 0 END", "f <- D.A, ~D.b]"),
    ("CASE [b] WHEN IN ('x', 'y') THEN [a] END", "f <- D.A, ~D.b"),
    ("IIF([b], [a], -1)", "f <- D.A, ~D.b"),
    ("{ FIXED [b], YEAR([c]) : MAX([a]) } - {MIN([a])}", "f <- D.A, ~D.b, ~D.c"),
    ("SPLIT([a], \"\\\", 1)", "f <- D.A"),
    ("[gone].[a]", "! `f`: the file has no data source `gone`"),
    ("RAWSQL_INT('%1 + x', [a])", "f <- D.A; ! `f`: RAWSQL may name any column"),
    ("IF [a]\nEND", "! `f`: the formula was not understood in its line 2: expected `then`, but found `END`"),
];

#[test]
fn follows_formulas() {
    let edges = |formula| {
        let mut edges = import("tableau", &[("B.twb", &with_formula(formula))]).edges(".D");
        edges.retain(|edge| edge.starts_with(['f', '!']));
        edges
    };
    check_all(FORMULAS.iter().map(|(formula, expected)| (*formula, edges(formula), *expected)));
    let found = import("tableau", &[("B.twb", &with_formula("[a] * [Parameters].[P]"))]).as_json();
    assert!(found.contains("[A] * [Limit]") && !found.contains("hunter2"), "{found}");
}

pub const RELATIONS: &[(&str, &str)] = &[
    ("<relation connection='c' name='t' table='[t]' type='table' />", "x <- d.own.t.x"),
    ("<relation connection='c' name='t' table='[e].[s].[t]' type='table' />", "x <- e.s.t.x"),
    (
        "<_.fcp.F.false...relation name='old' table='[s].[old]' type='table' />
         <_.fcp.F.true...relation type='join'><clause><expression op='='><expression op='[a].[k]' /><expression op='[b].[id]' /></expression></clause>
           <relation name='a' table='[s].[a]' type='table' /><relation name='b' table='[s].[b]' type='table' />
         </_.fcp.F.true...relation><cols><map key='[x]' value='[b].[y]' /></cols>",
        "* <- ~d.s.a.k, ~d.s.b.id; x <- d.s.b.y",
    ),
    (
        "<relation name='u' type='union'><relation name='a' table='[s].[a]' type='table' /><relation name='b' table='[s].[b]' type='table' /></relation>",
        "x <- d.s.a.x, d.s.b.x",
    ),
    (
        "<relation name='p' type='pivot'><groups><group name='x'><field name='[a]' /><field name='[b]' /></group></groups><relation name='t' table='[s].[t]' /></relation>",
        "x <- d.s.t.a, d.s.t.b",
    ),
    ("<relation name='Q' type='text'>select 1 as x</relation>", "x <- D/Q.x"),
    ("<relation name='p' type='stored-proc' stored-proc='[s].[p]' />", "! `x`: it is a result of the stored procedure `[s].[p]`"),
];

#[test]
fn follows_relations() {
    let read = |relation| import("tableau", &[("B.twb", &workbook(relation, "<column name='[x]' />", ""))]);
    check_all(RELATIONS.iter().map(|(relation, expected)| (*relation, read(relation).edges(".D"), *expected)));
    let sql = escaped("select x from t where a <<>> <[Parameters].[P]> and b >>= 1");
    assert_eq!(
        read(&format!("<relation name='Q' type='text'>{sql}</relation>")).sql(),
        ["d: select x from t where a <> NULL and b >= 1"]
    );
}

pub const FIELDS: &str = "<column name='[a]' /><column name='[b:c]' /><column name='[n%]' />
  <column name='[bin]'><calculation class='bin' formula='[a]' /></column>
  <group name='[top]'><groupfilter function='order' expression='SUM([a])'><groupfilter level='[b:c]' /></groupfilter></group>
  <group name='[Action (a)]' xmlns:u='u' u:auto-column='sheet_link'><groupfilter level='[a]' /></group>";

pub const SHEETS: &[(&str, &str)] = &[
    ("<rows>([ds].[pcto:sum:a:qk:2] / [ds].[none:b:c:nk])</rows><cols>[ds].[Latitude (generated)]</cols>", "a <- D.a; b:c <- D.b:c"),
    ("<panes><pane><encodings><color column='[ds].[io:top:nk]' /></encodings></pane></panes>", "top <- D.top"),
    ("<tooltip><run>[ds].[none:a:qk] [ds].[none:gone:qk]</run></tooltip>", "a <- D.a"),
    ("<view><filter column='[ds].[Action (a)]' /><sort column='[ds].[none:bin:ok]' /></view>", "* <- ~D.a, ~D.bin"),
    (
        r#"<view><filter column='[ds].[:Measure Names]'><groupfilter member='"[ds].[sum:n\%:qk]"' /></filter></view><rows>[ds].[Multiple Values]</rows>"#,
        "n% <- D.n%",
    ),
    (
        "<view><datasource-dependencies datasource='ds'><column name='[Calculation_9]' caption='typed'><calculation formula='[a] + 1' /></column>
         </datasource-dependencies></view><rows>[ds].[usr:Calculation_9:qk]</rows><style><format field='[ds].[bin]' /></style>",
        "typed <- D.a",
    ),
];

#[test]
fn a_sheet_has_what_its_shelves_and_filters_name() {
    let read = |sheet| import("tableau", &[("B.twb", &workbook(TABLE, FIELDS, sheet))]);
    check_all(SHEETS.iter().map(|(sheet, expected)| (*sheet, read(sheet).edges("B/W"), *expected)));
    assert_eq!(read("").edges(".D")[2..], ["bin <- D.a", "n% <- d.s.t.n%", "top <- D.b:c, ~D.a"]);
}

#[test]
fn a_workbook_meets_its_published_source_with_or_without_the_file() {
    let source = format!(
        "<datasource><connection>{CONNECTION}{TABLE}</connection><column name='[a]' caption='Amount' /></datasource>"
    );
    let workbook =
        "<workbook><datasources><datasource name='p' caption='Copy'><connection class='sqlproxy' dbname='AllSales' />
        <column name='[a]' caption='Amount' /></datasource></datasources></workbook>";
    let both = import("tableau", &[("B.twb", workbook), ("All Sales.tds", &source)]);
    assert_eq!(both.edges("published.AllSales"), ["Amount <- d.s.t.a"]);
    assert_eq!(both.edges(".Copy"), ["Amount <- AllSales.Amount"]);
    assert_eq!(import("tableau", &[("B.twb", workbook)]).edges(".Copy"), both.edges(".Copy"));
}

#[test]
fn a_filter_that_a_dashboard_shows_counts_for_its_sheet() {
    let zones = "<dashboards><dashboard name='X'><zone name='W' type-v2='filter' param='[ds].[none:bin:ok]' /></dashboard></dashboards>";
    let text = workbook(TABLE, FIELDS, "<rows>[ds].[a]</rows>").replace("</workbook>", &format!("{zones}</workbook>"));
    assert_eq!(import("tableau", &[("B.twb", &text)]).edges("B/W"), ["* <- ~D.bin", "a <- D.a"]);
}
