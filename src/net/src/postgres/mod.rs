//! Connecting to PostgreSQL, with TLS as libpq has it. `docs/reference/postgresql-tls.md` gives the rules.

mod settings;
mod verifier;

use std::time::Duration;

use anyhow::anyhow;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::settings::{Mode, TlsSettings};

pub type Connection = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

pub struct Connector {
    pub config: Config,
    tls: MakeRustlsConnect,
    /// A later one is tried if the one before it fails.
    attempts: &'static [SslMode],
}

impl Connector {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        let (settings, url) = TlsSettings::take_from(url);
        // The parser's message may quote the password.
        let mut config: Config =
            url.parse().map_err(|_| anyhow!("the URL must be like postgres://USER@HOST:5432/DATABASE"))?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(10));
        }
        config.application_name("lineage").channel_binding(settings.channel_binding()?);

        let hosts = config.get_hosts();
        let is_local_socket = !hosts.is_empty() && !hosts.iter().any(|host| matches!(host, Host::Tcp(_)));
        let mode = if is_local_socket { Mode::Disable } else { settings.mode()? };
        let attempts: &[_] = match mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => &[SslMode::Require],
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(settings.client_config(mode)?), attempts })
    }

    pub async fn connect(&self) -> Result<(Client, Connection), Error> {
        let attempt = async |mode: SslMode| self.config.clone().ssl_mode(mode).connect(self.tls.clone()).await;
        match (attempt(self.attempts[0]).await, self.attempts.get(1)) {
            (Err(error), Some(mode)) if depends_on_tls(&error) => attempt(*mode).await.map_err(|_| error),
            (outcome, _) => outcome,
        }
    }
}

/// The handshake failed, or the server's rules do not admit such a connection.
fn depends_on_tls(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    cause.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>())
        || error.code() == Some(&tokio_postgres::error::SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}
