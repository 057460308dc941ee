//! Python's ways with strings.

/// The text between a literal's quotes, by the letters in front of them.
pub fn unescape(content: &str, prefix: &str) -> String {
    let content = if prefix.contains('f') { content.replace("{{", "{").replace("}}", "}") } else { content.into() };
    if prefix.contains('r') {
        return content;
    }
    let mut text = String::with_capacity(content.len());
    let mut chars = content.chars();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (c, None) => text.push(c),
            // A space does as well in SQL, and keeps later statements on their lines.
            (_, Some('n' | 'r')) if !content.contains("--") => text.push(' '),
            (_, Some('n' | 'r')) => text.push('\n'),
            (_, Some('t')) => text.push('\t'),
            (_, Some('\n')) => {}
            (_, Some(plain @ ('\\' | '\'' | '"'))) => text.push(plain),
            (_, Some(other)) => {
                let digits = match other {
                    'x' => 2,
                    'u' => 4,
                    'U' => 8,
                    _ => 0,
                };
                let code = chars.as_str().get(..digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
                match code.and_then(char::from_u32) {
                    Some(c) => text.extend(chars.nth(digits - 1).map(|_| c)),
                    None => text.extend(['\\', other]),
                }
            }
        }
    }
    text
}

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
