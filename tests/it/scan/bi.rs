//! `fixtures/bi` holds a dbt project, and a Power BI project, a Tableau workbook and a LookML project on its mart.

use walkdir::WalkDir;

use super::*;

const AMOUNT: &str = "shop.mart.orders.amount";
const VISUAL: &str = "powerbi.visual.\"Sales/Money/Average by country\"";
const CHARTS: [&str; 3] = ["looker.tile.sales/overview/Revenue", VISUAL, "tableau.sheet.Sales/Taxes"];
const BOARDS: [&str; 4] = [
    "looker.dashboard.sales/overview",
    "powerbi.page.Sales/Money",
    "powerbi.report.Sales",
    "tableau.dashboard.Sales/Finance",
];

fn copy_into(folder: &Folder, to: &str) {
    let root = repository("fixtures/bi");
    for entry in WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.path().is_file()) {
        let name = entry.path().strip_prefix(&root).unwrap().display();
        folder.write(&format!("{to}/{name}"), std::fs::read(entry.path()).unwrap());
    }
}

fn edit(folder: &Folder, file: &str, old: &str, new: &str) {
    let text = std::fs::read_to_string(folder.path().join(file)).unwrap();
    assert_contains(&text, old);
    folder.write(file, text.replace(old, new));
}

fn scanned(config: &str) -> Server {
    let server = Server::configured(config);
    copy_into(&server.folder, "repo");
    scan(&server, &[]).ok();
    server
}

/// Of one kind, sorted.
fn affected(server: &Server, column: &str, kind: &str) -> Vec<String> {
    let impact = format!("impact {{ affected(kinds: [{kind}]) {{ nodes {{ asset {{ name }} }} }} }}");
    let data = server.query(&format!("{{ column(name: {}) {{ {impact} }} }}", json!(column)));
    let mut names = texts(&data, "column.impact.affected.nodes.asset.name");
    names.sort();
    names
}

#[test]
fn the_tools_meet_the_mart_in_any_order() {
    let first = scanned("");
    assert_eq!(affected(&first, AMOUNT, "CHART"), CHARTS);
    assert_eq!(affected(&first, AMOUNT, "DASHBOARD"), BOARDS);
    let revision = first.revision();
    scan(&first, &["--prune"]).ok();
    assert_eq!(first.changes_after(&revision), [""; 0]);

    let second = Server::start();
    copy_into(&second.folder, "repo");
    for (format, folder) in [("lookml", "looker"), ("tableau", "tableau"), ("powerbi", "powerbi"), ("dbt", "dbt")] {
        second.folder.run(&["import", format, &format!("repo/{folder}")]).ok();
    }
    eventually(|| (second.column_edges() == first.column_edges()).then_some(()));
    assert_eq!(second.edges(), first.edges());
}

#[test]
fn a_label_that_fits_two_tables_needs_a_setting() {
    let server = Server::start();
    copy_into(&server.folder, "repo");
    write(&server, "\n## other.sql\ncreate table other.mart.orders (status text, amount int)");
    assert_contains(&scan(&server, &[]).stderr, "--connection");
    assert_eq!(affected(&server, AMOUNT, "CHART"), CHARTS[1..]);
    scan(&server, &["--connection", "warehouse=shop"]).ok();
    assert_eq!(affected(&server, AMOUNT, "CHART"), CHARTS);
}

#[test]
fn classes_health_and_use_pass_through_the_formulas() {
    let server = scanned("[[class]]\nname = \"money\"");
    server.folder.run(&["classify", AMOUNT, "money", "--reason", "it is"]).ok();
    for name in CHARTS.iter().chain(&BOARDS) {
        assert_eq!(server.asset(name, "classes"), json!({ "classes": ["money"] }), "{name}");
    }
    assert_eq!(server.asset("tableau.sheet.Sales/Statuses", "classes"), json!({ "classes": [] }));

    let unused = texts(&server.query("{ unusedColumns { nodes { fullName } } }"), "unusedColumns.nodes.fullName");
    assert_eq!(unused, ["looker.sales.sales/orders.orders.amount", "powerbi.Sales.Orders.\"Largest Order\""]);

    let check = json!({ "name": "unique", "passed": false });
    server.import(json!({ "assets": [{ "name": "shop.mart.orders", "qualityChecks": [check] }] }));
    for name in BOARDS {
        let causes = server.asset(name, "rootCauses { asset { name } }");
        assert_eq!(texts(&causes, "rootCauses.asset.name"), ["shop.mart.orders"], "{name}");
    }
}

