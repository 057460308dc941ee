//! A password or a token in a URL reaches neither the store nor any output.

use serde_json::json;

use super::service::serve;
use super::*;

fn assert_kept_secret(server: &Server, output: &Output) {
    assert!(!format!("{output:?}{}", server.log()).contains("s3cret"), "{output:#?}");
    let said = "assets { nodes { name description tags url location } } tasks { nodes { name description code } }";
    let said = server.query(&format!("{{ {said} diagnostics {{ nodes {{ message }} }} }}")).to_string();
    assert!(!said.contains("s3cret"), "{said}");
}

#[test]
fn an_address_to_import_from_is_never_shown_with_its_login() {
    let server = Server::start();
    let service = serve(|_| (403, json!({})));
    let host = service.trim_start_matches("http://");
    let addresses = [
        format!("http://u:s3cret@{host}"),
        format!("http://u:s3cret;a=b@{host}"),
        format!("http://u:a@s3cret@{host}"),
        format!("http://s3cret@{host}/?token=s3cret#s3cret"),
        format!("http://u:1/s3cret@{host}"),
        format!("u:s3cret@{host}"),
        "host=localhost password=s3cret".to_owned(),
    ];
    for (address, format) in
        addresses.iter().flat_map(|it| ["superset", "mlflow", "columns"].map(|format| (it, format)))
    {
        let output = server.folder.run(&["import", format, address]);
        assert_eq!(output.status, 2, "{output:?}");
        assert_kept_secret(&server, &output);
    }
}

#[test]
fn urls_inside_files_are_masked() {
    const URL: &str = "s3://key:s3cret@lake/in";
    let copy = format!("copy into db.s.t from '{URL}'");
    let tags = json!([{ "key": "data", "value": URL }]);
    let cases = [
        ("sql", "f.sql", copy.clone()),
        ("query-log", "f.csv", format!("query_text\n{copy}\n")),
        ("notebook", "f.py", format!("spark.sql({copy:?})\nspark.read.csv({URL:?}).write.saveAsTable({URL:?})")),
        ("csv", "f.csv", format!("source,target,note,tier\n{URL},db.s.t,from {URL},\n{URL},db.s.t,,{URL}\n")),
        ("unity-catalog", "f.csv", format!("source_path,target_table_full_name\n{URL},db.s.t\n")),
        (
            "mlflow",
            "f.json",
            json!({ "model_version": { "name": "m", "version": "1", "source": URL, "tags": tags } }).to_string(),
        ),
    ];
    for (format, file, content) in cases {
        let server = Server::start();
        let output = import(&server, format, file, content, &["--dialect", "snowflake"]);
        assert_contains(&output.stdout, "1 loaded");
        assert_kept_secret(&server, &output);
    }
}

#[test]
fn only_the_secret_part_of_a_url_is_masked() {
    let cases = [
        ("postgres://etl:p@ss@db1:5432/shop", "postgres://etl:***@db1:5432/shop"),
        ("postgres://etl:a/b?c=d@db1/shop?sslmode=require", "postgres://etl:***@db1/shop?sslmode=require"),
        ("https://bi/x?pass_word=a&_sig=b&id=3", "https://bi/x?pass_word=***&_sig=***&id=3"),
        ("https://t0ken@git/x", "https://***@git/x"),
        ("wasbs://box@store/x?sv=1&sig=a%2F&se=2", "wasbs://box@store/x?sv=1&sig=***&se=2"),
        ("jdbc:sqlserver://db1;user=a;Password=b;x=1", "jdbc:sqlserver://db1;user=a;Password=***;x=1"),
        (
            "/* https://bi/?api_key=k*/ ftp://a:b@c,ftp://d:e@f",
            "/* https://bi/?api_key=****/ ftp://a:***@c,ftp://d:***@f",
        ),
        ("https://bi:8088/a@b?filters_key=1", "https://bi:8088/a@b?filters_key=1"),
        ("mysql://${user}:${password}@db1", "mysql://${user}:${password}@db1"),
    ];
    let server = Server::start();
    for (written, kept) in cases {
        import(&server, "csv", "f.tsv", format!("asset\tdescription\ndb.s.t\t{written}\n"), &[]).ok();
        assert_eq!(server.asset("db.s.t", "description")["description"], kept);
    }
}
