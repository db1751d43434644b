//! Reads the work that a run is given: a task from the arguments or stdin, or a workflow from a file.

use std::{
    fs::File,
    io::{IsTerminal, Read, stdin},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use dsh_actors::new_id;
use dsh_events::WorkflowStart;
use serde_json::Value;

use crate::args::Misuse;

/// This is twice what the largest context windows hold.
const LONGEST_TASK: u64 = 8 << 20;
const LONGEST_WORKFLOW: u64 = 1 << 20;

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    stdin()
        .take(LONGEST_TASK + 1)
        .read_to_end(&mut bytes)
        .context("cannot read the task from stdin")?;
    ensure!(
        bytes.len() as u64 <= LONGEST_TASK,
        "the task is over {LONGEST_TASK} bytes; put it in a file, and name the file in the task"
    );
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}

pub fn piped_task() -> Result<Option<String>> {
    let piped = (!stdin().is_terminal()).then(read_stdin).transpose()?;
    Ok(piped.filter(|task| !task.trim().is_empty()))
}

pub fn read_task(task: String) -> Result<String> {
    let task = if task == "-" { read_stdin()? } else { task };
    ensure!(
        !task.trim().is_empty(),
        Misuse("there is no task; give one, as in: dsh headless \"fix the failing test\"".into())
    );
    Ok(task)
}

pub fn read_workflow(file: &Path, args: Value) -> Result<WorkflowStart> {
    let (shown, mut source) = (file.display(), String::new());
    File::open(file)
        .and_then(|file| file.take(LONGEST_WORKFLOW + 1).read_to_string(&mut source))
        .with_context(|| format!("cannot read the workflow {shown}"))?;
    ensure!(
        source.len() as u64 <= LONGEST_WORKFLOW,
        "the workflow {shown} is over {LONGEST_WORKFLOW} bytes; have its agents read their data from files"
    );
    let source = source.trim_start_matches('\u{feff}').to_owned();
    ensure!(!source.trim().is_empty(), "the workflow {shown} is empty");
    let name = file.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(WorkflowStart { name, source, args, seed: new_id() })
}
