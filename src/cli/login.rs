//! `lineage login` and `lineage logout`

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use lineage_api::auth::{Proof, Start, Started};
use lineage_model::quoted;
use serde_json::json;

use super::client::{server_url, unsigned};
use super::output::tell;
use super::sessions::{Sessions, post};
use super::{Options, Status, print};

const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct Login {
    /// Only print the address to open
    #[arg(long)]
    no_browser: bool,
}

impl Login {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let url = server_url(options)?;
        let server = unsigned(options, &url);
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let redirect_uri = format!("{url}/auth/callback");
        let start =
            Start { redirect_uri: redirect_uri.clone(), port: Some(listener.local_addr()?.port()), afresh: false };
        let Started { url: page, state, verifier } = post(&server, "/auth/start", &start)?;
        eprintln!(
            "Sign in at:\n  {page}\nIf your browser is on another machine, paste the address that it ends on here."
        );
        if !self.no_browser {
            open::that_detached(&page).ok();
        }
        let code = await_code(listener, &state)?;
        let signed_in = post(&server, "/auth/token", &Proof::Code { code, verifier, redirect_uri })?;
        let session = Sessions::open()?.insert(&url, signed_in)?;
        if std::env::var_os("LINEAGE_URL").is_none() && options.url.is_some() {
            tell("note", &format!("commands use this session when they are given --url {url}, or LINEAGE_URL"));
        }
        print(&format!("Signed in to {url} as {}\n", session.name))
    }
}

pub fn logout(options: &Options) -> anyhow::Result<Status> {
    let url = server_url(options)?;
    let Some(session) = Sessions::open()?.remove(&url)? else { bail!("you are not signed in to {url}") };
    let end = |renewal| unsigned(options, &url).post("/auth/end", &json!({ "renewal": renewal }).to_string());
    if let Some(Err(error)) = session.renewal.map(end) {
        tell("warning", &format!("the session is gone from this machine, but the provider was not told: {error:#}"));
    }
    print(&format!("Signed out of {url}\n"))
}

/// The provider's answer comes from the browser, or is pasted. One with another state is not ours.
fn await_code(listener: TcpListener, state: &str) -> anyhow::Result<String> {
    let (sender, addresses) = channel();
    let pasted = sender.clone();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| pasted.send(line)));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // Browsers open connections that they do not use.
            let sender = sender.clone();
            std::thread::spawn(move || answer_browser(&stream, &sender));
        }
    });
    loop {
        let address = addresses.recv_timeout(TIMEOUT).context("nobody signed in within ten minutes")?;
        let query = address.split_once('?').map_or("", |(_, query)| query.trim());
        let field =
            |name: &str| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|it| it.1);
        match (field("code"), field("error_description").or(field("error"))) {
            _ if field("state").as_deref() != Some(state) => {}
            (Some(code), _) => return Ok(code.into()),
            (None, why) => bail!("the sign-in provider refused: {}", quoted(&why.unwrap_or_default())),
        }
    }
}

fn answer_browser(mut stream: &std::net::TcpStream, addresses: &Sender<String>) -> anyhow::Result<()> {
    let head = BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = head.take(100).collect();
    let address = head.first().and_then(|line| line.split(' ').nth(1)).context("it is no request")?;
    let text = "You can close this page, and go back to your terminal.\n";
    write!(
        stream,
        "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}",
        text.len()
    )?;
    Ok(addresses.send(address.to_owned())?)
}
