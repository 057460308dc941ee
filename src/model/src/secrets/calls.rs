//! Secrets that functions take by position.

use std::ops::Range;

use super::Secret;
use super::named::last_word;
use super::values::quoted;

/// No function here takes a secret later, or after more bytes of other arguments.
const MAX_ARGUMENTS: usize = 6;
const MAX_LENGTH: usize = 4 << 10;

/// Which of a call's arguments are secrets. Each is given by its text, if it is a string.
type Positions = fn(&[Option<&str>]) -> Range<usize>;

#[rustfmt::skip]
fn positions(function: &str) -> Option<Positions> {
    Some(match function {
        // ClickHouse's table functions and engines.
        "s3" | "s3queue" | "gcs" | "oss" | "cosn" | "deltalake" | "iceberg" | "icebergs3" | "hudi" => {
            |arguments| after_key_id(arguments, 1)
        }
        "s3cluster" | "deltalakecluster" | "icebergs3cluster" | "hudicluster" => |arguments| after_key_id(arguments, 2),
        "mysql" | "postgresql" | "mongodb" | "materializedmysql" | "materializedpostgresql" | "remote"
        | "remotesecure" => |arguments| if arguments.len() == 4 { 3..4 } else { 4..5 },
        "azureblobstorage" | "azurequeue" | "deltalakeazure" | "icebergazure" => {
            |arguments| if arguments.get(3).is_some_and(is_format) { 0..0 } else { 4..5 }
        }
        // ClickHouse names the mode first.
        "encrypt" | "decrypt" | "trydecrypt" | "try_decrypt" | "aes_encrypt_mysql" | "aes_decrypt_mysql" => {
            |arguments| if arguments[0].is_some_and(|mode| mode.starts_with("aes-")) { 2..3 } else { 1..2 }
        }
        "pgp_sym_encrypt" | "pgp_sym_decrypt" | "pgp_sym_encrypt_bytea" | "pgp_sym_decrypt_bytea" | "encrypt_iv"
        | "decrypt_iv" | "aes_encrypt" | "aes_decrypt" | "try_aes_decrypt" | "des_encrypt" | "des_decrypt" | "hmac"
        | "httpbasicauth" | "httpdigestauth" | "basicauthentication" | "login" => |_| 1..2,
        "pgp_pub_decrypt" | "pgp_pub_decrypt_bytea" | "getconnection" | "redis" => |_| 2..3,
        "encryptbypassphrase" | "decryptbypassphrase" | "crypt" | "password" | "old_password"
        | "setpassword" => |_| 0..1,
        _ => return None,
    })
}

/// The key and any session token, unless a format stands in the place of the key's id.
fn after_key_id(arguments: &[Option<&str>], id: usize) -> Range<usize> {
    let credentials = arguments.iter().skip(id).take(3).take_while(|argument| !is_format(argument)).count();
    id + 1..id + credentials
}

fn is_format(argument: &Option<&str>) -> bool {
    const FORMATS: &str = "Arrow Avro BSON CSV Custom JSON LineAsString MsgPack NOSIGN Native ORC Parquet Protobuf \
                           RawBLOB Regexp RowBinary TSKV TSV TabSeparated Template Values auto csv json parquet";
    argument.is_some_and(|text| FORMATS.split(' ').any(|format| text.starts_with(format)))
}

pub fn find(text: &str, lower: &str, found: &mut Vec<Secret>) {
    for (open, _) in text.match_indices('(') {
        let Some(positions) = positions(last_word(lower[..open].trim_end_matches(' '))) else { continue };
        let places = string_arguments(&text[..text.floor_char_boundary(open + MAX_LENGTH)], open + 1);
        let arguments: Vec<_> = places.iter().map(|place| Some(&text[place.clone()?])).collect();
        let secrets = positions(&arguments).filter_map(|position| places.get(position)?.clone());
        found.extend(secrets.map(|place| Secret { place, is_sure: true }));
    }
}

/// For each argument from `at` on, the place of its text if it is a string. There is at least one.
fn string_arguments(text: &str, mut at: usize) -> Vec<Option<Range<usize>>> {
    let mut arguments = vec![None];
    let mut depth = 0;
    let mut is_first_token = true;
    while let Some(next) = text[at..].chars().next().filter(|_| arguments.len() <= MAX_ARGUMENTS) {
        if let Some(place) = quoted(&text[at..]) {
            let closing_quotes = place.start - usize::from(next.is_ascii_alphabetic());
            if is_first_token && let Some(last) = arguments.last_mut() {
                *last = Some(at + place.start..at + place.end);
            }
            at += place.end + closing_quotes;
            is_first_token = false;
            continue;
        }
        match next {
            '(' | '[' => depth += 1,
            ')' | ']' if depth == 0 => break,
            ')' | ']' => depth -= 1,
            ',' if depth == 0 => arguments.push(None),
            _ => {}
        }
        is_first_token = (next == ',' && depth == 0) || (is_first_token && next.is_whitespace());
        at += next.len_utf8();
    }
    arguments
}
