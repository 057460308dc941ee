use crate::*;

const MANIFEST: &str = r#"project_name: "p"
constant: DATA { value: "d.s" }
constant: PROJECT { value: "Your project" export: override_required }"#;
const OTHERS: &str = "
view: base { extension: required dimension: x { sql: ${TABLE}.inherited ;; } }
view: other { sql_table_name: d.s.other ;; dimension: id { primary_key: yes } dimension: items {} }
view: third { sql_table_name: d.s.third ;; dimension: id {} }
view: made { derived_table: { sql: select * from d.s.t ;; } }";

pub fn project(text: &str, dashboard: &str) -> Found {
    let model = format!("connection: \"wh\"\ninclude: \"/views/**/*.view\"\n{text}");
    let files = [
        ("manifest.lkml", MANIFEST),
        ("views/a/others.view.lkml", OTHERS),
        ("models/m.model.lkml", &model),
        ("d.dashboard.lookml", dashboard),
    ];
    import("lookml", &files)
}

pub const FIELDS: &[(&str, &str)] = &[
    ("dimension: x {} # dimension: y {}", "x <- d.s.t.x"),
    (r#"dimension: x { sql: ${TABLE}."A B" || v.c || bare || '${TABLE}' ;; }"#, "x <- d.s.t.A B, d.s.t.bare, d.s.t.c"),
    ("dimension: x { sql: CASE WHEN ${other.id} > 0 THEN ${TABLE}.a END ;; }", "x <- d.s.t.a, ~other.id"),
    (
        "dimension_group: at { type: time timeframes: [date] } measure: x { type: max sql: ${at_date} ;; }",
        "at_date <- d.s.t.at; x <- v.at_date",
    ),
    (
        "dimension_group: x { type: duration intervals: [day] sql_start: a ;; sql_end: b ;; }",
        "days_x <- d.s.t.a, d.s.t.b",
    ),
    (r#"dimension: a {} measure: x { type: count filters: [a: "1"] }"#, "a <- d.s.t.a; x <- ~v.a"),
    ("dimension: x { case: { when: { sql: a > 0 ;; label: \"y\" } } }", "x <- ~d.s.t.a"),
    (
        "dimension: x { sql: {% if p._parameter_value == 'a' %} a {% elsif q %} b {% else %} c {% endif %} ;; }",
        "x <- d.s.t.a, d.s.t.b, d.s.t.c",
    ),
    (
        r#"parameter: p { type: unquoted allowed_value: { value: "a" } allowed_value: { value: "b" } } dimension: x { sql: ${TABLE}.{% parameter p %} ;; }"#,
        "x <- d.s.t.a, d.s.t.b",
    ),
    (
        r#"dimension: x { sql: {% assign n = "a" | append: "_id" %}{{ n | prepend: "b || " }} ;; }"#,
        "x <- d.s.t.a_id, d.s.t.b",
    ),
    ("dimension: x { sql: {% assign f = _filters['v.f'] %} a IN ({{ f | sort | join: ',' }}) ;; }", "x <- d.s.t.a"),
    ("dimension: x { sql: (SELECT max(y) FROM ${third.SQL_TABLE_NAME}) ;; }", "x <- d.s.third.y"),
    (r#"dimension: x { sql: a = "maybe" ;; }"#, "x <- ?d.s.t.maybe, d.s.t.a"),
    (
        "dimension: x { html: {{ x._value }} {% if other.id._value %} a._value {% endif %} ;; }",
        "x <- d.s.t.x, ~other.id",
    ),
    (
        r#"dimension: x { link: { url: "/{{ row['other.id'] }}/{{ _filters['other.items'] }}/{{ _filters['v.gone'] }}" }
           action: { param: { value: "{{ third.id._rendered_value }}" } } }"#,
        "x <- d.s.t.x, ~other.id, ~third.id, ~v.gone",
    ),
    (
        "set: s { fields: [x, old, gone, s*, absent.a] } dimension: x { alias: [old] drill_fields: [s*, other.id, other.lost] }",
        "x <- d.s.t.x; ! there is no field `other.lost`, which it drills into or takes suggestions from; \
         ! there is no field `v.gone`, which it drills into or takes suggestions from",
    ),
    ("extends: [base]", "x <- d.s.t.inherited"),
    ("extends: [base] dimension: x { sql: ${EXTENDED} + b ;; }", "x <- d.s.t.b, d.s.t.inherited"),
    (
        "dimension: x { sql: a ;; } } view: +v { dimension: x { label: \"X\" } dimension: y {}",
        "x <- d.s.t.a; y <- d.s.t.y",
    ),
    ("dimension: x {} } view: +v { sql_table_name: d.s.u ;;", "x <- d.s.u.x"),
    (
        "dimension: x { sql: ${TABLE}.a +* ${other.id}) ;; }",
        "x <- d.s.t.a, other.id; ! `x`: the SQL was not understood, so only what `${…}` names is known; --dialect may help",
    ),
];

pub const TABLES: &[(&str, &str)] = &[
    ("", "x <- v.x"),
    ("sql_table_name: `@{PROJECT}.s.t` ;;", "x <- s.t.x"),
    ("sql_table_name: {{ _user_attributes['db'] }}.s.t ;;", "x <- s.t.x"),
    ("sql_table_name: {% if x._in_query %} d.s.a {% else %} d.s.b {% endif %} ;;", "x <- d.s.a.x, d.s.b.x"),
    ("sql_table_name:\n-- if dev -- d.s.test\n-- if prod -- d.s.live\n;;", "x <- d.s.live.x"),
    ("sql_table_name: ${other.SQL_TABLE_NAME} ;;", "x <- d.s.other.x"),
    ("} explore: other { join: v { sql: LEFT JOIN UNNEST(${other.items}) AS v ;; } } view: +v {", "x <- other.items"),
];

#[test]
fn follows_fields_and_tables() {
    let view = |body: String| project(&format!("view: v {{ {body}\n}}"), "").edges("p.v");
    check_all(
        FIELDS
            .iter()
            .map(|(body, expected)| (*body, view(format!("sql_table_name: @{{DATA}}.t ;; {body}")), *expected)),
    );
    check_all(TABLES.iter().map(|(body, expected)| (*body, view(format!("{body} dimension: x {{}}")), *expected)));
}

#[test]
fn derived_tables_read_each_other_and_explores() {
    let found = project(
        "view: v { derived_table: { sql: select * from ${made.SQL_TABLE_NAME} where {% condition f %} a {% endcondition %} ;; } dimension: x {} }
         explore: other {}
         view: native { derived_table: { explore_source: other { column: k { field: other.id } derived_column: r { sql: k + 1 ;; } } } }",
        "",
    );
    assert_eq!(found.sql()[1], r#"?: select * from "looker"."p/derived"."made" where (( a ) IS NOT NULL)"#);
    assert_eq!(found.edges("derived.v"), ["x <- made.x"]);
    assert_eq!(found.edges("derived.made"), ["a <- d.s.t.a", "x <- d.s.t.x"]);
    assert_eq!(found.edges("derived.native"), ["k <- m/other.other.id", "r <- native.k"]);
}

pub const EXPLORE: &str = "explore: e { from: other sql_always_where: ${e.items} > 0 ;;
  join: near { from: third sql_on: ${near.id} = ${e.id} ;; }
  join: unused { from: third sql_on: ${unused.id} = ${e.items} ;; } }";
pub const DASHBOARD: &str = r#"
- dashboard: base
  extension: required
  elements:
  - { name: T, model: m, explore: e, fields: [e.id] }
- dashboard: d
  extends: base
  elements:
  - name: T
    fields: [near.id, total]
    listen: { Filter: e.items }
    dynamic_fields:
    - { table_calculation: share, expression: "${total} / 2" }
    - { measure: total, based_on: e.id, type: sum }
  - { name: Note, type: text }
"#;

#[test]
fn a_tile_reads_through_its_explore_and_only_the_joins_that_it_needs() {
    let found = project(EXPLORE, DASHBOARD);
    assert_eq!(
        found.edges("m/e"),
        [
            "* <- ~other.items",
            "e.id <- other.id",
            "e.items <- other.items",
            "near.id <- third.id",
            "unused.id <- third.id"
        ]
    );
    assert_eq!(
        found.edges("d/T"),
        ["* <- ~m/e.e.items, ~other.id, ~third.id", "near.id <- m/e.near.id", "share <- m/e.e.id", "total <- m/e.e.id"]
    );
    assert_eq!(found.edges("dashboard.p/d"), ["* <- ~p/d/T.near.id, ~p/d/T.share, ~p/d/T.total"]);
}

#[test]
fn models_that_mean_different_tables_by_one_name_stay_apart() {
    let model = |table| {
        format!(
            "connection: \"c\" include: \"shared.view\" view: v {{ sql_table_name: d.s.{table} ;; dimension: x {{}} }}"
        )
    };
    let files =
        [("a.model.lkml", &*model("a")), ("b.model.lkml", &model("b")), ("shared.view.lkml", "view: shared {}")];
    let found = import("lookml", &files);
    assert_eq!([found.edges("a.v"), found.edges("v (b)")], [["x <- d.s.a.x"], ["x <- d.s.b.x"]]);
    assert_eq!(found.formulas().filter(|it| it.output.contains("shared")).count(), 1);
}

#[test]
fn an_explore_offers_only_the_fields_that_it_lists() {
    let cases = [
        ("fields: [ALL_FIELDS*, -other.items] join: third {}", "other.id third.id"),
        ("fields: [other.keys*] join: third {}", "other.id"),
        ("fields: [other*, third.id, -keys*] join: third {}", "other.items third.id"),
        ("join: third { fields: [] }", "other.id other.items"),
        ("join: third { fields: [unknown*] }", "other.id other.items third.id"),
    ];
    for (body, expected) in cases {
        let text = format!("view: +other {{ set: keys {{ fields: [id, keys*] }} }} explore: other {{ {body} }}");
        let edges = project(&text, "").edges("m/other");
        let offered: Vec<_> = edges.iter().filter_map(|edge| edge.split(' ').next()).collect();
        assert_eq!(offered.join(" "), expected, "{body}");
    }
}

#[test]
fn circles_are_reported_with_their_lines() {
    let found = project(
        "view: a { extends: [b] } view: b { extends: [a] }
         view: c { derived_table: { sql: select 1 from ${d.SQL_TABLE_NAME} ;; } }
         view: d { derived_table: { sql: select 1 from ${c.SQL_TABLE_NAME} ;; } }",
        "",
    );
    assert_eq!(found.edges("p.b"), ["! the view `a` extends itself, or too many others"]);
    let warnings = format!("{:?}", found.summary.warnings);
    assert!(warnings.contains("m.model.lkml:5: `d (derived table)` is made from itself"), "{warnings}");
}

#[test]
fn a_trigger_is_a_query_if_it_reads_a_table() {
    let found = project(
        "datagroup: daily { sql_trigger: select current_date ;; }
         datagroup: loaded { sql_trigger: select max(id) from ${other.SQL_TABLE_NAME} ;; }
         explore: other { aggregate_table: a { materialization: { sql_trigger_value: select count(*) from d.s.log ;; } } }",
        "",
    );
    assert_eq!(found.sql()[1..], ["?: select max(id) from d.s.other", "?: select count(*) from d.s.log"]);
}
