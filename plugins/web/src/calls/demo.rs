//! The demo that needs no key: the scripted model of `profiles/bundles/web.yml`, in a temporary project.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dsh_actors::{new_id, seams::Llm};
use dsh_events::{SandboxMode, SessionId};
use include_dir::{Dir, include_dir};

use super::{
    Nothing, SessionRef,
    conversation::{Typed, send},
    models::selection,
    options::Options,
};
use crate::app::App;

pub const PROVIDER: &str = "demo";
const TASK: &str = "The invoice test fails. Find out why, and fix it.";

static PROJECT: Dir = include_dir!("$CARGO_MANIFEST_DIR/demo");

pub async fn start(app: Arc<App>, _: Nothing) -> Result<SessionRef> {
    ensure!(
        app.scope.remote().is_none(),
        "the demo runs on this machine; start dsh web without --remote"
    );
    let model = format!("{PROVIDER}/agent");
    let resolved = app.seam::<Llm>().await?.resolve(selection(&model)?).await;
    resolved.context("the demo needs the row llm-demo; turn it on under Plugins")?;
    let project = tokio::task::spawn_blocking(|| {
        let folder = tempfile::Builder::new().prefix("dsh-demo-").tempdir()?;
        PROJECT.extract(&folder).map(|()| folder.keep())
    });
    let project = project.await?.context("cannot make the demo's temporary folder")?;
    let create = Some(Options {
        workspace: Some(project.to_string_lossy().into()),
        model: Some(model),
        preset: Some("standard".into()),
        permission: Some(SandboxMode::WorkspaceWrite),
        ..Options::default()
    });
    let (session, id) = (SessionId::from(new_id()), new_id().into());
    let task = Typed {
        session: session.clone(),
        id,
        text: TASK.into(),
        images: Vec::new(),
        steer: false,
        create,
        plan: false,
    };
    send(app, task).await.map(|_| SessionRef { session })
}