#[test]
fn a_column_that_a_workbook_only_lists_can_go() {
    let server = Server::start();
    copy_into(&server.folder, "repo");
    edit(&server.folder, "repo/tableau/Sales.twb", "[none:status:nk]", "[sum:amount:qk]");
    scan(&server, &["--exclude", "powerbi/", "--exclude", "looker/"]).ok();
    for (column, status) in [("status", 0), ("amount", 1)] {
        server.folder.write("drop.sql", format!("alter table shop.mart.orders drop column {column}"));
        let output = server.folder.run(&["check", "drop.sql"]);
        assert_eq!(output.status, status, "{output:#?}");
    }
}

#[test]
fn a_report_finds_its_model_by_the_id_in_fabric() {
    let server = Server::start();
    copy_into(&server.folder, "repo");
    write(
        &server,
        r#"
## powerbi/Sales.SemanticModel/.platform
{"config": {"logicalId": "1f"}}
## powerbi/Sales.Report/definition.pbir
{"datasetReference": {"byConnection": {"connectionString": "initial catalog=Old;semanticmodelid=1f"}}}"#,
    );
    scan(&server, &[]).ok();
    assert_eq!(affected(&server, AMOUNT, "CHART"), CHARTS);
}

#[test]
fn a_derived_table_has_the_columns_of_all_its_branches_and_may_read_a_system_table() {
    let server = holding(
        "
## m.model.lkml
view: v {
  derived_table: { sql:
    {% if x %} select a from w.s.t {% elsif y %} select b from w.information_schema.jobs {% else %} select 1 as c {% endif %} ;; }
  dimension: a {} dimension: b {}
}",
    );
    assert_eq!(scan(&server, &[]).stderr, "");
    assert_eq!(server.columns("looker.m/derived.v"), ["a", "b", "c"]);
    for (column, source) in [("a", "w.s.t.a"), ("b", "system.\"w.information_schema\".jobs.b")] {
        assert_contains(&server.folder.run(&["upstream", &format!("looker.m.v.{column}")]).ok(), source);
    }
}

#[test]
fn no_password_is_stored() {
    let server = holding(
        r#"
## M.SemanticModel/model.tmdl
table T
    column x
    column y
    partition T = m
        source =
                let a = Odbc.Query("Driver={PostgreSQL};Server=h;Database=d;Pwd=hunter2", "select k from s.t"),
                    b = Table.AddColumn(a, "x", each [k] & Odbc.Query("dsn=d;Pwd=hunter2", "select 1 as n"){0}[n]),
                    c = Table.AddColumn(b, "y", each [k] & Text.From(Web.Contents("https://me:hunter2@h/a",
                        [Headers = [Authorization = "Bearer hunter2"], Query = [password = "hunter2"]])))
                in c
## D.tds
<datasource><connection class='postgres' server='me:hunter2@h' dbname='d' password='hunter2'>
<relation name='t' table='[s].[t]' /></connection><column name='[k]' /></datasource>"#,
    );
    let output = scan(&server, &[]);
    assert!(server.column_edges().iter().any(|edge| edge.ends_with("powerbi.M.T.y")));
    let entries = stored_entries(&server).into_iter().flat_map(|(key, value)| [key, value].concat());
    let kept = format!("{} {output:?}", String::from_utf8_lossy(&entries.collect::<Vec<_>>()));
    assert_contains(&kept, "Odbc.Query");
    assert_eq!(kept.find("hunter2").map(|at| &kept[kept.floor_char_boundary(at - 40)..at]), None);
}

