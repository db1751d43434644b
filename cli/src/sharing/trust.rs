//! What an import changes in someone else's events, so that they can allow and set off nothing here.
//!
//! Each event is changed where it stands. Anything appended would be gone in a fork from before it.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use dsh_events::{DirectoryChange, Event, Json, PluginEvent, SessionStart};
use serde::{Deserialize, Serialize};

/// No folder can ever be made here.
const NOWHERE: &str = "/dev/null/imported";
const WITHHELD: &str = "import/withheld";
/// How the kinds start that widen a permission, or start work unasked.
const POWERS: [&str; 8] = [
    "workspace/machine",
    "sandbox/",
    "approval/",
    "session/durable",
    "session/pick-up",
    "schedule/",
    "goal/",
    "budget/limits",
];

#[derive(Serialize, Deserialize)]
struct Withheld {
    #[serde(rename = "type")]
    kind: String,
    data: Json,
}

fn folder(event: &mut Event) -> Option<&mut PathBuf> {
    match event {
        Event::SessionStart(SessionStart { cwd })
        | Event::WorkspaceMove(DirectoryChange { cwd })
        | Event::WorkingDirectory(DirectoryChange { cwd }) => Some(cwd),
        _ => None,
    }
}

pub fn disarm(mut event: Event) -> Result<Event> {
    if let Some(cwd) = folder(&mut event) {
        let parts = cwd.strip_prefix(NOWHERE).unwrap_or(cwd).components();
        let names: PathBuf = parts.filter(|part| matches!(part, Component::Normal(_))).collect();
        *cwd = Path::new(NOWHERE).join(names);
    }
    let kind = event.kind();
    // What a plugin's own event allows is unknown.
    let is_plugins = matches!(event, Event::Plugin(_)) && kind != WITHHELD;
    if is_plugins || POWERS.iter().any(|start| kind.starts_with(start)) {
        let data = Json::new(&Withheld { kind: kind.into(), data: Json::new(&event)? })?;
        return Ok(Event::Plugin(PluginEvent { kind: WITHHELD.into(), data }));
    }
    Ok(event)
}

/// Undoes [`disarm`], for reading only.
pub fn as_recorded(mut event: Event) -> Event {
    if let Some(cwd) = folder(&mut event)
        && let Ok(original) = cwd.strip_prefix(NOWHERE)
    {
        *cwd = Path::new("/").join(original);
    }
    let original = match &event {
        Event::Plugin(own) if own.kind == WITHHELD => own.data.parse::<Withheld>().ok(),
        _ => None,
    };
    original.and_then(|it| Event::parse(&it.kind, it.data.as_str())?.ok()).unwrap_or(event)
}
