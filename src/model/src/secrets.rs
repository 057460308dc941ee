//! Taking passwords, keys and signatures out of what is reported, before it is stored, logged or quoted.
//!
//! A secret is known by its place alone: in an address's login, or after a name such as `password`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Stands where a secret was.
pub const MASK: &str = "***";

/// How names end that hold a secret wherever they stand.
const SURE: &str = r"pass[_-]*(?:word|wd|phrase)|pwd|(?:api|access|account|private|secret|sas|master|encryption)[_.-]*key(?:[_-]*id)?|account\.key\.[a-z0-9.]+|(?:client|app|api)[_.-]*secret|(?:access|api|auth|aws|bearer|refresh|sas|security|session)[_.-]?token|(?:amz|goog|access)-?(?:signature|credential)";
/// These are also ordinary names of columns and partitions.
const LIKELY: &str = "secret|token|credentials?|signature";
/// And these are secrets only as parameters.
const PARAMETERS: &str = "sig|key|pass|auth";

/// What the text is, which decides how much is taken for a secret.
#[derive(Clone, Copy)]
pub enum TextKind {
    /// Messages, descriptions, names and addresses.
    Plain,
    /// A program, in which `password=x` names a variable.
    Code,
    /// What one of SQL's strings holds. It may be SQL itself, and must keep its single quotes.
    Literal,
}

/// A parameter's name that a secret follows.
fn parameter_name() -> String {
    format!("(?:[a-zA-Z0-9_.-]*(?i-u:{SURE}|{LIKELY})|[_-]*(?i-u:{PARAMETERS}))[_-]*")
}

