use super::*;

const FILES: &str = "
## orders.odcs.yaml
apiVersion: v3.1.0
kind: DataContract
id: 1
name: orders
version: 1.0.0
status: active
servers: [{server: main, type: postgres, database: w, schema: s}]
team: {name: checkout}
slaProperties: [{property: latency, value: 4, unit: h}]
schema:
  - name: orders
    properties:
      - {name: email, physicalType: text, classification: restricted}
      - {name: total, physicalType: bigint, classification: public}
## report.sql
create view w.s.report as select * from w.s.orders
";

#[test]
fn a_contract_gives_columns_and_its_classes_travel_downstream() {
    let server = holding(FILES);
    scan(&server, &[]).ok();
    let orders = server.asset("w.s.orders", "owners properties columns { nodes { dataType } }");
    assert_eq!(texts(&orders, "owners"), ["checkout"]);
    assert_eq!(texts(&orders, "properties.contract.freshness"), ["4 h"]);
    assert_eq!(texts(&orders, "columns.nodes.dataType"), ["text", "bigint"]);
    assert_eq!(server.asset("w.s.report", "classes"), json!({ "classes": ["restricted"] }));
}

#[test]
fn a_change_that_breaks_a_contract_fails_the_check_and_names_it() {
    let table = |columns: &str| format!("\n## orders.sql\ncreate table w.s.orders ({columns})");
    let server = holding(&FILES.replace("select *", "select note"));
    write(&server, &table("email text, total bigint, note text, spare text"));
    scan(&server, &[]).ok();
    server.folder.run(&["import", "odcs", "repo"]).ok();
    assert_eq!(server.columns("w.s.orders"), ["email", "total", "note", "spare"]);
    for (columns, status) in [
        ("email text, total bigint, note text", 0),
        ("email text, note text", 1),
        ("email text, total date, note text", 1),
    ] {
        write(&server, &table(columns));
        let output = server.folder.run(&["check", "repo/orders.sql"]);
        assert_eq!((output.status, output.stdout.contains("contract:orders")), (status, status == 1), "{output:#?}");
    }
}
