//! `dsh replay --rerun`: today's harness against a recording's answers, in a scratch folder and home.

mod driver;
mod hooks;
mod model;
mod reading;
mod script;
mod servers;
mod stage;
mod verdict;

use std::{
    io::{Write, stdout},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use dsh_actors::{Kernel, Launch, Row, block_on, seams::OpenStore};
use dsh_events::{Member, ROOT, Seq};
use dsh_projections::{SessionState, count};
use dsh_snapshots::{Archive, Dependencies, Timeline, finish_copy};
use dsh_store::{Reader, copy_all};
use serde_json::{Value, json};

use self::{
    script::Script,
    stage::Rerun,
    verdict::{Comparison, Side},
};
use crate::{
    Home,
    compare::{
        mask::{Mask, Paths, spilled},
        run::Run,
    },
    warn,
};

/// What the user's home tells the model.
const FROM_HOME: [&str; 3] = ["AGENTS.md", "skills", "agents"];
/// The rerun is its own front end, keeps to the rows that it is given, is not to be crashed on
/// purpose, and runs nothing outside the sandbox.
const LEFT_OUT: [&str; 9] = [
    "git-status",
    "image-descriptions",
    "configuration",
    "headless",
    "approval-terminal",
    "fault-injection",
    "hooks",
    "mcp",
    "telemetry",
];

impl Home {
    /// Returns the exit code. A subagent runs only under its parent, so it is the whole tree that is
    /// rerun. `rows` are those that a headless run would have.
    pub fn rerun(&self, given: &Reader, rows: Vec<Row>) -> Result<u8> {
        rerun(self, given, rows)
    }
}

fn rerun(dsh: &Home, given: &Reader, users_rows: Vec<Row>) -> Result<u8> {
    let root = given.relative(ROOT)?;
    let (id, recorded) = (root.id(), Run::read(&root)?);
    let cannot = || format!("session {id} cannot be rerun");
    let script = Script::of(&recorded, |member, seq, events| places(&root, member, seq, events));
    let script = script.with_context(cannot)?;
    let tally = |kind| recorded.events.iter().filter(|(_, it)| it.event.kind() == kind).count();
    let (answers, results) = (tally("assistant/message"), tally("tool/result"));
    ensure!(answers > 0, "{}: it holds no answer from a model", cannot());
    let calls =
        script.parts.values().flat_map(|it| it.steps.values()).flat_map(|it| it.calls.values());
    let given = calls.filter(|it| it.result.is_some() && (it.stands_in || it.is_cut())).count();

    let scratch = tempfile::Builder::new().prefix("dsh-rerun-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder")?;
    let settings = dsh_journal::load(&dsh.store.tree(id)?, &root)?.settings;
    let real = crate::local_workspace(settings, "replay --rerun")?;
    let launch = set_up(dsh, &root, &real, &scratch.path().canonicalize()?).with_context(cannot)?;
    let homes = [&*dsh.launch.home, &launch.home];
    let own = recorded.workspaces().filter(|(member, _)| *member == ROOT);
    let originals: Vec<_> = own.map(|(_, path)| path).chain([real]).collect();
    let mut unlike_topics =
        vec!["memory", "mcp", "mcp-tools", "hooks", "image-descriptions", "worktree"];
    unlike_topics.extend(script.was_wide.then_some("sandbox"));
    let by_call = !script.is_concurrent;
    let rerun = Arc::new(Rerun {
        script: script.into(),
        archive: dsh.archive.clone(),
        paths: relocation(dsh, &originals, &launch).into(),
        spilled: spilled(&homes)?,
        sessions: Default::default(),
        passed: Default::default(),
        astray: Default::default(),
    });
    let rows = rows(dsh, users_rows, &rerun, &recorded, &originals)?;
    let open = rows.iter().find_map(|row| row.plugin.offer::<OpenStore>());
    let store = open.context("a rerun needs the row journal")?.0(&launch);
    let code = block_on(Kernel::run(rows, launch.clone(), |problem| warn(&problem)))??;
    rerun.sessions.lock().clear();
    if code != 0 {
        return Ok(code);
    }

    let new_root = store.tree(&driver::SESSION.into())?.read()?;
    let (new, new_archive) =
        (Run::read(&new_root)?, Archive::new(&launch.home, Default::default()));
    let comparison = Comparison {
        mask: Mask::new(recorded.workspaces().chain(new.workspaces()).map(|it| it.1), &homes)?,
        sides: [
            Side { run: &recorded, root: &root, archive: &rerun.archive },
            Side { run: &new, root: &new_root, archive: &new_archive },
        ],
        unlike_topics,
        by_call,
    };
    let astray = rerun.astray.lock().take().map(|why| format!("in that {why}\n"));
    // The files cannot be expected to agree after a run that was not finished.
    let difference = comparison.in_steps().or(astray).or_else(|| comparison.at_the_end());
    if let Some(difference) = difference {
        let difference = dsh_access::secrets(&dsh.launch).redact(difference);
        write!(stdout(), "The rerun (+) parts from the recording (-) {difference}")?;
        return Ok(1);
    }
    let (answers, ran) =
        (count(answers, "request"), count(results.saturating_sub(given), "tool result"));
    let given = Some(given).filter(|given| *given > 0);
    let given =
        given.map(|given| format!("; {} came from the recording", count(given, "more result")));
    writeln!(
        stdout(),
        "session {id}: no difference in {answers}, {ran} or the files{}",
        given.unwrap_or_default()
    )?;
    Ok(0)
}

fn places(root: &Reader, member: Member, seq: Seq, events: &[Seq]) -> Result<Vec<usize>> {
    let mut state = SessionState::default();
    dsh_journal::fold(&root.relative(member)?, &mut state, seq, |_, _, _| Ok(()))?;
    Ok(events.iter().filter_map(|event| state.history.place_of(*event)).collect())
}

/// Fills `scratch` with a home, and with the workspace as the recording found it.
fn set_up(dsh: &Home, root: &Reader, real: &Path, scratch: &Path) -> Result<Launch> {
    let (archive, home) = (dsh.archive.clone(), scratch.join("home"));
    std::fs::create_dir(&home)?;
    for name in FROM_HOME {
        if let Ok(source) = dsh.launch.home.join(name).canonicalize() {
            copy_all(&source, &home.join(name))?;
        }
    }
    let timeline = Timeline::read(root, &archive);
    let first = timeline.moments.first().filter(|it| it.snapshot.parent.is_some());
    let first = first.filter(|it| {
        archive.between(it.snapshot.parent.as_ref(), it.snapshot.tree.as_ref()).is_err()
    });
    ensure!(
        first.is_none() && (real.is_dir() || !timeline.moments.is_empty()),
        "its first files are not known; export it with --files, or name its workspace with \"dsh resume --cwd\""
    );
    let into = scratch.join("work").join(real.file_name().unwrap_or("workspace".as_ref()));
    let (cwd, _) = archive.copy_at(&timeline, Seq::FIRST, real, &into)?;
    finish_copy(&into);
    if timeline.moments.is_empty() {
        warn("the recording has no snapshot, so the rerun starts from the files as they are now");
    }
    Dependencies::of(&archive, &timeline, real)?.bring_to(&cwd)?;
    // A rerun is thrown away, so no bucket gets it.
    Ok(Launch { home, cwd, flags: Vec::new(), ..dsh.launch.clone() })
}

fn relocation(dsh: &Home, originals: &[PathBuf], scratch: &Launch) -> Paths {
    let mut paths = Paths::default();
    for original in originals {
        paths.add(original, &scratch.cwd);
        if let Some(Ok(below)) = dsh.launch.user_home.as_ref().map(|it| original.strip_prefix(it))
            && below != Path::new("")
        {
            paths.add(Path::new("~").join(below), &scratch.cwd);
        }
    }
    for name in FROM_HOME {
        paths.add(dsh.launch.home.join(name), scratch.home.join(name));
    }
    paths
}

/// The user's rows, with a sandbox that lets nothing write to the real workspace or use the network.
fn rows(
    dsh: &Home,
    mut rows: Vec<Row>,
    rerun: &Arc<Rerun>,
    recorded: &Run,
    originals: &[PathBuf],
) -> Result<Vec<Row>> {
    rows.retain(|row| !LEFT_OUT.contains(&row.plugin.name));
    // The recorded session has the preset that it had.
    rows.iter_mut()
        .filter(|row| row.plugin.name == "agent-presets")
        .for_each(|row| row.config = Value::Null);
    let sandbox = rows.iter_mut().find(|row| row.plugin.name == "sandbox");
    let config = &mut sandbox.context("a rerun needs the sandbox row")?.config;
    // A workspace may lie in a temporary folder, which commands can otherwise write.
    let protected = originals.iter().filter(|it| it.is_dir()).flat_map(|workspace| {
        let checkout = workspace.ancestors().find(|it| it.join(".git").exists());
        checkout.into_iter().chain([&**workspace])
    });
    let extend = |config: &mut Value, name: &str, more: Vec<&Path>| {
        let own = config[name].as_array().cloned().unwrap_or_default();
        config[name] =
            own.into_iter().chain(more.iter().map(|it| json!(it.to_string_lossy()))).collect();
    };
    extend(config, "protected", protected.collect());
    extend(config, "hidden", vec![&dsh.launch.home]);
    (config["writable"], config["network"]) = (json!([]), json!(false));
    if config["mode"] != "read-only" {
        config["mode"] = json!("workspace-write");
    }
    let row =
        |plugin: dsh_actors::Plugin| Row { id: plugin.name.into(), plugin, config: Value::Null };
    rows.insert(0, row(hooks::plugin(rerun.clone())));
    rows.push(row(servers::plugin(recorded)));
    rows.push(row(driver::plugin(rerun.clone())));
    Ok(rows)
}