/// The secrets in a URL. Here and in `rules`, the last group of a pattern that matches is the secret.
fn url_patterns() -> Vec<String> {
    vec![
        // `https://user:password@host`, where a password may hold a `/` that no port comes before.
        r#"://[^\s/:'"@\[]*:([^\s/'"]*|(?:/|[0-9]*[^\s/'"0-9])[^\s'"@]*(?:@[^\s/'"?;,@]*)*)@"#.to_owned(),
        // On the web, a lone user name is how tokens are given.
        r#"(?i-u:https?)://([^\s/:'"?]+)@"#.to_owned(),
        format!(r#"[?&#]{}=([^\s&;'"\\]+)"#, parameter_name()),
    ]
}

fn compile(patterns: impl IntoIterator<Item = String>) -> Vec<Regex> {
    patterns.into_iter().map(|pattern| Regex::new(&pattern).expect("the patterns are valid")).collect()
}

fn rules(kind: TextKind) -> Vec<Regex> {
    let word = "[a-zA-Z0-9_.-]*";
    let any = format!("(?i-u:{SURE}|{LIKELY})");
    let value = r#"[^\s;'"\\]+"#;
    let braced = r"\{(?:[^{}\n]|\}\})*\}";
    let double = r#""((?:[^"\\]|\\.)*)"|\\"([^"\\]*)\\""#;
    let quoted = match kind {
        TextKind::Literal => r#""([^"'\\]*)""#.to_owned(),
        _ => format!(r"{double}|'((?:[^'\\]|\\.|'')*)'"),
    };
    let mut rules = url_patterns();
    rules.extend([
        r#"(?i-u:oracle:(?:thin|oci)):([^\s/@'"]+/[^\s'"]+)@"#.to_owned(),
        r#"(?:^|[\s'"])([a-zA-Z0-9_.-]+:[^\s/'"][^\s'"]*)@(?:tcp\(|[a-zA-Z0-9.-]+:[0-9])"#.to_owned(),
        // JDBC's and ODBC's properties, whose values may hold spaces.
        format!(r#"(?:^|[;'"]){word}(?i-u:{SURE})=(?:({braced})|([^\n;'"\\]+);|({value}))"#),
        format!(r"; ?{word}(?i-u:{SURE}) ?= ?({braced})"),
        format!(r#";{word}{any}=({value})"#),
        format!(r#"://[^\s'"]*?[:,/(](?i-u:{SURE})=({value})"#),
        // libpq's settings, which nothing but spaces separate.
        format!(r#"(?:host|dbname|port|user)=[^\s,'"]+ +(?:[a-z_]+=[^\s,'"]+ +)*?password=({value})"#),
        r#"(?i-u:authorization)\\?["']?[:=] ?\\?["']?(?i-u:bearer|basic) ([a-zA-Z0-9._~+/=-]{8,})"#.to_owned(),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]+)".to_owned(),
    ]);
    match kind {
        TextKind::Literal => rules.push(format!(r#"{any}" ?: ?(?:{quoted})"#)),
        _ => rules.extend([
            format!(r#"{any}(?:\\?["'])? *(?:=>|[:=]) *(?:{quoted})"#),
            format!(r#"(?:(?i-u:{SURE})|(?i-u:identified by)) +(?:{quoted})"#),
            format!(r#"(?i-u:option|set|setproperty|put|config)\(["']{word}{any}["'], *(?:{quoted})"#),
        ]),
    }
    if matches!(kind, TextKind::Plain) {
        rules.push(format!(r#"(?i-u:{SURE})=(?:({braced})|([^\s;&'"\\]+))"#));
        rules.push(format!(r#"(?:^|[\s(,{{]){word}{any}=({value})"#));
    }
    compile(rules)
}

/// Every rule needs one of these, and most texts have none. Looking costs far less than the rules do.
pub fn may_hold_secret(text: &str) -> bool {
    const HINTS: [&str; 10] = ["pass", "pwd", "key", "secret", "token", "credential", "sig", "auth", "identified", "@"];
    text.bytes().any(|byte| matches!(byte, b'=' | b':' | b'\'' | b'"' | b'\n')) && {
        let text = text.to_ascii_lowercase();
        HINTS.iter().any(|hint| text.contains(hint))
    }
}

/// The text with a mask for each secret.
pub fn redact(text: &str) -> Cow<'_, str> {
    redact_as(TextKind::Plain, text)
}

/// Its lines keep their numbers.
pub fn redact_as(kind: TextKind, text: &str) -> Cow<'_, str> {
    static RULES: [LazyLock<Vec<Regex>>; 3] = [
        LazyLock::new(|| rules(TextKind::Plain)),
        LazyLock::new(|| rules(TextKind::Code)),
        LazyLock::new(|| rules(TextKind::Literal)),
    ];
    if may_hold_secret(text) { apply(&RULES[kind as usize], text) } else { text.into() }
}

/// Masks only what stands inside a URL, so that SQL stays SQL and JSON stays JSON. An import sends nothing else.
pub fn redact_urls(text: &str) -> Cow<'_, str> {
    static RULES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        // A value in braces may go on past the URL's end, so it is left whole for `redact`.
        let property = format!(";{}=([^&;{{][^&;]*)", parameter_name());
        compile(url_patterns().into_iter().chain([property]))
    });
    let mut redacted = String::new();
    let mut copied = 0;
    let mut read = 0;
    while let Some(separator) = text[read..].find("://").map(|at| read + at) {
        let start = read + text[read..separator].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len();
        let url = url_at_start(&text[start..]);
        read = start + url.len();
        if url.contains(['@', '='])
            && let Cow::Owned(changed) = apply(&RULES, url)
        {
            redacted.extend([&text[copied..start], &changed]);
            copied = read;
        }
    }
    if copied == 0 { text.into() } else { (redacted + &text[copied..]).into() }
}

/// Up to what ends a URL in SQL, in prose and inside a JSON string.
fn url_at_start(text: &str) -> &str {
    let ends = |&(at, c): &(usize, char)| match c {
        '\'' | '"' | '`' | '\\' | '<' | '>' => true,
        '*' => text[at..].starts_with("*/"),
        '$' => text[at..].starts_with("$$"),
        _ => c.is_whitespace(),
    };
    text.char_indices().find(ends).map_or(text, |(end, _)| &text[..end])
}

fn apply<'a>(rules: &[Regex], text: &'a str) -> Cow<'a, str> {
    let mut redacted = Cow::Borrowed(text);
    for rule in rules {
        if let Cow::Owned(changed) = rule.replace_all(&redacted, masked)
            && changed != redacted
        {
            redacted = changed.into();
        }
    }
    redacted
}

fn masked(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let secret = found.iter().flatten().last().unwrap_or(whole);
    let before = secret.start() - whole.start();
    let after = secret.end() - whole.start();
    [&whole.as_str()[..before], &mask(secret.as_str()), &whole.as_str()[after..]].concat()
}

/// What stands for a secret value. A placeholder for one stays, and so does a mask.
pub fn mask(value: &str) -> Cow<'_, str> {
    let is_placeholder = ["", "?", "%s"].contains(&value) || value.starts_with("${") || value.starts_with("{{");
    // `redact_urls` stops at a space, which a JDBC password need not.
    let is_masked = value.starts_with(MASK) && !value.contains(' ');
    if is_placeholder || is_masked {
        return value.into();
    }
    format!("{MASK}{}", "\n".repeat(value.matches('\n').count())).into()
}

/// Whether a property of this name holds a secret: surely, or likely too.
pub fn names_secret(name: &str, only_surely: bool) -> bool {
    static NAMES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [format!("{SURE}|{LIKELY}"), SURE.to_owned()]
            .map(|names| Regex::new(&format!("(?i-u:{names})$")).expect("the patterns are valid"))
    });
    NAMES[usize::from(only_surely)].is_match(name)
}

/// Masks each secret in its strings, and each string that a secret's name stands before.
pub fn redact_json(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(text) => *text = redact(text).into_owned(),
        serde_json::Value::Array(items) => items.iter_mut().for_each(redact_json),
        serde_json::Value::Object(members) => {
            for (name, member) in members.iter_mut() {
                match member {
                    serde_json::Value::String(text) if names_secret(name, false) => *text = mask(text).into_owned(),
                    other => redact_json(other),
                };
            }
        }
        _ => {}
    }
}

/// An address without its login and its `;key=value` or `?key=value` parameters, where passwords hide.
pub fn without_secrets(address: &str) -> Cow<'_, str> {
    match without_login_and_parameters(address) {
        Cow::Borrowed(kept) => redact(kept),
        Cow::Owned(kept) => redact(&kept).into_owned().into(),
    }
}

fn without_login_and_parameters(address: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = address.split_once("://") else {
        let parameters = address.find([';', '?']).filter(|at| address[*at..].contains('='));
        return address[..parameters.unwrap_or(address.len())].into();
    };
    let parameters = rest.match_indices([';', '?']).map(|(at, _)| at).find(|at| {
        // A `;` or `?` inside a password is followed by the `@` before any `=`.
        rest[at + 1..].find(['=', '@']).is_none_or(|next| rest.as_bytes()[at + 1 + next] == b'=')
    });
    let kept = &rest[..parameters.unwrap_or(rest.len())];
    let login = kept.rfind('@').filter(|at| {
        let before = &kept[..*at];
        // Azure writes `container@account`, which is no login; nor is an `@` in a path.
        let is_azure = scheme.starts_with("abfs") || scheme.starts_with("wasb");
        match (before.find(':'), before.find('/')) {
            (Some(colon), Some(slash)) => colon < slash && before[colon + 1..slash].parse::<u16>().is_err(),
            (colon, slash) => slash.is_none() && (colon.is_some() || !is_azure),
        }
    });
    match login {
        None if parameters.is_none() => address.into(),
        _ => format!("{scheme}://{}", &kept[login.map_or(0, |at| at + 1)..]).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_and_the_server_mask_a_url_alike() {
        let cases = [
            ("postgres://etl:p@ss@db1:5432/shop", "postgres://etl:***@db1:5432/shop"),
            ("postgres://etl:a/b@c@db1/shop", "postgres://etl:***@db1/shop"),
            ("s3://AKIA:/starts+with/slash@lake/in", "s3://AKIA:***@lake/in"),
            ("https://t0ken@git/x", "https://***@git/x"),
            (
                "https://bi/x?pass_word=a&_sig=b&api__key=c&id=3",
                "https://bi/x?pass_word=***&_sig=***&api__key=***&id=3",
            ),
            ("jdbc:sqlserver://db1;user=a;Password=b;x=1", "jdbc:sqlserver://db1;user=a;Password=***;x=1"),
            ("ftp://a:b@c,ftp://d:e@f", "ftp://a:***@c,ftp://d:***@f"),
            ("https://bi:8088/a@b?filters_key=1", "https://bi:8088/a@b?filters_key=1"),
            ("abfss://box@store/x", "abfss://box@store/x"),
            ("mysql://${user}:${password}@db1", "mysql://${user}:${password}@db1"),
        ];
        for (written, kept) in cases {
            assert_eq!([redact_urls(written), redact(written), redact(kept)], [kept; 3]);
        }
    }

    #[test]
    fn masking_urls_leaves_the_syntax_around_them() {
        let cases = [
            ("/* https://bi/?sig=k*/ select a&key=1", "/* https://bi/?sig=****/ select a&key=1"),
            ("$$s3://k:s@b?token=t$$; password=x", "$$s3://k:***@b?token=***$$; password=x"),
            (r#"{"a":"https://h?key=k\n","b":"x@y"}"#, r#"{"a":"https://h?key=***\n","b":"x@y"}"#),
        ];
        for (written, kept) in cases {
            assert_eq!(redact_urls(written), kept);
        }
    }

    #[test]
    fn the_server_masks_the_rest_of_a_password_with_spaces() {
        for written in ["jdbc:sqlserver://db1;password=two words;x=1", "jdbc:sqlserver://db1;password={two words};x=1"]
        {
            assert_eq!(redact(&redact_urls(written)), "jdbc:sqlserver://db1;password=***;x=1");
        }
    }
}
