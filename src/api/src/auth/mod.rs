//! Who is asking: making and verifying tokens. What they may then do is `lineage_core::policy`.

mod jwks;
mod settings;
mod signing;
mod tokens;

pub use self::settings::{AuthSettings, one_a_line};
pub use self::signing::{issue_token, own_key_of, token_id};
pub use self::tokens::{AuthError, Authenticator};
