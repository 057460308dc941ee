//! Python's literals.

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
