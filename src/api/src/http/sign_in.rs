//! The routes of signing in. They ask for no token.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::HttpError;
use crate::Service;
use crate::auth::{SignInError, Verifier, waiting_port};

/// Room for a session with some hundreds of groups.
const MAX_BODY: usize = 128 << 10;

impl From<SignInError> for HttpError {
    fn from(error: SignInError) -> Self {
        match error {
            SignInError::NotOffered => {
                let message = "this server has no sign-in; it needs `issuer` and `client_id` under [auth]";
                Self::new(StatusCode::NOT_FOUND, "NOT_FOUND", message)
            }
            SignInError::Refused(why) => Self::unauthenticated(why),
            SignInError::Failed(error) => {
                let error = Self::new(StatusCode::BAD_GATEWAY, "PROVIDER_FAILED", format!("{error:#}"));
                tracing::warn!("someone could not sign in: {}", error.message);
                error
            }
        }
    }
}

fn verifier(service: &Service) -> Result<Arc<Verifier>, SignInError> {
    service.authenticator.as_ref().map(|authenticator| authenticator.verifier()).ok_or(SignInError::NotOffered)
}

async fn read<T: DeserializeOwned>(service: &Service, body: Body) -> Result<T, HttpError> {
    let bytes = tokio::time::timeout(service.settings.limits.time, axum::body::to_bytes(body, MAX_BODY)).await;
    let bytes =
        bytes.ok().and_then(Result::ok).ok_or_else(|| HttpError::bad_request("the body did not arrive whole"))?;
    serde_json::from_slice(&bytes).map_err(|error| HttpError::bad_request(format!("the body is not valid: {error}")))
}

fn uncached(response: impl IntoResponse) -> Response {
    ([(header::CACHE_CONTROL, "no-store"), (header::REFERRER_POLICY, "no-referrer")], response).into_response()
}

pub async fn offer(State(service): State<Arc<Service>>) -> Json<Value> {
    Json(json!({ "signIn": verifier(&service).is_ok_and(|verifier| verifier.offers_sign_in()) }))
}

pub async fn start(State(service): State<Arc<Service>>, body: Body) -> Result<Response, HttpError> {
    let start = read(&service, body).await?;
    Ok(uncached(Json(verifier(&service)?.start(&start).await?)))
}

/// Passes the provider's answer on to whoever holds its verifier: a command on the browser's machine, or the explorer.
/// So the provider needs to know only this one address.
pub async fn callback(RawQuery(answer): RawQuery) -> Response {
    let answer = answer.unwrap_or_default();
    let state = url::form_urlencoded::parse(answer.as_bytes()).find(|(key, _)| key == "state");
    uncached(Redirect::to(&match state.and_then(|(_, state)| waiting_port(&state)) {
        Some(port) => format!("http://127.0.0.1:{port}/?{answer}"),
        None => format!("../#{answer}"),
    }))
}

pub async fn token(State(service): State<Arc<Service>>, body: Body) -> Result<Response, HttpError> {
    let proof = read(&service, body).await?;
    Ok(uncached(Json(verifier(&service)?.sign_in(&proof).await?)))
}

pub async fn end(State(service): State<Arc<Service>>, body: Body) -> Result<Json<Value>, HttpError> {
    #[derive(Deserialize)]
    struct End {
        renewal: String,
    }
    let End { renewal } = read(&service, body).await?;
    verifier(&service)?.sign_out(&renewal).await?;
    Ok(Json(json!({})))
}
