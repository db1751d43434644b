//! The routes, all of them behind the guard.

mod assets;
mod guard;
mod token;
mod transfers;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::StatusCode,
    middleware,
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use dsh_store::StoreError;
pub use guard::Guard;
use serde_json::json;
pub use token::Token;
use tower_service::Service;

use crate::{app::App, calls, socket};

/// The `Cache-Control` of what is named by its content.
const FOR_GOOD: &str = "private, max-age=31536000, immutable";

pub fn router(app: Arc<App>, guard: Guard) -> Router {
    let upload = post(transfers::upload).layer(DefaultBodyLimit::max(transfers::LARGEST_IMAGE));
    calls::router()
        .route("/api/socket", any(socket::upgrade))
        .route("/api/image", upload)
        .route("/api/image/{id}", get(transfers::image))
        .route("/api/export", get(transfers::export))
        .route("/api/import", post(transfers::import))
        .route("/api/panel", get(transfers::panel))
        .fallback(elsewhere)
        .with_state(app)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check))
}

/// Any row adds routes by registering an [`axum::Router`]. What none of them knows is the app's.
async fn elsewhere(State(app): State<Arc<App>>, request: Request) -> Response {
    let mut routes = Router::new().fallback(assets::serve).with_state(app.clone());
    let is_admitted = request.extensions().get::<guard::AppOnly>().is_none();
    for added in app.scope.registered::<Router>().iter().filter(|_| is_admitted) {
        // Axum panics at routes that clash with earlier ones, which fails only the row that added them.
        routes = added.scope.call(|| routes.clone().merge(Router::clone(added))).unwrap_or(routes);
    }
    routes.call(request).await.into_response()
}

/// An error, as `{"error": TEXT}`.
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    /// Explains why a request's body could not be read.
    pub fn of_body(status: StatusCode, limit: usize) -> Self {
        match status {
            StatusCode::PAYLOAD_TOO_LARGE => {
                Self(status, format!("that is over {} MiB; send less at once", limit >> 20))
            }
            _ => Self(status, "the request did not arrive whole; send it again".into()),
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.downcast_ref() {
            Some(StoreError::NoSession(_)) => StatusCode::NOT_FOUND,
            Some(StoreError::Held { .. }) => StatusCode::CONFLICT,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self(status, format!("{error:#}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}
