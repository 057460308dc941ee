use std::collections::BTreeMap;

use super::*;
use crate::input::Input;

const FILES: [(&str, &str); 4] = [
    ("part.sql", "{{ 1 + n }}"),
    ("self.sql", "{% include 'self.sql' %}"),
    ("lib.sql", "{% set unit = 100 %}{% macro cents(c) %}{{ c }} * {{ unit }}{% endmacro %}"),
    ("base.sql", "select {% block columns %}*{% endblock %} from t"),
];

fn render(template: &str) -> Result<Rendered, Failure> {
    let variables = [("n", "2"), ("params.schema", "mart"), ("names", r#"["a", "b"]"#)];
    let variables = BTreeMap::from(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let find = |name: &str| FILES.iter().find(|(own, _)| *own == name).map(|(name, text)| Input::text(name, *text));
    ScriptHost::new(&variables, &find).render(template.into(), 1)
}

fn texts(template: &str) -> String {
    let rendered = render(template).unwrap_or_else(|failure| panic!("{template}: {failure}"));
    rendered.texts.iter().map(|text| text.sql.as_str()).collect::<Vec<_>>().join(" | ")
}

#[test]
fn known_values_give_what_pythons_jinja_gives() {
    for (template, expected) in [
        ("{% for x in names %}{{ x }}{{ ', ' if not loop.last }}{% endfor %}", "a, b"),
        ("{% for x in range(5) if x is odd %}{{ loop.index }}:{{ x }} {% else %}none{% endfor %}", "1:1 2:3 "),
        ("{% for x in range(9) %}{% if x == 2 %}{% break %}{% endif %}{{ x }}{% endfor %}", "01"),
        ("{% set l = [1] %}{% for x in [2, 3] %}{% do l.append(x) %}{% endfor %}{{ l }}", "[1, 2, 3]"),
        ("{% set l = names | map('upper') | list %}{% do l.insert(0, l.pop()) %}{{ l | join }}", "BA"),
        ("{% set d = {'b': 1} %}{% do d.update(a=2) %}{% for k, v in d.items() %}{{ k }}{{ v }}{% endfor %}", "b1a2"),
        ("{% set s = namespace(n=0) %}{% for x in [1, 2] %}{% set s.n = s.n + x %}{% endfor %}{{ s.n }}", "3"),
        ("{% set a = 1 %}{% for x in [2] %}{% set a = x %}{% endfor %}{{ a }}", "1"),
        (
            "{% macro m(a, b=a) %}{{ a }}{{ b }}{{ varargs[0] }}{{ kwargs.c }}{% endmacro %}{{ m(1, 2, 3, c=4) }}",
            "1234",
        ),
        ("{% macro down(n) %}{{ n }}{{ down(n - 1) if n }}{% endmacro %}{{ down(2) }}", "210"),
        ("{% macro m() %}({{ caller(1) }}){% endmacro %}{% call(x) m() %}{{ x + n }}{% endcall %}", "(3)"),
        ("{% set q | upper %}a{{ n }}{% endset %}{{ q }} {% filter trim %} b {% endfilter %}", "A2 b"),
        (
            "{{ 'a.b.c'.rsplit('.', 1)[0] }} {{ '7'.zfill(3) }} {{ '%s_%s' % ('a', 1) }} {{ 'abc'[1:] }}",
            "a.b 007 a_1 bc",
        ),
        ("{{ ('a', 'b') }} {{ 1 < n < 3 }} {{ none }} {{ 7 // 2 }} {{ 'x' | int }}", "('a', 'b') True None 3 0"),
        ("{% if n == 2: %}{% do names.append(1) if false %}yes{% endif %}", "yes"),
        ("{{ range(+1, 3) | sort(true) }} {{ 'a_b'.title() }} {{ 'a' | replace(old='a', new='b') }}", "[2, 1] A_B b"),
        ("{% set j = joiner(',') %}{% for x in names %}{{ j() }}{{ x }}{{ loop.cycle(1, 2) }}{% endfor %}", "a1,b2"),
        ("{% set c = cycler('a', 'b') %}{{ c.next() }}{{ c.next() }} {{ 'x' | int(default=2) }}", "ab 2"),
        ("{{ 'id = 99999999999 and %03d' % 7 }} {{ '{:>2}'.format(1) }}", "id = 99999999999 and 007  1"),
        ("{% include 'part.sql' %}{% include 'gone.sql' ignore missing %}", "3"),
        (
            "{% from 'lib.sql' import cents %}{% import 'lib.sql' as l %}{{ cents('a') }}, {{ l.cents('b') }}",
            "a * 100, b * 100",
        ),
        ("{% extends 'base.sql' %}{% block columns %}a{% endblock %}", "select a from t"),
        ("{{ params.schema }}.{{ params['schema'] }}.{{ params.get('other', 't') }}", "mart.mart.t"),
        (
            "e_{{ ds_nodash }} '{{ macros.ds_add(ds, -1) }}' {{ execution_date.strftime('%Y') }}",
            "e_20200101 '2020-01-01' 2020",
        ),
        ("select '{{1,2},{3,4}}', x like '{%'", "select '{{1,2},{3,4}}', x like '{%'"),
    ] {
        assert_eq!(texts(template), expected, "{template}");
    }
}

#[test]
fn an_unknown_value_is_a_placeholder_and_all_its_branches_count() {
    for (template, expected) in [
        ("{{env}}_x.{{ var.value.t | upper }}", "{{ env }}_x.{{ var.value.t }}"),
        ("{{ env | default('dev') }} {{ 'a_' ~ env }}", "dev a_{{ env }}"),
        ("{{ {'a': 'b'}['x_' ~ env].upper() }}", "{{ env }}"),
        ("{% if full %}a{% else %}b{% endif %}{% if not full %}c{% endif %}", "a | bc"),
        ("{% if x %}a{% endif %}{% if y %}b{% endif %}{% if z %}c{% endif %}", "abc | "),
        ("{% if e == 1 %}a{% elif e == 2 %}b{% else %}c{% endif %}", "a | b | c"),
        ("{% if e == 'a' %}a{% endif %}{% if e == 'b' %}b{% endif %}", "a | b | "),
        ("{% if x %}{% if y %}a{% else %}b{% endif %}{% else %}c{% endif %}", "a | c | b"),
        ("{% if x %}{{ 1 // 0 }}{% else %}b{% endif %}", "b"),
    ] {
        assert_eq!(texts(template), expected, "{template}");
    }
}

#[test]
fn what_no_text_covers_is_a_gap_that_names_it() {
    for (template, line, name) in [
        ("select\n{% for c in params.columns %}{{ c }}{% endfor %}", 2, "params.columns"),
        ("\n\n{% include 'gone.sql' %}", 3, "gone.sql"),
        ("select 1\n{% for x in y %}", 2, "syntax"),
    ] {
        let gaps = render(template).unwrap().gaps;
        assert!(matches!(&gaps[..], [gap] if gap.line == line && gap.message.contains(name)), "{template}: {gaps:?}");
    }
}

#[test]
fn each_line_knows_where_it_was_written() {
    let template =
        "{% macro m() %}x\ny{% endmacro -%}\n{# a\nb -#}\na\n{% for i in [1, 2] -%}\nb\n{% endfor -%}\n{{ m() }}\nc";
    let [text] = &render(template).unwrap().texts[..] else { panic!("there is one text") };
    let lines: Vec<_> = text.sql.lines().zip(&text.lines).map(|(sql, line)| format!("{sql}{line}")).collect();
    assert_eq!(lines.join(" "), "a5 b7 b7 x9 y9 c10");
}

#[test]
fn a_template_that_explodes_stops_at_a_limit_with_its_line() {
    let doubled = |step: &str| {
        format!("{{% set s = namespace(v='ab') %}}{{% for i in range(99) %}}{step}{{% endfor %}}{{{{ s.v }}}}")
    };
    for template in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".into(),
        "{% for a in range(10 ** 12) %}{% endfor %}".into(),
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(),
        "{% include 'self.sql' %}".into(),
        "{{ 'a' * 10 ** 10 }}".into(),
        "{{ '%999999999999s' % 'a' }}".into(),
        "{{ '%.999999999999f' | format(1.5) }}".into(),
        "{{ '{:_>999999999999}'.format('a') }}".into(),
        "{{ ('a' * 99999).replace('a', 'a' * 99999) }}".into(),
        "{% set l = [] %}{% do l.append(l) %}{{ l }}".into(),
        doubled("{% set s.v = s.v ~ s.v %}"),
        doubled("{% set s.v = [s.v, s.v] %}"),
        "{% set s = namespace(v=0) %}{% for i in range(99999) %}{% set s.v = [s.v] %}{% endfor %}{{ s.v }}".into(),
    ] {
        let failure = render(&format!("select\n{template}")).err().unwrap_or_else(|| panic!("{template} is rendered"));
        assert!(failure.line == 2 && failure.message.contains("limit"), "{template}: {failure:?}");
    }
    let chain = format!("{{{{ 1{} }}}}", " + 1".repeat(100_000));
    assert!(Template::parse(&chain, 1).is_err_and(|failure| failure.message.contains("limit")));
}
