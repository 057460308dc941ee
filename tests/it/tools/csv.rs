use std::io::Write;

use serde_json::json;

use super::*;

const CLEAN: &str = "source,target,note\ndb.s.a,db.s.b,\"one, two\"\ndb.s.b,db.s.ü,\n";

fn workbook(sheets: &[&[&[&str]]]) -> Vec<u8> {
    const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |id: usize, kind: &str, target: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{OFFICE}/{kind}" Target="{target}"/>"#)
    };
    let mut names = String::new();
    let mut relations = String::new();
    let mut files = Vec::<(String, String)>::new();
    for (id, rows) in (1..).zip(sheets) {
        let cell = |text: &&str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
        let rows: String =
            rows.iter().map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>())).collect();
        files
            .push((format!("xl/worksheets/{id}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")));
        names += &format!(r#"<sheet name="Sheet{id}" sheetId="{id}" r:id="r{id}"/>"#);
        relations += &relation(id, "worksheet", &format!("worksheets/{id}.xml"));
    }
    files.extend([
        (
            "_rels/.rels".into(),
            format!("<Relationships>{}</Relationships>", relation(0, "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/workbook.xml".into(), format!(r#"<workbook xmlns:r="{OFFICE}"><sheets>{names}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{relations}</Relationships>")),
    ]);
    zipped(&files)
}

#[test]
fn a_table_gives_the_same_graph_however_it_was_saved() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let texts = [
        CLEAN,
        CLEAN.trim_end(),
        &CLEAN.replace('\n', "\r\n"),
        &CLEAN.replace('\n', "\r"),
        &format!("\u{feff}Our lineage, by hand\n\n,,\n{CLEAN}\n,,\n"),
        "sep=;\nNOTE;Target Table;Source Table\none, two;db.s.b;db.s.a\n;db.s.ü;db.s.b\n",
        "source\ttarget\tnote\ndb.s.a\tdb.s.b\tone, two\ndb.s.b\tdb.s.ü\n",
        "source, target, note\ndb.s.a, db.s.b, \"one, two\"\ndb.s.b, db.s.ü, NULL\n",
        "| from | to | note |\n|---|---|---|\n| db.s.a | db.s.b | one, two |\n| db.s.b | db.s.ü | |\n",
        "{\"source\":\"db.s.a\",\"target\":\"db.s.b\",\"note\":\"one, two\"}\n\n{\"target\":\"db.s.ü\",\"source\":\"db.s.b\"}\n",
        &format!(
            "{:#}",
            json!([{ "source": "db.s.a", "target": "db.s.b", "note": "one, two" }, { "source": "db.s.b", "target": "db.s.ü", "note": null }])
        ),
    ];
    let others = [
        gzip.finish().unwrap(),
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        CLEAN.chars().map(|c| c as u8).collect(),
        workbook(&[
            &[&["Read me"]],
            &[&["Lineage"], &[], &["Source", "Target", "Note"], &["db.s.a", "db.s.b", "one, two"]],
            &[&["Target", "Source"], &["db.s.ü", "db.s.b"]],
        ]),
    ];
    for content in texts.iter().map(|text| text.as_bytes().to_vec()).chain(others) {
        let server = Server::start();
        let shown = String::from_utf8_lossy(&content).into_owned();
        assert_contains(&import(&server, "csv", "edges", content, &[]).ok(), "Read 2 rows: 2 loaded");
        assert_eq!(server.edges(), ["db.s.a > db.s.b", "db.s.b > db.s.ü"], "{shown}");
        let task = server.query(r#"{ task(namespace: "csv:edges", name: "to db.s.b") { description } }"#);
        assert_eq!(task["task"]["description"], "one, two", "{shown}");
    }
}

#[test]
fn a_bad_row_is_named_by_its_line_and_prevents_pruning() {
    let server = Server::start();
    import(&server, "csv", "f", "source,target\ndb.s.old,db.s.kept\n", &[]).ok();
    let start = "Title\r\n\r\nsource,target,note\r\ndb.s.a,db.s.b,\"two\r\nlines\"\r\n\r\n";
    let json = "{\"source\":\"db.s.a\",\"target\":\"db.s.b\"}";
    let cases = [
        (format!("{start}db.s.a,,\r\n"), "f:7: the target is empty"),
        (format!("{start}db.s.a,orders,\r\n"), "f:7: `orders` has no catalog; give one with --catalog"),
        (format!("{start}db.s.a,db.s.c,one,two\r\n"), "f:7: more cells than the header"),
        (format!("{start}db.s.a,db.s.c,\"cut\r\noff"), "f:7: a quote is never closed"),
        (format!("{start}db.s.a,db.s.c"), "f:7: the file ends in the middle of a row"),
        (format!("{start}db.s.a.x,db.s.c,\r\n"), "f:7: the target has no column"),
        (format!("{json}\n{{\"source\":\"db\n{json}\n"), "f:2: "),
        (format!("[{json},\n"), "f:2: the JSON list is cut off"),
    ];
    for (content, message) in cases {
        assert_fails(&import(&server, "csv", "f", content, &["--prune"]), 3, message);
        assert_eq!(server.edges(), ["db.s.a > db.s.b", "db.s.old > db.s.kept"]);
    }
    assert_fails(&import(&server, "csv", "f", "source,target\n", &["--prune"]), 2, "no row was loaded");
    assert_fails(&import(&server, "csv", "f", "a,b\n1,2\n", &["--prune"]), 2, "its header, `a, b`, lacks");
    import(&server, "csv", "f", start, &["--prune"]).ok();
    assert_eq!(server.edges(), ["db.s.a > db.s.b"]);
}

#[test]
fn names_are_completed_and_columns_joined() {
    let server = Server::start();
    let sheet = "source_schema,source,source_column,target,target_column,task\n\
        raw,orders,amount,mart.revenue,total,nightly\n,orders,day,revenue,day,Nightly\n,s3://lake/in.csv,,raw.orders,,\n";
    import(&server, "csv", "f.csv", sheet, &["--catalog", "db", "--schema", "mart"]).ok();
    let edges =
        ["db.mart.orders > db.mart.revenue", "db.raw.orders > db.mart.revenue", r#"s3.lake."in.csv" > db.raw.orders"#];
    assert_eq!(server.edges(), edges);
    assert_eq!(
        texts(&server.query("{ tasks { nodes { name } } }"), "tasks.nodes.name"),
        ["nightly", "to db.raw.orders"]
    );
    assert_eq!(
        server.column_edges(),
        ["db.mart.orders.day > db.mart.revenue.day", "db.raw.orders.amount > db.mart.revenue.total"]
    );
}

#[test]
fn rows_describe_assets_and_columns() {
    let server = Server::start();
    let sheet = "Asset,Column,Owners,Tags,Tier,Description\n\
        db.s.a,,\"sales, finance\",gold,Core,All orders\nDB.S.A,email,,pii; contact,,Where to write\ndb.s.b,,,,gold,\n";
    assert_fails(&import(&server, "csv", "f.csv", sheet, &[]), 3, "f.csv:4: `gold` is not a tier");
    let column = json!({ "name": "email", "tags": ["contact", "pii"], "description": "Where to write" });
    assert_eq!(
        server.asset("db.s.a", "owners tags tier description columns { nodes { name tags description } }"),
        json!({ "owners": ["finance", "sales"], "tags": ["gold"], "tier": "CORE", "description": "All orders", "columns": { "nodes": [column] } })
    );
}

#[test]
fn an_export_loads_again() {
    let first = Server::start();
    first.define("=one", r#"create table b as select -x as y, case when z > 0 then 1 end as w from "a, é""#);
    first.define("two", "create table c as select y + w as v from b");
    first.define("three", "insert into c select y as v from b");
    for name in ["db.public.c", "db.public.c.v"] {
        let export = |server: &Server| server.folder.run(&["upstream", name, "--format", "csv"]).ok();
        let second = Server::start();
        let exported = export(&first);
        assert!(exported.lines().count() > 2, "{exported}");
        import(&second, "csv", "export.csv", &exported, &[]).ok();
        assert_eq!(export(&second), exported);
    }
}