#[test]
fn a_pbix_file_gets_advice() {
    let server = holding("\n## Old.pbix\nPK");
    for command in [&["scan", "repo"][..], &["import", "powerbi", "repo"], &["import", "powerbi", "repo/Old.pbix"]] {
        assert_contains(&server.folder.run(command).stderr, "save it as a project");
    }
}

#[test]
fn a_column_that_a_table_may_give_is_a_gap_until_the_table_is_known() {
    let server = holding("\n## m.model.lkml\nview: v { sql_table_name: w.s.t ;; dimension: x { sql: \"a\" ;; } }");
    assert_contains(&scan(&server, &[]).stderr, "`x` reads `a` if `w.s.t` has such a column");
    write(&server, "\n## t.sql\ncreate table w.s.t (a int)");
    scan(&server, &[]).ok();
    eventually(|| (server.column_edges() == ["w.s.t.a > looker.m.v.x"]).then_some(()));
}

fn commit(folder: &Folder) {
    for arguments in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Start"]] {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(arguments).current_dir(folder.path());
        assert!(git.output().unwrap().status.success());
    }
}

/// A file, and a text with what replaces it.
type Edit = (&'static str, &'static str, &'static str);

const SQL: &str = "dbt/models/orders.sql";
const ORDERS: &str = "powerbi/Sales.SemanticModel/definition/tables/Orders.tmdl";
const CUSTOMERS: &str = "powerbi/Sales.SemanticModel/definition/tables/Customers.tmdl";
const PAGE: &str = "powerbi/Sales.Report/definition/pages/money/page.json";
const VIEW: &str = "looker/views/orders.view.lkml";
const MODEL: &str = "looker/sales.model.lkml";
const READER: Edit =
    ("dbt/models/customers.sql", "select", "select (select max(amount) from {{ ref('orders') }}) as top,");
const RENAME_ID: Edit = (SQL, "as order_id", "as id");
const ADD_ID: Edit = (VIEW, "dimension: status {}", "dimension: order_id {} dimension: status {}");
const DROP_ID: Edit = (VIEW, "dimension: order_id {}", "");
const LAST_STEP: &str = "in\n\t\t\t\t    Data";
const DRILL: &str = r#""filterConfig": {"filters": [{"howCreated": "Drillthrough", "field": {"Measure":
    {"Expression": {"SourceRef": {"Entity": "Orders"}}, "Property": "Largest Order"}}}]}, "name""#;

/// What the base has beside the fixture, the change, the verdict, and parts of the report.
#[rustfmt::skip]
const CHANGES: &[(&[Edit], Edit, &str, &[&str])] = &[
    (&[READER], (SQL, "as amount", "as \"Amount\""), "UNKNOWN", &["spelled `Amount`", "Orders.tmdl", "Sales.twb", "orders.view.lkml", "customers.sql"]),
    (&[READER], (SQL, "as amount", "AS AMOUNT"), "SAFE", &[]),
    (&[(PAGE, "\"name\"", DRILL)], (ORDERS, "'Largest Order'", "Largest"), "BREAKING", &["Sales/Money"]),
    (&[], (ORDERS, LAST_STEP, "in Table.RemoveColumns(Data, {\"amount\"})"), "BREAKING", &["no column `amount`"]),
    (&[], (ORDERS, LAST_STEP, "in Table.RenameColumns(Data, {{\"amount\", \"a\"}})"), "BREAKING", &["no column `amount`"]),
    (&[], (CUSTOMERS, "table Customers", "table Clients"), "BREAKING", &["`powerbi.Sales.Customers`, which would not"]),
    (&[], (ORDERS, "table Orders", "table Sold"), "BREAKING", &["`powerbi.Sales.Orders`, which would not"]),
    (&[], (ORDERS, "Item = \"orders\"", "Item = \"ordrs\""), "UNKNOWN", &["`shop.mart.ordrs` is not in the graph"]),
    (&[], (VIEW, "mart.orders", "shop.mart.ordrs"), "UNKNOWN", &["`shop.mart.ordrs` is not in the graph"]),
    (&[], (MODEL, "explore: orders {}", "explore: sales { from: orders }"), "BREAKING", &["overview/Revenue"]),
    (&[(VIEW, "sql_table_name: mart.orders ;;",
        "derived_table: { sql: select status, amount from mart.orders ;; sql_trigger_value: select max(order_id) from mart.orders ;; }")],
        RENAME_ID, "BREAKING", &["orders (trigger)"]),
    (&[(MODEL, "explore:", "datagroup: d { sql_trigger: select max(order_id) from mart.orders ;; } explore:")],
        RENAME_ID, "BREAKING", &["sales/d (trigger)"]),
    (&[("tableau/Sales.twb", "server='db'", "server='db' one-time-sql='create temp table x as select order_id from mart.orders'")],
        RENAME_ID, "BREAKING", &["Initial SQL", "Sales/Taxes"]),
    (&[ADD_ID, (VIEW, "type: sum", "type: sum html: {{ order_id._value }} ;;")], DROP_ID, "BREAKING", &["overview/Revenue"]),
    (&[ADD_ID, (VIEW, "type: sum", "type: sum drill_fields: [order_id]")], DROP_ID, "UNKNOWN", &["no field `orders.order_id`"]),
    (&[ADD_ID, (VIEW, "type: sum", "type: sum required_fields: [order_id]")], DROP_ID, "BREAKING", &["overview/Revenue"]),
    (&[ADD_ID], DROP_ID, "SAFE", &[]),
];

