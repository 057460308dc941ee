//! Taking passwords, keys and signatures out of what is reported, before it is stored, logged or quoted.
//!
//! A secret is known by its place alone: in an address's login, or after a name such as `password`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Stands where a secret was.
pub const MASK: &str = "***";

/// How names end that hold a secret wherever they stand.
const SURE: &str = r"pass(?:word|wd|phrase)|pwd|(?:api|access|account|private|secret|sas|master|encryption)[_.-]?key(?:[_-]?id)?|account\.key\.[a-z0-9.]+|(?:client|app|api)[_.-]?secret|(?:access|api|auth|aws|bearer|refresh|sas|security|session)[_.-]?token|(?:amz|goog|access)-?(?:signature|credential)";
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

/// In each pattern, the last group that matches is the secret.
fn rules(prose: TextKind) -> Vec<Regex> {
    let word = "[a-zA-Z0-9_.-]*";
    let any = format!("(?i-u:{SURE}|{LIKELY})");
    let value = r#"[^\s;'"\\]+"#;
    let braced = r"\{(?:[^{}\n]|\}\})*\}";
    let double = r#""((?:[^"\\]|\\.)*)"|\\"([^"\\]*)\\""#;
    let quoted = match prose {
        TextKind::Literal => r#""([^"'\\]*)""#.to_owned(),
        _ => format!(r"{double}|'((?:[^'\\]|\\.|'')*)'"),
    };
    let mut rules = vec![
        // `https://user:password@host`, where a password may hold a `/` that no port comes before.
        r#"://[^\s/:'"@\[]*:([^\s/'"]*|[0-9]*[^\s/'"0-9][^\s'"@]*)@"#.to_owned(),
        r#"(?i-u:https?)://([^\s/:'"?]+)@"#.to_owned(),
        r#"(?i-u:oracle:(?:thin|oci)):([^\s/@'"]+/[^\s'"]+)@"#.to_owned(),
        r#"(?:^|[\s'"])([a-zA-Z0-9_.-]+:[^\s/'"][^\s'"]*)@(?:tcp\(|[a-zA-Z0-9.-]+:[0-9])"#.to_owned(),
        format!(r#"[?&#](?:{word}{any}|(?i-u:{PARAMETERS}))=([^\s&;'"\\]+)"#),
        // JDBC's and ODBC's properties, whose values may hold spaces.
        format!(r#"(?:^|[;'"]){word}(?i-u:{SURE})=(?:({braced})|([^\n;'"\\]+);|({value}))"#),
        format!(r"; ?{word}(?i-u:{SURE}) ?= ?({braced})"),
        format!(r#";{word}{any}=({value})"#),
        format!(r#"://[^\s'"]*?[:,/(](?i-u:{SURE})=({value})"#),
        // libpq's settings, which nothing but spaces separate.
        format!(r#"(?:host|dbname|port|user)=[^\s,'"]+ +(?:[a-z_]+=[^\s,'"]+ +)*?password=({value})"#),
        format!(r#"(?i-u:authorization)\\?["']?[:=] ?\\?["']?(?i-u:bearer|basic) ([a-zA-Z0-9._~+/=-]{{8,}})"#),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]+)".to_owned(),
    ];
    match prose {
        TextKind::Literal => rules.push(format!(r#"{any}" ?: ?(?:{quoted})"#)),
        _ => rules.extend([
            format!(r#"{any}(?:\\?["'])? *(?:=>|[:=]) *(?:{quoted})"#),
            format!(r#"(?:(?i-u:{SURE})|(?i-u:identified by)) +(?:{quoted})"#),
            format!(r#"(?i-u:option|set|setproperty|put|config)\(["']{word}{any}["'], *(?:{quoted})"#),
        ]),
    }
    if matches!(prose, TextKind::Plain) {
        rules.push(format!(r#"(?i-u:{SURE})=(?:({braced})|([^\s;&'"\\]+))"#));
        rules.push(format!(r#"(?:^|[\s(,{{]){word}{any}=({value})"#));
    }
    rules.iter().map(|rule| Regex::new(rule).expect("the patterns are valid")).collect()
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
pub fn redact_as(prose: TextKind, text: &str) -> Cow<'_, str> {
    static RULES: [LazyLock<Vec<Regex>>; 3] = [
        LazyLock::new(|| rules(TextKind::Plain)),
        LazyLock::new(|| rules(TextKind::Code)),
        LazyLock::new(|| rules(TextKind::Literal)),
    ];
    let mut redacted = Cow::Borrowed(text);
    if may_hold_secret(text) {
        for rule in RULES[prose as usize].iter() {
            if let Cow::Owned(changed) = rule.replace_all(&redacted, masked)
                && changed != redacted
            {
                redacted = changed.into();
            }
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
    if ["", "?", "%s"].contains(&value) || ["${", "{{", MASK].iter().any(|start| value.starts_with(start)) {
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
