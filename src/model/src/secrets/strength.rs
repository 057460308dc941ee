//! Which names are those of secrets, and what their values must look like to count.

use super::values::{is_code, is_path, looks_random};

/// How surely a name is that of a secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Only as a parameter of a URL.
    Parameter,
    /// Only if its value looks random, since most such names are ordinary.
    Possible,
    /// It is also an ordinary name of a column or a partition.
    Likely,
    Sure,
}

/// How names end, without their case and separators.
const SURE: &str = "password passwd passphrase pwd \
    apikey accesskeyid encryptionkey functionskey privatekey saskey secretaccesskey secretkey sharedaccesskey signingkey \
    subscriptionkey symmetrickey apisecret appsecret clientsecret consumersecret keysecret secretstring secretvalue \
    accesstoken apitoken authtoken awstoken bearertoken privatetoken refreshtoken sastoken securitytoken sessiontoken \
    accesssignature amzcredential amzsignature googcredential googsignature authuserinfo";
const LIKELY: &str =
    "accesskey accountkey authkey credential credentials fernetkey licensekey masterkey secret signature token";
/// Hadoop's settings go on with an account's name.
pub const SURE_INSIDE: [&str; 3] = ["azure.account.key.", "azure.sas.", ".client.secret."];

/// Before `key`, these make it a row's or a file's.
const DATA_KEYS: &str = "blob business cache cluster customer dist file foreign group hash idempotency issue join \
    message natural object order partition primary product project record routing row s3 shard sort surrogate unique";
/// Before `pass`, these make it a ticket or a round.
const OTHER_PASSES: &str = "annual band boarding bus by day final first gate high last low multi season second single";
/// After a secret's name, these say which one it is.
const VARIANTS: &str = "b64 base base64 ci db dev development live local new old prd prod production qa ro rw stage \
    staging stg test uat";
/// After a secret's name or under it, these say something about it.
const ASPECTS: &str = "address age algorithm arn at changed col column count date days description enabled encoding \
    endpoint env expiration expires expiry field file format hash hint host id label length method mode name path \
    policy port prefix prompt provider ref region required reset scope status stdin time title ttl type uri url user \
    username var version";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|own| own.eq_ignore_ascii_case(word))
}

pub fn is_aspect(word: &str) -> bool {
    is_among(ASPECTS, word)
}

impl Strength {
    pub fn of(name: &str) -> Option<Self> {
        let name = name.trim_end_matches(['_', '-']);
        let lower = name.to_ascii_lowercase();
        Self::of_ending(&lower).or_else(|| Self::before_suffix(&lower, !name.contains(char::is_lowercase)))
    }

    fn of_ending(lower: &str) -> Option<Self> {
        let plain = lower.trim_end_matches(|c: char| c.is_ascii_digit()).replace(['_', '-', '.'], "");
        let ends_as = |endings: &str| endings.split(' ').any(|ending| plain.ends_with(ending));
        if ends_as(SURE) || SURE_INSIDE.iter().any(|part| lower.contains(part)) {
            return Some(Self::Sure);
        } else if ends_as(LIKELY) {
            return Some(Self::Likely);
        }
        let mut words = lower.rsplit(['_', '-', '.']);
        match (words.next()?, words.next().unwrap_or_default()) {
            ("pass", before) if is_among(OTHER_PASSES, before) => Some(Self::Possible),
            ("pass" | "pw", _) => Some(Self::Likely),
            ("key", before) => (!is_among(DATA_KEYS, before)).then_some(Self::Possible),
            _ => matches!(&*plain, "sig" | "auth" | "code").then_some(Self::Parameter),
        }
    }

    /// `DB_PASSWORD_PROD`, `SECRET_KEY_BASE`
    fn before_suffix(lower: &str, is_upper_case: bool) -> Option<Self> {
        const MAX_WORDS: usize = 2;
        let mut stem = lower;
        let mut is_variant = true;
        for _ in 0..MAX_WORDS {
            let word;
            (stem, word) = stem.rsplit_once(['_', '-']).filter(|(_, word)| !is_aspect(word))?;
            is_variant &= is_among(VARIANTS, word) || word.bytes().all(|byte| byte.is_ascii_digit());
            match Self::of_ending(stem) {
                None | Some(Self::Parameter) => {}
                Some(strength) if is_variant => return Some(strength.min(Self::Likely)),
                Some(Self::Sure) => return Some(if is_upper_case { Self::Likely } else { Self::Possible }),
                Some(_) => return is_upper_case.then_some(Self::Possible),
            }
        }
        None
    }

    /// Whether a name of this strength may have the value as its secret. A person can choose any password, but keys
    /// and tokens are made by machines.
    pub fn admits(self, name: &str, value: &str) -> bool {
        let name = name.trim_start_matches('-').to_ascii_lowercase();
        let is_count = |digits| value.len() <= digits && value.bytes().all(|byte| byte.is_ascii_digit());
        match self {
            _ if is_among("true false", value) => false,
            Self::Possible => looks_random(value),
            Self::Parameter => name != "code" || looks_random(value),
            Self::Likely if name.ends_with("key") || name.ends_with("token") => {
                !(value.len() < 4 || is_count(7) || is_code(value) || is_path(value))
            }
            Self::Likely => !(is_path(value) || (name == "pass" && is_count(5))),
            Self::Sure => !(is_among("pwd oldpwd", &name) && value.starts_with('/') && is_path(value)),
        }
    }
}
