//! Secrets in logins, headers, commands and SQL's statements about users, and tokens that show what they are.

use std::sync::OnceLock;

use regex::bytes::Regex;

use super::Secret;
use super::TextKind::{self, Code, Expression, Literal, Plain, Sql, Url};

/// In a pattern, case does not count, and each group that matches is a secret. These stand for pieces.
const PIECES: [(&str, &str); 3] = [
    // Between a command's words, in a shell or in a list of them.
    ("{gap}", r#"\\?["'], *\\?["']|(?:[ \t]|[\\`^]\r?\n)+"#),
    // A command's other words, on any lines that it is continued over.
    ("{words}", r#"(?:[^\n;|]|[\\`^]\r?\n)*?[\s'"]"#),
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

static RULES: [Rule; 32] = [
    // `https://user:password@host`, where a password may hold a `/` that no port comes before.
    rule(&["@"], URLS, r#":\\?/\\?/[^\s/:'"@\[]*:([^\s/'"]*|(?:/|[0-9]*[^\s/'"0-9])[^\s'"@]*(?:@[^\s/'"?;,@]*)*)@"#),
    // One with a quote in it, or with spaces if what follows is surely an address.
    rule(
        &["@"],
        TEXTS,
        r#"(?x) ://[\w.%+-]+: (?: ( [^\s/'"@]+ (?:'{1,2}[^\s/'"@,|+&]+){1,3} ) @\w
            | ( [0-9]*[^\s/'"@,0-9][^\s/'"@,]* (?:\ [^\s/'"@,|+&]+){1,4} ) @[\w.-]+(?:/|:[0-9]) )"#,
    ),
    // An address inside another's parameter.
    rule(
        &["%3"],
        URLS,
        r"(?x) %3A%2F%2F[\w.+-]*%3A ((?:[\w.~+!*-]|%25)+) %40
            | (?:password|passwd|pwd|api_?key)%3D ((?:[\w.~+!*-]|%2[5BF]|%3D)+)
            | (?:secret|token|sig|signature)%3D ((?:[\w.~+!*-]|%2[5BF]|%3D){8,})",
    ),
    // On the web, a lone user name is how tokens are given.
    rule(&["@"], URLS, r#"https?://([^\s/:'"?]+)@"#),
    rule(&["@"], TEXTS, r#"(?:^|[\s'"])([a-z0-9_.-]+:[^\s/'"][^\s'"]*)@(?:tcp\(|[a-z0-9.-]+:[0-9])"#),
    rule(&["oracle:"], TEXTS, r#"oracle:(?:thin|oci):([^\s/@'"]+/[^\s'"]+)@"#),
    rule(&["@"], TEXTS, r#"(?:^|[\s'"=])[\w$#]+/([^\s/@'"]+)@(?://|\(description|[\w.-]+:[0-9]+[/:]\w)"#),
    rule(
        &["hook", "telegram"],
        URLS,
        r"(?x) (?: hooks\.slack\.com/(?:services|workflows|triggers) | discord(?:app)?\.com/api/webhooks
                 | office(?:365)?\.com/webhook(?:b2)? | hooks\.zapier\.com/hooks/catch ) / ([\w@/-]+)
            | api\.telegram\.org/(?:file/)?bot[0-9]+:([\w-]+)",
    ),
    rule(
        &["authorization"],
        TEXTS,
        r#"(?x) authorization \\?["']?\]?\ ? (?: [:=]\ ?f?\\?["']? | ,\ ?\\?["'] )
            (?: (?:bearer|basic|token|apikey|key|bot|negotiate|ntlm|splunk|ssws|snowflake)\ +
                (?: token=\\?" | ["']\s*[&+]\s*["'] )? ([\w.~+/=:-]{4,}|\*{3})
              | ([a-z_-]*[0-9][\w.~+/=-]{7,}) )"#,
    ),
    rule(&["bearer "], TEXTS, r"bearer ([a-z_.-]*[0-9][\w.~+/=-]{7,})"),
    rule(&["cookie"], TEXTS, r#"\bcookie\\?["']?: ?\\?["']?[\w.-]+=([^\r\n'"\\]+)"#),
    rule(
        &["password", "pwd"],
        &[Plain, Code],
        r#"(?x) (?:password|pwd)=["']\s*[&+]\s*["']([^\s'";&]+)
            | <[\w:]+\s+value="([^"]+)"\s+(?:name|key)="[\w.-]*(?:password|pwd)"
            | \becho\ +(?:-n\ +)?["']?([^\s'"|]+)["']?\ *\|[^\n|;]*--password-stdin"#,
    ),
    rule(&["private key"], TEXTS, r#"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----([^'"-]+(?:-[^'"-]+)*)"#),
    rule(&["auth"], &[Plain, Code], r#"auth ?= ?\([^,()]+, *(?:'([^']+)'|"([^"]+)")"#),
    // Commands whose flag for a password is one letter.
    rule(&["mysql", "mariadb"], TEXTS, r"\b(?:mysql|mariadb)[a-z-]*\b{words}(?-i:-p){value}"),
    rule(
        &["htpasswd"],
        TEXTS,
        r"(?x) \b htpasswd {gap} (?-i: -[a-zA-Z]*(?:n[a-zA-Z]*b|b[a-zA-Z]*n)[a-zA-Z]* | -[a-zA-Z]*b[a-zA-Z]* {gap} \S+ )
            {gap} \S+ {gap} {value}",
    ),
    rule(&["<<<"], TEXTS, r"\bkinit\b[^\n;|<]*<<< *{value}"),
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
        &["curl"],
        TEXTS,
        r#"\bcurl\b{words}(?-i:-b|--cookie){gap}(?:\\?["'][\w.-]+=([^\r\n'"\\]+)|[\w.-]+=([^\s'"\\]+))"#,
    ),
    rule(
        &[" pass:", "-securestring"],
        TEXTS,
        r"-pass(?:in|out) pass:{value}|\bconvertto-securestring +(?:-string +)?{value}",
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
    rule(
        &["conn"],
        STATEMENTS,
        r"\bconnect\s+to\s+\S+\s+user\s+\S+\s+using\s+{value}(?:\s+new\s+{value}\s+confirm\s+{value})?",
    ),
    rule(
        &["sp_"],
        STATEMENTS,
        r"(?x) \b (?: sp_addlinkedsrvlogin \s+ (?: (?:N?'[^']*'|\w+) \s*,\s* ){4} | sp_addlogin \s+ (?:N?'[^']*'|\w+) \s*,\s*
                   | sp_password \s+ (?: N?'((?:[^']|'')+)' | null ) \s*,\s* ) N?'((?:[^']|'')+)'",
    ),
    rule(&[".logon"], STATEMENTS, r"\.logon\s+[^\s,]+\s*,\s*([^\s,;]+)"),
    rule(
        &["identified"],
        STATEMENTS,
        r"(?x) \b (?: (?:create|alter|set|administer) \s+ (?:\w+\s+){0,4}? (?:user|role|link|key|keystore) | grant ) \b [^;]*?
            \s identified \s+ (?: (?:with|via) \s+ \S+ \s+ )? (?:by|as|using) \s+ (?: (?:values|password) \s+ )? {value}
            (?: \s+ replace \s+ {value} )?",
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
        let places = matches.flat_map(|groups| Vec::from_iter(groups.iter().skip(1).flatten().map(|it| it.range())));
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
