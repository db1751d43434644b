//! The app's files, as the build embedded them.

use std::{io::Read, sync::Arc};

use axum::{
    body::Bytes,
    extract::State,
    http::{Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use flate2::bufread::DeflateDecoder;
use include_dir::{Dir, include_dir};

use super::{FOR_GOOD, Refusal};
use crate::app::App;

/// Each file is deflated, which saves the binary a megabyte.
static EMBEDDED: Dir = include_dir!("$OUT_DIR/app");

/// A path that is no file is one of the app's own pages.
pub async fn serve(State(app): State<Arc<App>>, method: Method, uri: Uri) -> Response {
    let path = uri.path().trim_start_matches('/');
    let is_hashed = path.starts_with("assets/");
    let index = (!is_hashed).then_some("index.html");
    if matches!(method, Method::GET | Method::HEAD) && !path.starts_with("api/") {
        for name in [path].into_iter().chain(index) {
            let Some(content) = content(&app, name).await else { continue };
            let kept = if is_hashed { FOR_GOOD } else { "no-store" };
            let headers = [(header::CONTENT_TYPE, media_type(name)), (header::CACHE_CONTROL, kept)];
            return (headers, content).into_response();
        }
    }
    Refusal(StatusCode::NOT_FOUND, format!("there is no {method} /{path}")).into_response()
}

async fn content(app: &App, name: &str) -> Option<Bytes> {
    match &app.config.app {
        None => {
            let mut content = Vec::new();
            DeflateDecoder::new(EMBEDDED.get_file(name)?.contents())
                .read_to_end(&mut content)
                .ok()?;
            Some(content.into())
        }
        Some(_) if name.split('/').any(|part| part.starts_with('.')) => None,
        Some(folder) => tokio::fs::read(folder.join(name)).await.ok().map(Bytes::from),
    }
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}
