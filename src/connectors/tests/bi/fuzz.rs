//! Damaged and hostile text for each parser. `LINEAGE_FUZZ_CASES` makes the run longer.

use fastrand::Rng;

use crate::*;

const FRAGMENTS: &str = "\" ' ` # #( ( ) [ ] { } {{ }} {% %} ${ @{ ;; : , . .. = => | \n \t \\ // /* é ٣ 𝒙 $ - 0 1e999 \
    let each if then type as VAR IF END ``` < > &amp; {%if {%endif%}";

fn damaged(text: &str, rng: &mut Rng) -> String {
    let mut chars: Vec<_> = text.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=chars.len());
        let end = chars.len().min(at + rng.usize(1..9));
        let copied: Vec<_> = chars.iter().skip(rng.usize(..=chars.len())).take(rng.usize(1..30)).copied().collect();
        match rng.u8(..6) {
            0 => drop(chars.drain(at..end)),
            1 => drop(chars.splice(at..at, copied)),
            2 if rng.bool() => chars.truncate(at),
            _ => drop(chars.splice(at..at, rng.choice(FRAGMENTS.split(' ').collect::<Vec<_>>()).unwrap().chars())),
        }
    }
    chars.into_iter().collect()
}

type Reader = fn(&str) -> Found;

const M: Reader = |query| import("powerbi", &[("M.bim", &powerbi::model_with(query))]);
const KQL: Reader = |query| M(&format!(r#"Kusto.Contents("c", "d", "{}")"#, query.replace('"', "\"\"")));
const DAX: Reader = |dax| {
    let dax = format!("```\n{dax}\n```");
    let table = format!(
        "table T\n\tmeasure m = {dax}\n\tcolumn c\n\tpartition p = calculated\n\t\tsource = {dax}\n{}",
        powerbi::TMDL
    );
    import("powerbi", &[("M/model.tmdl", &table)])
};
const TMDL: Reader = |text| import("powerbi", &[("M/model.tmdl", text)]);
const REPORT: Reader = |text| import("powerbi", &[("M/model.tmdl", powerbi::TMDL), ("M.Report/report.json", text)]);
const FORMULA: Reader = |formula| import("tableau", &[("B.twb", &tableau::with_formula(formula))]);
const XML: Reader = |text| import("tableau", &[("B.twb", text)]);
const LOOKML: Reader = |body| lookml::project(&format!("view: v {{ {body}\n}} explore: v {{}}"), "");
const YAML: Reader = |text| lookml::project(lookml::EXPLORE, text);

#[test]
fn no_damage_makes_a_parser_panic() {
    let count = std::env::var("LINEAGE_FUZZ_CASES").map_or(100, |count| count.parse().unwrap());
    let firsts =
        |lists: &[&[(&str, &str)]]| lists.concat().iter().map(|(text, _)| (*text).to_owned()).collect::<Vec<_>>();
    let kql = "let t = T | extend ['a b'] = f(x.y[0]) | project-away z; t | join kind=inner (U | summarize sum(b) by k) on $left.k == $right.k, j | union V | project x = a";
    let workbooks = tableau::RELATIONS.iter().zip(tableau::SHEETS.iter().cycle());
    let workbooks = workbooks.map(|((relation, _), (sheet, _))| tableau::workbook(relation, tableau::FIELDS, sheet));
    let seeds = [
        (M, firsts(&[powerbi::SOURCES, powerbi::STEPS])),
        (KQL, vec![kql.into()]),
        (DAX, firsts(&[powerbi::MEASURES])),
        (TMDL, vec![powerbi::TMDL.into()]),
        (REPORT, vec![powerbi::report()]),
        (FORMULA, firsts(&[tableau::FORMULAS])),
        (XML, workbooks.collect()),
        (LOOKML, firsts(&[lookml::FIELDS, lookml::TABLES])),
        (YAML, vec![lookml::DASHBOARD.into()]),
    ];
    let mut rng = Rng::with_seed(1);
    for (read, seeds) in seeds {
        let mut noticed = 0;
        for _ in 0..count {
            let text = damaged(&seeds[rng.usize(..seeds.len())], &mut rng);
            let found = std::panic::catch_unwind(|| read(&text)).unwrap_or_else(|_| panic!("on {text:?}"));
            noticed += usize::from(!found.summary.skipped.is_empty() || found.as_json().contains("not understood"));
        }
        assert!(noticed > 0, "no damage to {} was noticed", seeds[0]);
    }
}

#[test]
fn deep_nesting_is_reported() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(20_000), close.repeat(20_000));
    let cases = [
        (M, nested("(", ")")),
        (M, nested("not ", "")),
        (KQL, format!("T | where {}", nested("(", ")"))),
        (DAX, nested("IF(", ")")),
        (TMDL, (0..400).map(|depth| "\t".repeat(depth) + "table T\n").collect()),
        (FORMULA, nested("{", "}")),
        (XML, nested("<a b='/>'>", "</a>")),
        (LOOKML, nested("a: { ", " }")),
        (LOOKML, format!("dimension: x {{ sql: {} ;; }}", nested("{% if a %}", "{% endif %}"))),
    ];
    for (read, text) in cases {
        let found = read(&text);
        let said = found.summary.skipped.concat() + &found.as_json();
        assert!(said.contains("levels deep") || said.contains("nests too deep"), "{}", &text[..40]);
    }
}

#[test]
fn long_chains_are_followed_and_doubling_is_cut_short() {
    let steps = |first: &str, step: &dyn Fn(usize) -> String, count: usize| {
        format!(
            "let s0 = {first}, {} in s{count}",
            (0..count).map(|at| format!("s{} = {}", at + 1, step(at))).collect::<Vec<_>>().join(", ")
        )
    };
    assert_eq!(M(&steps("A", &|at| format!("Table.Buffer(s{at})"), 3_000)).edges(".T"), ["x <- d.s.a.x"]);
    assert_eq!(M(&steps("A", &|at| format!("Table.Combine({{s{at}, s{at}}})"), 200)).edges(".T"), ["x <- d.s.a.x"]);
    for query in [steps("\"a\"", &|at| format!("s{at} & s{at}"), 200), "let f = (n) => @f(n) + @f(n) in f(1)".into()] {
        assert!(M(&query).as_json().contains("too many steps"), "{}", &query[..30]);
    }
}
