//! Addresses: masking inside URLs alone, and dropping a login and parameters altogether.

use std::borrow::Cow;

use super::{TextKind, redact, redact_as};

/// Masks only what stands inside a URL, so that SQL stays SQL and JSON stays JSON. An import sends nothing else.
pub fn redact_urls(text: &str) -> Cow<'_, str> {
    let mut redacted = String::new();
    let mut copied = 0;
    let mut read = 0;
    while let Some(separator) = text[read..].find("://").map(|at| read + at) {
        let start = read + text[read..separator].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len();
        let url = url_at_start(&text[start..]);
        read = start + url.len();
        if url.contains(['@', '='])
            && let Cow::Owned(changed) = redact_as(TextKind::Url, url)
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
            ("$$s3://k:s@b?token=t0ken$$; password=x", "$$s3://k:***@b?token=***$$; password=x"),
            (r#"{"a":"https://h?key=k3yk3yk3y\n","b":"x@y"}"#, r#"{"a":"https://h?key=***\n","b":"x@y"}"#),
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
