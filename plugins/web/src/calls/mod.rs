//! Every call, as `POST /api/NAME` with JSON in and out. The one table gives the routes and the types.

mod bisect;
mod conversation;
mod demo;
mod installing;
mod models;
mod options;
mod panels;
mod plugins;
mod replies;
mod report;
mod sessions;
mod trajectory;
mod work;
mod workspaces;

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State, rejection::BytesRejection},
    http::{StatusCode, header},
    routing::{MethodRouter, post},
};
pub use bisect::Bisections;
pub use conversation::image_type;
use dsh_events::SessionId;
pub use panels::panels_of;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use ts_rs::TS;
pub use workspaces::RecentFiles;

use crate::{app::App, http::Refusal, typescript::Types};

/// This is twice what the largest context windows hold.
const LARGEST_INPUT: usize = 8 << 20;

macro_rules! calls {
    ($($name:literal => $call:path,)*) => {
        pub fn router() -> Router<Arc<App>> {
            Router::new()$(.route(concat!("/api/", $name), route($call)))*
        }

        pub fn describe(types: &mut Types) {
            $(signature(types, $name, $call);)*
        }
    };
}

calls! {
    "home/get" => workspaces::home,
    "workspace/add" => workspaces::add,
    "workspace/remove" => workspaces::remove,
    "workspace/folders" => workspaces::folders,
    "workspace/files" => workspaces::files,
    "workspace/commands" => workspaces::commands,
    "workspace/trust" => workspaces::trust,
    "workspace/set-trust" => workspaces::set_trust,

    "model/providers" => models::providers,
    "model/discover" => models::discover,
    "model/connect" => models::connect,
    "model/remove" => models::remove,
    "model/test" => models::test,
    "settings/set" => models::set,
    "demo/start" => demo::start,

    "session/chat" => conversation::chat,
    "session/send" => conversation::send,
    "session/unqueue" => conversation::unqueue,
    "session/configure" => conversation::configure,
    "session/wait" => conversation::wait,
    "session/stop" => conversation::stop,
    "session/resume" => conversation::resume,
    "session/panels" => panels::panels,
    "session/gesture" => panels::gesture,
    "session/command" => work::command,
    "session/changes" => work::changes,
    "session/prompts" => work::prompts,
    "job/list" => work::jobs,
    "ask/approve" => replies::approve,
    "ask/answer" => replies::answer,

    "session/list" => sessions::list,
    "session/search" => sessions::search,
    "session/rename" => sessions::rename,
    "session/delete" => sessions::delete,
    "session/fork" => sessions::fork,
    "session/preview-rewind" => sessions::preview_rewind,
    "session/rewind" => sessions::rewind,
    "session/compare" => sessions::compare,
    "report/get" => report::get,

    "trajectory/index" => trajectory::index,
    "trajectory/relatives" => trajectory::relatives,
    "trajectory/rows" => trajectory::rows,
    "trajectory/timeline" => trajectory::timeline,
    "trajectory/chart" => trajectory::chart,
    "trajectory/event" => trajectory::event,
    "trajectory/request" => trajectory::request,
    "bisect/start" => bisect::start,
    "bisect/get" => bisect::get,
    "bisect/cancel" => bisect::cancel,

    "plugin/list" => plugins::list,
    "plugin/enable" => plugins::enable,
    "plugin/configure" => plugins::configure,
    "plugin/restart" => plugins::restart,
    "plugin/installed" => installing::installed,
    "plugin/review" => installing::review,
    "plugin/install" => installing::install,
    "plugin/remove" => installing::remove,
    "plugin/keys" => installing::keys,
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct SessionRef {
    session: SessionId,
}

fn route<I, O, F>(call: fn(Arc<App>, I) -> F) -> MethodRouter<Arc<App>>
where
    I: DeserializeOwned + Send + 'static,
    O: Serialize + Send + 'static,
    F: Future<Output = Result<O>> + Send + 'static,
{
    // The types are erased, so that axum's machinery is compiled once and not for each call.
    erased(Arc::new(move |app, body| {
        let input = parse(body)?;
        Ok(Box::pin(async move {
            let output = call(app, input).await?;
            // An output may be as large as a conversation, so it is encoded off the actors' thread.
            let encode: Encode = Box::new(move || serde_json::to_vec(&output));
            Ok(encode)
        }))
    }))
}

type Encode = Box<dyn FnOnce() -> serde_json::Result<Vec<u8>> + Send>;
type Work = dsh_actors::BoxFuture<'static, Result<Encode>>;
type Call = dyn Fn(Arc<App>, &[u8]) -> Result<Work, Refusal> + Send + Sync;

fn erased(call: Arc<Call>) -> MethodRouter<Arc<App>> {
    let handler = |State(app): State<Arc<App>>, body: Result<Bytes, BytesRejection>| async move {
        let body = body.map_err(|error| Refusal::of_body(error.status(), LARGEST_INPUT))?;
        let work = call(app.clone(), &body)?;
        // It may have been carried out, so the page must not take this for a refusal.
        let encode = app.see_through(work).await.ok_or_else(|| {
            let why = "the server restarted before it could answer; look whether it was done";
            Refusal(StatusCode::SERVICE_UNAVAILABLE, why.into())
        })??;
        let json = tokio::task::spawn_blocking(encode).await??;
        Ok::<_, Refusal>(([(header::CONTENT_TYPE, "application/json")], json))
    };
    post(handler).layer(DefaultBodyLimit::max(LARGEST_INPUT))
}

fn parse<I: DeserializeOwned>(body: &[u8]) -> Result<I, Refusal> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body)).map_err(
        |error| Refusal(StatusCode::BAD_REQUEST, format!("the input is not valid: {error}")),
    )
}

fn signature<I: TS + 'static, O: TS + 'static, F: Future<Output = Result<O>>>(
    types: &mut Types,
    name: &str,
    _: fn(Arc<App>, I) -> F,
) {
    types.call::<I, O>(name);
}
