//! Impact, health, history, use and the overview.

mod health;
mod hidden;
mod history;
mod impact;
mod usage;

use crate::support::*;

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn squeezed(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// In the manual, `…` stands for any text.
fn matches(shown: &str, printed: &str) -> bool {
    let (printed, mut from) = (squeezed(printed), 0);
    shown
        .split('…')
        .map(squeezed)
        .all(|piece| printed[from..].find(&piece).map(|at| from += at + piece.len()).is_some())
}

#[test]
fn the_manuals_examples_run_on_the_demo() {
    let demo = Server::demo();
    for name in ["impact", "health", "history", "usage"] {
        let page = std::fs::read_to_string(repository(&format!("docs/{name}.md"))).unwrap();
        let examples: Vec<_> =
            blocks(&page, "console").iter().flat_map(|block| block.split("$ lineage ").skip(1)).collect();
        assert!(!examples.is_empty(), "{name}");
        for (command, shown) in examples.iter().map(|example| example.split_once('\n').unwrap()) {
            let output = demo.folder.run(&command.split(' ').map(|word| word.trim_matches('\'')).collect::<Vec<_>>());
            let printed = output.stderr.clone() + &output.ok();
            for line in shown.lines() {
                assert!(
                    printed.lines().any(|own| matches(line, own)),
                    "`{command}` does not print `{line}`:\n{printed}"
                );
            }
        }
        blocks(&page, "graphql").iter().for_each(|document| _ = demo.query(document));
    }
}

#[test]
fn an_unknown_name_gets_a_clear_error() {
    let demo = Server::demo();
    for (command, wanted) in [
        ("impact shop.public.order", "did you mean `shop.public.orders`"),
        ("impact shop.public.orders.idd", "there is no column `shop.public.orders.idd`"),
        ("impact shop.public.orders --to 2", "name one as MODEL@VERSION"),
        ("impact ml.prod.churn@1 --to 9", "model `ml.prod.churn` has no version `9`"),
        ("why revenue", "there is no asset `revenue`"),
        ("why shop.public.orders --since soon", "`soon` is not a time"),
        ("report audit shop.public.orders.idd", "did you mean `shop.public.orders.id`"),
        ("report audit shop.public.orders", "names an asset"),
        ("upstream shop.public.orders --as-of 0", "there was no asset `shop.public.orders` as of 0"),
        ("diff 99999", "there is no revision 99999 yet"),
        ("diff 3 2", "is later than"),
        ("diff yesterday", "nor a revision"),
    ] {
        let output = demo.folder.run(&command.split(' ').collect::<Vec<_>>());
        assert_eq!(output.status, 2, "{command}");
        assert_contains(&output.stderr, wanted);
    }
}

/// So many hours before the present hour began.
fn ago(hours: i64) -> String {
    hour((chrono::Utc::now().timestamp() - 1_735_689_600) / 3_600 - hours)
}

/// Links tables of `db.s`, each pair written `a>b`.
fn link(server: &Server, edges: &str) {
    let ends = edges.split(' ').map(|edge| edge.split_once('>').unwrap());
    let names: Vec<_> = ends.map(|(from, to)| (format!("db.s.{from}"), format!("db.s.{to}"))).collect();
    server.link(&names.iter().map(|(from, to)| (from.as_str(), to.as_str())).collect::<Vec<_>>());
}
