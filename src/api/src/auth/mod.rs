//! Who is asking: signing in, and making and verifying tokens. What they may then do is `lineage_core::policy`.

mod claims;
mod jwks;
mod provider;
mod settings;
mod sign_in;
mod signing;
mod tokens;

pub use self::settings::{AuthSettings, one_a_line};
pub use self::sign_in::{Proof, SignedIn, Start, Started};
pub(crate) use self::sign_in::{SignInError, waiting_port};
pub use self::signing::{issue_token, own_key_of, token_id};
pub(crate) use self::tokens::Verifier;
pub use self::tokens::{AuthError, Authenticator};
