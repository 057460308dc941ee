//! Python's ways with strings.

/// `str.format`. `value` is asked for each field by its name or its position.
pub fn format(template: &str, mut value: impl FnMut(&str) -> String) -> String {
    let mut text = String::new();
    let mut rest = template;
    let mut unnamed = 0..;
    while let Some(at) = rest.find(['{', '}']) {
        let before = &rest[..at];
        let brace = &rest[at..=at];
        let after = &rest[at + 1..];
        text.push_str(before);
        match after.split_once('}').filter(|_| brace == "{" && !after.starts_with('{') && !before.ends_with('$')) {
            Some((field, after)) => {
                text.push_str(&match field.split([':', '!']).next().unwrap_or_default() {
                    "" => value(&unnamed.next().unwrap_or(0).to_string()),
                    name => value(name),
                });
                rest = after;
            }
            None => {
                text.push_str(brace);
                rest = after.strip_prefix(brace).unwrap_or(after);
            }
        }
    }
    text + rest
}

/// The `%` operator, for `%s` and `%d`.
pub fn percent(template: &str, values: &[String]) -> String {
    let template = template.replace("%d", "%s");
    let mut values = values.iter();
    let mut pieces = template.split("%s");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + values.next().map_or("${value}", String::as_str) + piece)
}

/// IPython's `%` and `!` lines are not Python. `%sql` becomes the call that it stands for, and the others nothing.
pub fn without_magics(cell: &str) -> String {
    let plain = |line: &str| {
        let code = line.trim_start();
        let (start, magic) = match code.split_once("= %").or(code.split_once("= !")) {
            Some((name, magic)) if name.trim().chars().all(|c| c.is_alphanumeric() || c == '_') => {
                (format!("{name}= "), magic)
            }
            _ if code.starts_with(['%', '!']) && !code.starts_with("% ") && !code.starts_with("!=") => {
                (String::new(), &code[1..])
            }
            _ => return format!("{line}\n"),
        };
        // `%sql` also takes options, and addresses with passwords.
        let sql = magic
            .strip_prefix("sql ")
            .map(str::trim)
            .filter(|sql| sql.split_once(' ').is_some_and(|(first, _)| first.chars().all(|c| c.is_ascii_alphabetic())));
        let call = sql.map_or("None".into(), |sql| format!("spark.sql({})", serde_json::Value::from(sql)));
        format!("{}{start}{call}\n", &line[..line.len() - code.len()])
    };
    cell.lines().map(plain).collect()
}
