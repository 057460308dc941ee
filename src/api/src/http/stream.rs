//! Answers as a stream over HTTP: graphql-sse's events on separate connections, or Apollo's multipart subscriptions.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};

use super::caller::Caller;
use crate::call::{Call, error};
use crate::execution::Answer;

/// Proxies close connections that seem idle.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub enum Framing {
    Events,
    Parts,
}

impl Framing {
    fn media_type(self) -> &'static str {
        match self {
            Self::Events => "text/event-stream",
            Self::Parts => "multipart/mixed; boundary=\"graphql\"; subscriptionSpec=1.0",
        }
    }

    /// It gets the headers through proxies at once.
    fn opening(self) -> String {
        match self {
            Self::Events => ": open\n\n".into(),
            Self::Parts => "\r\n--graphql".into(),
        }
    }

    fn heartbeat(self) -> String {
        match self {
            Self::Events => ":\n\n".into(),
            Self::Parts => part("{}"),
        }
    }

    /// An event's id is its change's cursor.
    fn next(self, answer: &Answer, cursor: Option<String>) -> String {
        let json = serde_json::to_string(answer).unwrap_or_default();
        let id = cursor.map(|cursor| format!("id: {cursor}\n")).unwrap_or_default();
        match self {
            Self::Events => format!("event: next\ndata: {json}\n{id}\n"),
            Self::Parts => part(&format!("{{\"payload\":{json}}}")),
        }
    }

    fn end(self) -> String {
        match self {
            // A browser drops an event that has no `data` line, and clients read any data as an answer.
            Self::Events => "event: complete\ndata:\n\n".into(),
            Self::Parts => "--\r\n".into(),
        }
    }
}

fn part(json: &str) -> String {
    format!("\r\nContent-Type: application/json\r\n\r\n{json}\r\n--graphql")
}

pub fn respond(framing: Framing, call: &Arc<Call>, caller: Caller, answers: BoxStream<'static, Answer>) -> Response {
    let service = call.service.clone();
    let state = Some((answers, call.clone(), async move { caller.denial(&service).await }.boxed()));
    let frames = stream::unfold(state, move |state| async move {
        let (mut answers, call, mut denial) = state?;
        let frame = tokio::select! {
            biased;
            // Without its end, the client comes back and goes on from its last event.
            () = call.service.stopped() => return None,
            why = &mut denial => {
                let refusal = Answer::refused(error("UNAUTHENTICATED", why).into_server_error(Default::default()));
                return Some((framing.next(&refusal, None), None));
            }
            answer = answers.next() => match answer {
                None => return Some((framing.end(), None)),
                Some(answer) => {
                    let is_change = answer.errors.is_empty();
                    framing.next(&answer, call.last_event.lock().clone().filter(|_| is_change))
                }
            },
            () = tokio::time::sleep(HEARTBEAT) => framing.heartbeat(),
        };
        Some((frame, Some((answers, call, denial))))
    });
    let body = Body::from_stream(stream::iter([framing.opening()]).chain(frames).map(Ok::<_, Infallible>));
    ([(header::CONTENT_TYPE, framing.media_type())], body).into_response()
}
