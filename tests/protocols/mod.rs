//! ACP, the original's SDK, its JSON lines and its logs, each against the real counterpart.

mod acp;
mod acp_asking;
mod acp_reach;
mod bad_frames;
mod import;
pub mod import_cases;
mod import_earlier;
mod json_lines;
mod rough_runs;
mod sdk;

use std::path::PathBuf;

use crate::support::{model::Kind, *};

const DSH: &str = env!("CARGO_BIN_EXE_dsh");

/// One red pixel.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";

/// Turns off what the original sends only to DeepSeek's own servers, and ours would refuse.
const PLAIN_REQUESTS: &str = "\
- {id: session-log-deepseek, disabled: true}
- {id: plugin-package-inventory-deepseek, disabled: true}
- {id: session-title-llm, disabled: true}
";

/// In the original's requests for a summary.
const SUMMARISE: &str = "compaction engine";
const THOUGHT: &str = "Let me think. ";

/// A model that, for the latest task `T:NAME` that it has been given, gives that name's replies in
/// turn, and then says `NAME done`. It always thinks first, as the original expects.
fn tasked(replies: impl Fn(&str) -> Vec<Reply> + Send + Sync + 'static) -> Model {
    let reply = move |request: &Request| {
        let is_task = |item: &model::Item| item.kind == Kind::User && item.text.starts_with("T:");
        let place = request.items.iter().rposition(is_task);
        let later = &request.items[place.filter(|_| !request.user_said(SUMMARISE))?..];
        let name = later[0].text[2..].split_whitespace().next().unwrap();
        let steps =
            later.windows(2).filter(|it| it[0].kind == Kind::Call && it[1].kind != Kind::Call);
        replies(name).into_iter().nth(steps.count()).or(Some(Reply::say(format!("{name} done"))))
    };
    Model::start(move |request| reply(request).unwrap_or(Reply::say("ok")).with_reasoning(THOUGHT))
}

/// A command that asks to write a file outside the workspace.
fn escalating(world: &World, file: &str) -> Reply {
    let command = format!("touch {}", world.user.join(file).display());
    Reply::call(
        "bash",
        json!({"command": command, "description": "Touch it",
               "sandbox_permissions": "danger-full-access", "justification": "it is needed"}),
    )
}

/// The Python SDK, which brings the original with it.
fn sdk_folder() -> PathBuf {
    peers::python(&["deepseek-harness-sdk==0.2.1rc2"])
}

/// Runs Python after `sdk_prelude.py`, and gives what it passed to `report`.
#[track_caller]
fn python(world: &World, model: &Model, code: &str) -> Value {
    let mut command = world.program(sdk_folder().join("bin/python"));
    command.args(["-c", &format!("{}\n{code}", include_str!("sdk_prelude.py")), DSH, PNG]);
    command.env("DEEPSEEK_BASE_URL", model.url()).env("DSH_TELEMETRY_DISABLED", "1");
    serde_json::from_str(&Running::start(&mut command).wait().ok()).unwrap()
}

/// Runs the body of an async function in `editor.mjs`. Gives `{result, updates, asked}`.
#[track_caller]
pub fn editor(world: &World, model: &Model, code: &str) -> Value {
    editor_at(world, model, "", code)
}

/// With an `address`, it is a web server's, and the editor starts no process.
#[track_caller]
fn editor_at(world: &World, model: &Model, address: &str, code: &str) -> Value {
    let mut command = world.program(node());
    command.current_dir(peers::npm(&["@agentclientprotocol/sdk@2.14.0", "zod@4.6.7"]));
    command.args(["--input-type=module", "-e", include_str!("editor.mjs")]);
    let job =
        json!({"dsh": DSH, "cwd": world.workspace, "png": PNG, "address": address, "code": code});
    command.env("JOB", job.to_string()).env("DEEPSEEK_BASE_URL", model.url());
    let ended = Running::start(&mut command).wait();
    // The library complains there of any message that does not fit the protocol's schema.
    assert_eq!(ended.stderr, "");
    serde_json::from_str(&ended.ok()).unwrap()
}

/// The updates of one kind that an editor got.
fn updates<'a>(seen: &'a Value, kind: &str) -> Vec<&'a Value> {
    seen["updates"].as_array().unwrap().iter().filter(|it| it["sessionUpdate"] == kind).collect()
}

/// The text of all the chunks of one kind.
fn said(seen: &Value, kind: &str) -> String {
    updates(seen, kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
}