#[test]
fn a_change_to_either_side_gets_its_verdict() {
    let mut wrong = Vec::new();
    for (base, change, verdict, parts) in CHANGES {
        let folder = Folder::embedded();
        copy_into(&folder, ".");
        for (file, old, new) in *base {
            edit(&folder, file, old, new);
        }
        commit(&folder);
        edit(&folder, change.0, change.1, change.2);
        let output = folder.run(&["check", "--base", "main"]);
        if !output.stdout.starts_with(verdict) || !parts.iter().all(|part| output.stdout.contains(part)) {
            wrong.push(format!("{change:?} should be {verdict} with {parts:?}:\n{}{}", output.stdout, output.stderr));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn renaming_a_marts_column_breaks_the_measures_visuals_and_pages_that_use_it() {
    let folder = Folder::embedded();
    copy_into(&folder, ".");
    commit(&folder);
    assert_eq!(folder.run(&["check", "--base", "main"]).status, 0);
    edit(&folder, "dbt/models/orders.sql", "total as amount", "total as gross");
    let output = folder.run(&["check", "--base", "main"]);
    assert!(output.status == 1 && output.stdout.starts_with("BREAKING"), "{output:#?}");
    let measures = ["`Revenue`", "`Average Order`", "`Largest Order`", "`Tax`", "`revenue`"];
    for name in measures.iter().chain(&CHARTS).chain(&BOARDS) {
        assert_contains(&output.stdout, name);
    }
    for unharmed in ["Order Count", "Orders by status", "People", "Statuses"] {
        assert!(!output.stdout.contains(unharmed), "{}", output.stdout);
    }
    let elsewhere = folder.run(&["check", "--base", "main", "--catalog", "dev", "--exclude", "looker/"]);
    assert_eq!(elsewhere.status, 3, "{elsewhere:#?}");
    assert_contains(&elsewhere.stdout, "may be `dev.mart.orders` in another database");
}

#[test]
fn sql_that_liquid_computes_is_a_gap_unless_it_is_a_string() {
    for (piece, status) in [("{{ names | join: ',' }}", 3), ("'{{ names | join: ',' }}'", 0)] {
        let view = format!("view: v {{ derived_table: {{ sql: select a, {piece} as b from w.s.t ;; }} }}");
        let server = holding(&format!("\n## m.model.lkml\n{view}"));
        let output = scan(&server, &[]);
        assert_eq!((output.status, output.stderr.contains("its Liquid")), (status, status == 3), "{output:#?}");
        assert_eq!(server.column_edges(), ["w.s.t.a > looker.m/derived.v.a"]);
    }
}
