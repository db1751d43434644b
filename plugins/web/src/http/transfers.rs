//! What does not travel as JSON: images, archives, and the documents of panels.

use std::{io::Seek, sync::Arc};

use anyhow::Context;
use axum::{
    Json,
    body::{Body, Bytes},
    extract::{Path, Query, State, rejection::BytesRejection},
    http::{StatusCode, header},
    response::IntoResponse,
};
use dsh_actors::seams::{Blobs, ExportFormat, Images, Imported};
use dsh_events::{Attachment, BlobId, Limits, SessionId};
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use super::{FOR_GOOD, Refusal};
use crate::{app::App, calls};

pub const LARGEST_IMAGE: usize = 20 << 20;
const LARGEST_ARCHIVE: usize = 1 << 30;

/// The app's theme and type. It goes last, so that a doctype stays first, and any rule of the panel's wins.
const PANEL_STYLE: &str =
    "<style>:where(:root){color-scheme:light dark;font:13px/1.5 system-ui,sans-serif}</style>";
/// A panel gets no script, no network and no origin, even if it is opened outside its frame.
const PANEL_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
     base-uri 'none'; form-action 'none'; frame-ancestors 'self'";

pub async fn upload(
    State(app): State<Arc<App>>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Attachment>, Refusal> {
    let body = body.map_err(|error| Refusal::of_body(error.status(), LARGEST_IMAGE))?;
    Ok(Json(app.seam::<Images>().await?.attach(body).await?))
}

/// The store holds copies of files too, and only what is an image leaves it.
pub async fn image(
    State(app): State<Arc<App>>,
    Path(id): Path<BlobId>,
) -> Result<impl IntoResponse, Refusal> {
    let missing = || Refusal(StatusCode::NOT_FOUND, format!("there is no image {id}"));
    let bytes = app.seam::<Blobs>().await?.get(id.clone()).await.map_err(|_| missing())?;
    let media_type = calls::image_type(&bytes).ok_or_else(missing)?;
    Ok(([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, FOR_GOOD)], bytes))
}

#[derive(Deserialize)]
pub struct Export {
    session: SessionId,
    format: ExportFormat,
}

/// It is written whole first, so that a failure is an error rather than half a download.
pub async fn export(
    State(app): State<Arc<App>>,
    Query(Export { session, format }): Query<Export>,
) -> Result<impl IntoResponse, Refusal> {
    let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
    app.library.export(session.clone(), format, Box::new(file.try_clone()?)).await?;
    let length = file.metadata()?.len();
    file.rewind()?;
    let ending = match format {
        ExportFormat::Archive | ExportFormat::ArchiveWithFiles => "dsh",
        ExportFormat::Jsonl => "jsonl",
        ExportFormat::Markdown => "md",
    };
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, length.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{session}.{ending}\"")),
    ];
    Ok((headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file)))))
}

/// The archive goes to the disk first, as an import reads it more than once.
pub async fn import(State(app): State<Arc<App>>, body: Body) -> Result<Json<Imported>, Refusal> {
    let archive = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let mut file = tokio::fs::File::from_std(archive.reopen()?);
    let announced = axum::body::HttpBody::size_hint(&body).lower() as usize;
    let (mut parts, mut length) = (body.into_data_stream(), 0);
    while let Some(part) = parts.next().await {
        let part = part.map_err(|_| Refusal::of_body(StatusCode::BAD_REQUEST, LARGEST_ARCHIVE))?;
        length += part.len();
        if length.max(announced) > LARGEST_ARCHIVE {
            return Err(Refusal::of_body(StatusCode::PAYLOAD_TOO_LARGE, LARGEST_ARCHIVE));
        }
        file.write_all(&part).await?;
    }
    file.flush().await?;
    let rows = app.configuration.rows().await?;
    let budget = rows.iter().find(|row| row.enabled && row.plugin == "budget");
    let own_limits = budget.and_then(|row| Limits::deserialize(&row.config).ok());
    let imported =
        app.library.import(archive.path().into(), own_limits.unwrap_or_default()).await?;
    app.holds.stir();
    Ok(Json(imported))
}

#[derive(Deserialize)]
pub struct PanelRef {
    session: SessionId,
    id: String,
}

pub async fn panel(
    State(app): State<Arc<App>>,
    Query(PanelRef { session, id }): Query<PanelRef>,
) -> Result<impl IntoResponse, Refusal> {
    let panels = calls::panels_of(&app, session).await?;
    let panel = panels.into_iter().find(|panel| panel.id == id);
    let panel =
        panel.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("there is no panel {id}")))?;
    let (media_type, document) = match panel.html {
        Some(html) => ("text/html; charset=utf-8", html + PANEL_STYLE),
        None => ("text/plain; charset=utf-8", panel.text),
    };
    let headers =
        [(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, PANEL_POLICY)];
    Ok((headers, document))
}
