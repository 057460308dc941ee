//! Secrets in logins, headers, commands and SQL's statements about users, and tokens that show what they are.

use std::sync::OnceLock;

use regex::bytes::Regex;

use super::Secret;
use super::TextKind::{self, Code, Expression, Literal, Plain, Sql, Url};

/// In a pattern, case does not count, and the last group that matches is the secret. These stand for pieces.
const PIECES: [(&str, &str); 3] = [
    // Between a command's words, in a shell or in a list of them.
    ("{gap}", r#"\\?["'], *\\?["']| +"#),
    // A command's other words.
    ("{words}", r#"[^\n;|]*?[\s'"]"#),
    ("{value}", r#"''([^'\s][^']*)''|'([^'\n]+)'|"([^"\n]+)"|([^\s;'"\\-][^\s;'"\\]*)"#),
];

struct Rule {
    /// A text that holds none of these is not searched.
    hints: &'static [&'static str],
    kinds: &'static [TextKind],
    pattern: &'static str,
    regex: OnceLock<Regex>,
}

const fn rule(hints: &'static [&'static str], kinds: &'static [TextKind], pattern: &'static str) -> Rule {
    Rule { hints, kinds, pattern, regex: OnceLock::new() }
}

const URLS: &[TextKind] = &[Plain, Code, Expression, Literal, Url];
const TEXTS: &[TextKind] = &[Plain, Code, Expression, Literal];
const STATEMENTS: &[TextKind] = &[Plain, Code, Literal, Sql];

static TOKENS: Rule = rule(
    &["eyj", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk-", "_live_", "dapi", "aiza", "hf_"],
    URLS,
    r"(?x-i)\b( eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,} | (?:gh[pos]_|hf_)[A-Za-z0-9]{30,} | github_pat_\w{30,}
        | glpat-[\w-]{20,} | xox[abprs]-[0-9][\w-]{10,} | sk-(?:[a-z0-9]+-)*[a-z0-9]*[A-Z][\w-]{20,} | [sr]k_live_\w{16,}
        | dapi[0-9a-f]{32} | AIza[\w-]{35} )",
);

static RULES: [Rule; 22] = [
    // `https://user:password@host`, where a password may hold a `/` that no port comes before.
    rule(&["@"], URLS, r#"://[^\s/:'"@\[]*:([^\s/'"]*|(?:/|[0-9]*[^\s/'"0-9])[^\s'"@]*(?:@[^\s/'"?;,@]*)*)@"#),
    // On the web, a lone user name is how tokens are given.
    rule(&["@"], URLS, r#"https?://([^\s/:'"?]+)@"#),
    rule(&["@"], TEXTS, r#"(?:^|[\s'"])([a-z0-9_.-]+:[^\s/'"][^\s'"]*)@(?:tcp\(|[a-z0-9.-]+:[0-9])"#),
    rule(&["oracle:"], TEXTS, r#"oracle:(?:thin|oci):([^\s/@'"]+/[^\s'"]+)@"#),
    rule(&["hooks"], URLS, r"(?:hooks\.slack\.com/(?:services|workflows)|discord\.com/api/webhooks)/([\w/-]+)"),
    rule(
        &["authorization"],
        TEXTS,
        r#"(?x) authorization \\?["']?\]?\ ? (?: [:=]\ ?f?\\?["']? | ,\ ?\\?["'] )
            (?: (?:bearer|basic|token|apikey|key|bot|negotiate|ntlm|splunk|ssws)\ + (?:token=\\?")? ([\w.~+/=:-]{4,})
              | ([a-z_-]*[0-9][\w.~+/=-]{7,}) )"#,
    ),
    rule(&["bearer "], TEXTS, r"bearer ([a-z_.-]*[0-9][\w.~+/=-]{7,})"),
    rule(&["cookie"], TEXTS, r#"\bcookie\\?["']?: ?\\?["']?[\w.-]+=([^\r\n'"\\]+)"#),
    rule(&["private key"], TEXTS, r#"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----([^'"-]+(?:-[^'"-]+)*)"#),
    rule(&["auth"], &[Plain, Code], r#"auth ?= ?\([^,()]+, *(?:'([^']+)'|"([^"]+)")"#),
    // Commands whose flag for a password is one letter.
    rule(&["mysql", "mariadb"], TEXTS, r"\b(?:mysql|mariadb)[a-z-]*\b{words}(?-i:-p){value}"),
    rule(&["sqlcmd", "bcp", "osql", "isql"], TEXTS, r"\b(?:sqlcmd|bcp|osql|isql)\b{words}(?-i:-P){gap}?{value}"),
    rule(
        &["sshpass", "beeline", "cqlsh", "mongo", "login"],
        TEXTS,
        r"(?x) \b (?: sshpass {gap} | (?:beeline|cqlsh|mongo[a-z]*|(?:docker|az|podman){gap}login) \b {words} )
            (?-i:-p) {gap} {value}",
    ),
    rule(
        &["redis-cli", "vsql", "ldap"],
        TEXTS,
        r"\b(?:redis-cli\b{words}-a|(?:vsql|ldap[a-z]+)\b{words}(?-i:-w)){gap}{value}",
    ),
    rule(
        &["curl", "lftp", "smbclient"],
        TEXTS,
        r#"\b(?:curl|lftp|smbclient)\b{words}(?:-[a-z]*u|--(?:proxy-)?user)(?:{gap}|=)?\\?["']?[^\s:,%'"]*[:,%]([^\s'"\\]+)"#,
    ),
    rule(
        &["sqlplus", "sqlldr", "expdp", "impdp", "rman "],
        TEXTS,
        r#"(?x) \b (?:sqlplus|sqlldr|expdp|impdp|rman) (?: {gap} (?:-[a-z]+|target) )* {gap}
            (?:userid=)? \\?["']? [\w$]+ / ([^\s@'"\\]+)"#,
    ),
    // SQL, where these need no quotes.
    rule(
        &["conn"],
        STATEMENTS,
        r#"(?m)^\s*conn(?:ect)? +[\w$#]+/"?([^\s@;'"]+)|\bconn(?:ect)? +[\w$#]+/"?([^\s@;'"]+)"?@"#,
    ),
    rule(&[".logon"], STATEMENTS, r"\.logon\s+[^\s,]+\s*,\s*([^\s,;]+)"),
    rule(
        &["identified"],
        STATEMENTS,
        r"(?x) \b (?: (?:create|alter|set|administer) \s+ (?:\w+\s+){0,4}? (?:user|role|link|key|keystore) | grant ) \b [^;]*?
            \s identified \s+ (?: (?:with|via) \s+ \S+ \s+ )? (?:by|as|using) \s+ (?: (?:values|password) \s+ )? {value}",
    ),
    rule(
        &["password"],
        STATEMENTS,
        r"\b(?:set\s+password\s+for\s+[^\s=]+\s*=\s*|(?:create|modify|alter)\s+(?:user|login)\b[^;]*?\bpassword\s*=\s*(?:N\b)?){value}",
    ),
    rule(
        &["password", "key", "secret", "token"],
        &[Sql, Literal, Code],
        r"(?x) \b set \s+ (?: hive(?:var|conf):[\w.-]* | (?:[\w-]+\.){2,}[\w-]* )
            (?: password | token | (?: (?:secret|access|account|api)[._]?key | secret ) (?:\.[\w.-]+)? ) \s*=\s* {value}",
    ),
    rule(&["openrowset"], STATEMENTS, r"\bopenrowset\s*\([^,]+,\s*N?'[^']*'\s*;\s*N?'[^']*'\s*;\s*N?'([^']+)'"),
];

impl Rule {
    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let mut pattern = format!("(?i-u){}", self.pattern);
            for (name, piece) in PIECES {
                pattern = pattern.replace(name, &format!("(?-x:{piece})"));
            }
            Regex::new(&pattern).expect("the patterns are valid")
        })
    }

    fn find(&self, kind: TextKind, text: &str, lower: &str, found: &mut Vec<Secret>) {
        if !self.kinds.contains(&kind) || !self.hints.iter().any(|hint| lower.contains(hint)) {
            return;
        }
        let matches = self.regex().captures_iter(text.as_bytes());
        let places = matches.filter_map(|groups| Some(groups.iter().flatten().last()?.range()));
        // What ends in a bracket is a call, which takes the secret.
        let places = places.filter(|place| text.get(place.clone()).is_some_and(|value| !value.ends_with('(')));
        found.extend(places.map(|place| Secret { place, is_sure: true }));
    }
}

pub fn find_tokens(kind: TextKind, text: &str, lower: &str, found: &mut Vec<Secret>) {
    TOKENS.find(kind, text, lower, found);
}

pub fn find(kind: TextKind, text: &str, lower: &str, found: &mut Vec<Secret>) {
    for rule in &RULES {
        rule.find(kind, text, lower, found);
    }
}
