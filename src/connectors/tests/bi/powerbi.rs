use serde_json::{Value, json};

use crate::*;

const SHARED: [(&str, &str); 5] = [
    ("Server", r#""db1" meta [IsParameterQuery = true]"#),
    ("Blank", "null meta [IsParameterQuery = true]"),
    ("Get", r#"(name as text) as table => Sql.Database(Server, "d"){[Schema = "s", Item = name]}[Data]"#),
    ("A", r#"Get("a")"#),
    ("B", r#"Get("b")"#),
];

/// A model whose table `T` loads the column `x` by this query.
pub fn model_with(query: &str) -> String {
    let shared = SHARED.map(|(name, expression)| json!({ "name": name, "expression": expression }));
    let partition = json!({ "source": { "type": "m", "expression": query.lines().collect::<Vec<_>>() } });
    let table = json!({ "name": "T", "columns": [{ "name": "x", "sourceColumn": "x" }], "partitions": [partition] });
    json!({ "model": { "expressions": shared, "tables": [table] } }).to_string()
}

fn loaded(query: &str) -> Found {
    import("powerbi", &[("M.bim", &model_with(query))])
}

pub const SOURCES: &[(&str, &str)] = &[
    (r#"Sql.Databases("h"){[Name="d"]}[Data]{[Schema="s",Item="t"]}[Data]"#, "x <- d.s.t.x"),
    (
        r#"Snowflake.Databases("a.snowflakecomputing.com", "WH"){[Name="D",Kind="Database"]}[Data]{[Name="S",Kind="Schema"]}[Data]{[Name="V",Kind="View"]}[Data]"#,
        "x <- D.S.V.x",
    ),
    (
        r#"GoogleBigQuery.Database(){[Name="p"]}[Data]{[Name="s",Kind="Schema"]}[Data]{[Name="t",Kind="Table"]}[Data]"#,
        "x <- p.s.t.x",
    ),
    (r#"Databricks.Catalogs("h", "/p", [Catalog=null]){[Item="t",Schema="s",Catalog="c"]}[Data]"#, "x <- c.s.t.x"),
    (r#"PostgreSQL.Database("h:5432", "d"){[Schema="s",Item="t"]}[Data]"#, "x <- d.s.t.x"),
    (r#"AmazonRedshift.Database("h", "d"){[Name="s"]}[Data]{[Name="t"]}[Data]"#, "x <- d.s.t.x"),
    (r#"MySQL.Database("h", "d"){[Schema="d",Item="t"]}[Data]"#, "x <- mysql.d.t.x"),
    (
        r#"Oracle.Database("h:1521/ORCL", [HierarchicalNavigation=true]){[Schema="HR"]}[Data]{[Name="T"]}[Data]"#,
        "x <- ORCL.HR.T.x",
    ),
    (r#"Odbc.DataSource("dsn=wh"){[Name="s",Kind="Schema"]}[Data]{[Name="t",Kind="Table"]}[Data]"#, "x <- s.t.x"),
    (r#"Sql.Database(Blank, Blank){[Schema="s",Item="t"]}[Data]"#, "x <- s.t.x"),
    (r#"Get(if Server = "db1" then "live" else "test")"#, "x <- d.s.live.x"),
    (r#"Table.PromoteHeaders(Csv.Document(File.Contents("/in/" & "a.csv")))"#, "x <- file.localhost./in/a.csv.x"),
    (
        r#"Excel.Workbook(File.Contents("C:\a.xlsx"), true){[Item="S",Kind="Sheet"]}[Data]"#,
        "x <- file.localhost.C:/a.xlsx/S.x",
    ),
    (
        r#"let f = Table.AddColumn(Folder.Files("/in"), "t", each Csv.Document([Content])) in Table.ExpandTableColumn(f, "t", Table.ColumnNames(f[t]{0}))"#,
        "x <- file.localhost./in.x",
    ),
    (
        r#"Table.ExpandRecordColumn(Table.FromList(Json.Document(Web.Contents("https://h/api?key=1"))[rows], Splitter.SplitByNothing()), "Column1", {"x"})"#,
        "x <- https.h./api.rows.x",
    ),
    (
        r#"AzureDataExplorer.Contents("c", "d", "T | where a > 0 | summarize x = sum(b) by c")"#,
        "* <- ~kusto.d.T.a, ~kusto.d.T.c; x <- kusto.d.T.b",
    ),
    (r#"Kusto.Contents("c", "d", "T | parse kind=regex a with * ':' y:long ',' x | take 1")"#, "x <- kusto.d.T.a"),
    (
        r#"AzureResourceGraph.Query("resources | project x = sku.name")"#,
        "x <- azureresourcegraph.default.resources.sku",
    ),
    (
        r#"Parquet.Document(AzureStorage.Blobs("https://h"){[Name="box"]}[Data]{[Name="a"]}[Content])"#,
        "x <- https.h./box/a.x",
    ),
    (r#"let f = Folder.Files("/in") in Csv.Document(Table.Combine({f, f}){0}[Content])"#, "x <- file.localhost./in.x"),
    (r#""v1" meta [IsParameterQuery = true]"#, ""),
    (r#"Record.Field(#shared, "A")"#, "! `x`: `#shared` may lead to any query"),
    (r#"Oracle.Database("me/hunter2@h/ORCL"){[Schema="HR",Item="T"]}[Data]"#, "x <- ORCL.HR.T.x"),
    (r#"Kusto.Contents("c", "d", "T | summarize sum(a['b c']) | project x = ['sum_a_b c']")"#, "x <- kusto.d.T.a"),
    (r#"Table.FromRows({{1}}, type table [x = number])"#, ""),
    (r#"Sql.Database("h", "d")"#, "! `x`: its query does not say which table of its source it reads"),
];

pub const STEPS: &[(&str, &str)] = &[
    (r#"Table.RenameColumns(A, {{"x", "y"}, {"y", "x"}})"#, "(needs) <- d.s.a.x; x <- d.s.a.y"),
    (r#"Table.AddColumn(A, "x", each if [Is On] then [p] * [#"q%"] else 0)"#, "x <- d.s.a.p, d.s.a.q%, ~d.s.a.Is On"),
    (r#"Table.AddColumn(A, "x", each "constant")"#, ""),
    (r#"Table.AddIndexColumn(A, "x")"#, ""),
    (r#"Table.DuplicateColumn(A, "p", "x")"#, "x <- d.s.a.p"),
    (r#"Table.SelectRows(A, (row) => row[p] > 0 /* [q] */)"#, "* <- ~d.s.a.p; x <- d.s.a.x"),
    (
        r#"Table.TransformColumnTypes(A, {{"p", Int64.Type}, {"x", type nullable text}})"#,
        "(needs) <- d.s.a.p; x <- d.s.a.x",
    ),
    (r#"Table.RemoveColumns(A, {"x"})"#, "(needs) <- d.s.a.x; ! `x`: its query has no column `x`"),
    (r#"Table.CombineColumns(A, {"p", "q"}, Combiner.CombineTextByDelimiter(" "), "x")"#, "x <- d.s.a.p, d.s.a.q"),
    (r#"Table.SplitColumn(A, "p", Splitter.SplitTextByDelimiter(" "), {"x", "y"})"#, "x <- d.s.a.p"),
    (r#"Table.ReplaceValue(A, null, each [p], Replacer.ReplaceValue, {"x"})"#, "x <- d.s.a.p, d.s.a.x"),
    (
        r#"Table.ExpandTableColumn(Table.NestedJoin(A, {"k"}, B, {"id"}, "b", JoinKind.LeftOuter), "b", {"p"}, {"x"})"#,
        "* <- ~d.s.a.k, ~d.s.b.id; x <- d.s.b.p",
    ),
    (r#"Table.Join(A, "k", B, "id")"#, "* <- ~d.s.a.k, ~d.s.b.id; x <- d.s.a|d.s.b.x"),
    (r#"Table.ExpandRecordColumn(A, "b", {"p"}, {"x"})"#, "x <- d.s.b.p"),
    (r#"Table.Combine({A, B})"#, "x <- d.s.a.x, d.s.b.x"),
    (r#"Table.AddColumn(A, "x", each [p]) & B"#, "x <- ?d.s.b.x, d.s.a.p"),
    (r#"Table.Group(A, {"k"}, {{"x", each List.Sum([p]), type number}})"#, "* <- ~d.s.a.k; x <- d.s.a.p"),
    (r#"Table.Unpivot(A, {"p", "q"}, "name", "x")"#, "x <- d.s.a.p, d.s.a.q"),
    (r#"Table.Pivot(A, {"x"}, "k", "p")"#, "x <- d.s.a.p, ~d.s.a.k"),
    (r#"let unused = Table.SelectRows(A, each [p]), #"Étape 1" = B in #"Étape 1""#, "x <- d.s.b.x"),
    (r#"Table.RemoveColumns(A, {"p"}, MissingField.Ignore)"#, "x <- d.s.a.x"),
    (r#"Table.SelectColumns(#table({"p"}, {}), {"x"}, MissingField.UseNull)"#, ""),
    (r#"if Table.IsEmpty(A) then #table({"x"}, {}) else A"#, "x <- d.s.a.x"),
    (r#"Table.Combine(List.RemoveNulls(List.Combine({{A}, {null, B}})))"#, "x <- d.s.a.x, d.s.b.x"),
    (
        r#"let l = {"y", "x"} in Table.RenameColumns(A, List.Transform(l, each {"c" & Text.From(List.PositionOf(l, _) + 1), _}))"#,
        "(needs) <- d.s.a.c1; x <- d.s.a.c2",
    ),
    (r#"if Server = "live" then A else #table({"x"}, {})"#, "x <- d.s.a.x"),
    (
        r#"let t = Table.DuplicateColumn(A, "p", "X") in Table.RenameColumns(t, List.Transform(Table.ColumnNames(t), each {_, Text.Lower(_)}))"#,
        "x <- d.s.a.p",
    ),
    (
        r#"Table.RenameColumns(A, List.Transform(Table.ColumnNames(A), each {_, Text.Replace(_, "_", "")}))"#,
        "! `x`: Table.RenameColumns in the query `T` is not understood",
    ),
    (r#"Table.Transpose(A)"#, "! `x`: Table.Transpose in the query `T` is not understood"),
    (r#"Table.AddColumn(Table.Transpose(A), "x", each 1)"#, ""),
    (
        "let\n a = ,\nin a",
        "! `x`: the query `T` at M.bim:1 was not understood in its line 2: expected a value or a name, but found `,`",
    ),
];

#[test]
fn follows_each_source_and_step() {
    check_all(SOURCES.iter().chain(STEPS).map(|(query, expected)| (*query, loaded(query).edges(".T"), *expected)));
}

#[test]
fn native_sql_is_an_asset_of_its_own_and_no_password_is_kept() {
    let cases = [
        (
            r#"Sql.Database("h", "d", [Query = "select a as x#(lf)from ""T"" where b = '" & Server & "'"])"#,
            "d: select a as x from \"T\" where b = 'db1'",
        ),
        (
            r#"Value.NativeQuery(Snowflake.Databases("h", "w"){[Name = "D"]}[Data], "select x from s.t", null, [EnableFolding = true])"#,
            "D: select x from s.t",
        ),
        (
            r#"Odbc.Query("Driver={PostgreSQL Unicode};Server=h;Database=d;Uid=u;Pwd=hunter2", "select x from t")"#,
            "d: select x from t",
        ),
    ];
    for (query, sql) in cases {
        let found = loaded(query);
        assert_eq!(found.sql(), [sql]);
        assert_eq!(found.edges(".T"), ["x <- T (SQL).x"]);
        assert!(!found.as_json().contains("hunter2"));
    }
    assert_eq!(loaded(r#"Sql.Database("h", "d", [Query = "select * from s.t"])"#).edges("(SQL)"), ["x <- d.s.t.x"]);
}

#[test]
fn a_setting_says_what_a_label_stands_for() {
    let model = model_with(r#"Odbc.DataSource("dsn=wh"){[Name="t",Kind="Table"]}[Data]"#);
    let settings = json!({ "connections": { "WH": "postgres:shop" }, "catalog": "other" });
    assert_eq!(import_with("powerbi", &[("M.bim", &model)], &settings).edges(".T"), ["x <- shop.public.t.x"]);
}

pub const TMDL: &str = "
/// The facts.
table Sales
\tmeasure Total = SUM(Sales[Amount])
\tcolumn Amount
\tcolumn Day
\tcolumn 'Shop''s Id'
\t\tsourceColumn: shop id
\tpartition p = entity
\t\tsource
\t\t\tentityName: sales
\t\t\tschemaName: s
\t\t\texpressionSource: 'The Lake'
table 'All Shops'
\tcolumn Id
\tcolumn Name
\thierarchy Places
\t\tlevel Shop
\t\t\tcolumn: Name
table Other
\tcolumn Name
relationship r
\tfromColumn: Sales.'Shop''s Id'
\ttoColumn: 'All Shops'.Id
expression 'The Lake' = ```
\t\tSql.Database(\"h\", \"d\")
\t\t```
function Twice = (a : NUMERIC) => a * 2 * MAX(Other[Name])
";

pub const MEASURES: &[(&str, &str)] = &[
    ("[total] + sum('SALES'[amount]) // [Day]", "m <- Sales.Amount, Sales.Total"),
    ("\"[Day]\" & /* [Day] */ COUNTROWS(Sales)", ""),
    (
        "CALCULATE([Total], 'All Shops'[Name] = \"a\", DATESYTD(Sales[Day]))",
        "m <- Sales.Total, ~All Shops.Name, ~Sales.Day",
    ),
    ("SUMX(FILTER(Sales, [Day] > 0), [Amount])", "m <- Sales.Amount, ~Sales.Day"),
    ("VAR Sales = MAX(Other[Name])\nRETURN IF(ISBLANK([Total]), Sales)", "m <- Other.Name, ~Sales.Total"),
    ("SWITCH(TRUE(), MIN(Sales[Day]) > 1, [Total], 0)", "m <- Sales.Total, ~Sales.Day"),
    ("MAXX(ADDCOLUMNS(VALUES(Sales[Day]), \"@t\", [Total]), [@t])", "m <- Sales.Total, ~Sales.Day"),
    ("SUMX(Sales, RELATED('All Shops'[Name]))", "m <- All Shops.Name, ~All Shops.Id, ~Sales.Shop's Id"),
    ("LOOKUPVALUE('All Shops'[Name], 'All Shops'[Id], 1)", "m <- All Shops.Name, ~All Shops.Id"),
    ("MAX(Sales[Day].[Year])", "m <- Sales.Day"),
    ("Twice([Total])", "m <- Other.Name, Sales.Total"),
    ("[m] + 1", "m <- Measures.m; ! `m`: the reference is circular"),
    ("SUM(Gone[x])", "! `m`: the model has no table `Gone`"),
    ("1 +\n* 2", "! `m`: the DAX was not understood in its line 2: expected a value, but found `*`"),
];

fn with_table(table: &str) -> Found {
    import(
        "powerbi",
        &[("M.SemanticModel/definition/model.tmdl", TMDL), ("M.SemanticModel/definition/tables/t.tmdl", table)],
    )
}

#[test]
fn follows_dax() {
    let measure = |dax: &str| {
        format!("table Measures\n\tmeasure m =\n\t\t\t{}\n\t\tformatString: 0\n", dax.replace('\n', "\n\t\t\t"))
    };
    check_all(MEASURES.iter().map(|(dax, expected)| (*dax, with_table(&measure(dax)).edges(".Measures"), *expected)));
    let tables = [
        ("SELECTCOLUMNS(FILTER(Sales, [Day] > 0), \"c\", [Amount])", "[c]", "* <- ~Sales.Day; c <- Sales.Amount"),
        ("SUMMARIZE(Sales, 'All Shops'[Name], \"t\", [Total])", "All Shops[Name]", "c <- All Shops.Name"),
        ("UNION(VALUES(Other[Name]), VALUES(Sales[Day]))", "Other[Name]", "c <- Other.Name, Sales.Day"),
        ("CALENDAR(MIN(Sales[Day]), TODAY())", "[Date]", "c <- Sales.Day"),
        ("{ (\"Total\", NAMEOF(Sales[Total]), 0) }", "[Value2]", "c <- Sales.Total"),
    ];
    let table = |dax, source| {
        format!("table C\n\tcolumn c\n\t\tsourceColumn: {source}\n\tpartition C = calculated\n\t\tsource = {dax}\n")
    };
    check_all(tables.map(|(dax, source, expected)| (dax, with_table(&table(dax, source)).edges(".C"), expected)));
    assert_eq!(with_table("").edges(".Sales")[2], "Shop's Id <- d.s.sales.shop id");
}

fn field(kind: &str, table: &str, name: &str) -> Value {
    json!({ kind: { "Expression": { "SourceRef": { "Source": table } }, "Property": name } })
}

/// In the older form, with JSON in strings and tables under aliases.
pub fn report() -> String {
    let from = json!([{ "Name": "s", "Entity": "Sales" }, { "Name": "a", "Entity": "All Shops" }, { "Name": "o", "Entity": "Other" }]);
    let visual = |id: &str, kind: &str, select: Value| {
        let title = json!({ "title": [{ "properties": { "text": { "expr": { "Literal": { "Value": format!("'{id}'") } } } } }] });
        let body =
            json!({ "visualType": kind, "prototypeQuery": { "From": from, "Select": select }, "vcObjects": title });
        json!({ "config": json!({ "name": id, "singleVisual": body }).to_string() })
    };
    let hierarchy = json!({ "Hierarchy": { "Expression": { "SourceRef": { "Source": "a" } }, "Hierarchy": "Places" } });
    let filter = json!([{ "filter": { "From": from, "Where": [{ "Condition": field("Column", "s", "Day") }] } }]);
    let visuals = [
        visual(
            "sum",
            "card",
            json!([{ "Aggregation": { "Expression": field("Column", "s", "Amount"), "Function": 0 } }]),
        ),
        visual("own", "card", json!([field("Measure", "s", "Double")])),
        visual("shops", "slicer", json!([{ "HierarchyLevel": { "Expression": hierarchy, "Level": "Shop" } }])),
        visual("unrelated", "slicer", json!([field("Column", "o", "Name")])),
        visual("picture", "image", json!([])),
    ];
    let extension =
        json!({ "entities": [{ "name": "Sales", "measures": [{ "name": "Double", "expression": "[Total] * 2" }] }] });
    let page = json!({ "displayName": "P", "filters": filter.to_string(), "visualContainers": visuals });
    json!({ "config": json!({ "modelExtensions": [extension] }).to_string(), "sections": [page] }).to_string()
}

#[test]
fn visuals_have_their_fields_filters_slicers_and_keys() {
    let found = import("powerbi", &[("M.SemanticModel/model.tmdl", TMDL), ("M.Report/report.json", &report())]);
    let rows = "* <- ~All Shops.Id, ~All Shops.Name, ~Sales.Day, ~Sales.Shop's Id";
    assert_eq!(found.edges("P/sum"), [rows, "Amount <- Sales.Amount"]);
    assert_eq!(found.edges("P/own"), [rows, "Double <- Sales.Total"]);
    assert_eq!(found.edges("P/shops"), ["* <- ~Sales.Day", "Shop <- ~All Shops.Name"]);
    assert_eq!(found.edges("M/P"), ["* <- ~M/P/own.Double, ~M/P/shops.Shop, ~M/P/sum.Amount, ~M/P/unrelated.Name"]);
}
