//! Masking the passwords and tokens of URLs that stand in other text: SQL, descriptions, tags and messages.

use std::borrow::Cow;
use std::ops::Range;

/// A URL ends here in SQL, in prose and inside a JSON string.
const ENDS: &str = "'\"`\\<>";

/// Text that is JSON stays JSON, and the rest of each URL still serves as a link.
pub fn masked(text: &str) -> Cow<'_, str> {
    let mut masked = String::new();
    let mut copied = 0;
    let mut read = 0;
    while let Some(start) = text[read..].find("://").map(|at| read + at + "://".len()) {
        let is_web = ["http://", "https://"].iter().any(|scheme| text[..start].ends_with(scheme));
        let rest = &text[start..];
        let address = ["://", "*/", "$$"].iter().fold(rest, |rest, end| rest.split(end).next().unwrap_or(rest));
        let address = address.split(|c: char| c.is_whitespace() || ENDS.contains(c)).next().unwrap_or(address);
        for secret in secrets(address, is_web) {
            masked.extend([&text[copied..start + secret.start], "***"]);
            copied = start + secret.end;
        }
        read = start + address.len();
    }
    if copied == 0 { text.into() } else { (masked + &text[copied..]).into() }
}

/// In order, within what follows a URL's scheme.
fn secrets(address: &str, is_web: bool) -> Vec<Range<usize>> {
    let mut found = Vec::from_iter(in_login(address, is_web));
    let mut at = found.first().map_or(0, |password| password.end);
    for (number, piece) in address[at..].split(['?', '&', ';', '#']).enumerate() {
        if let Some((name, _)) = piece.split_once('=').filter(|_| number > 0)
            && names_secret(name)
        {
            found.push(at + name.len() + 1..at + piece.len());
        }
        at += piece.len() + 1;
    }
    // A placeholder is no secret, and may still be filled in.
    found.retain(|secret| !secret.is_empty() && !address[secret.clone()].starts_with(['$', '{']));
    found
}

/// The password; or on the web a lone user name, which is how tokens are given there.
fn in_login(address: &str, is_web: bool) -> Option<Range<usize>> {
    let start = &address[..address.find(['/', '?', '#', ';', '[']).unwrap_or(address.len())];
    let Some(password) = start.find(':').map(|colon| colon + 1).filter(|at| !is_port(&address[*at..])) else {
        return start.rfind('@').filter(|_| is_web).map(|user| 0..user);
    };
    let first = password + address[password..].find('@')?;
    let host_end = address[first..].find(['/', '?', ';']).map_or(address.len(), |end| first + end);
    Some(password..address[..host_end].rfind('@')?)
}

fn names_secret(parameter: &str) -> bool {
    let name = parameter.to_ascii_lowercase().replace(['_', '-'], "");
    matches!(&*name, "key" | "sig") || lineage_model::names_secret(&name, false)
}

fn is_port(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.len() < text.len() && (rest.is_empty() || rest.starts_with(['/', '?', ';', ',']))
}
