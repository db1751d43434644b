//! The `snapshots` seam as a plugin uses it, and what the commands make of a subagent's changes.

use std::collections::HashSet;

use dsh_actors::{
    Kernel, Launch, NoConfig, Plugin, Row, block_on,
    seams::{Journal, Snapshots},
};
use dsh_events::{Author, Snapshot};
use dsh_snapshots::Archive;

use super::*;

/// Runs `work` as a plugin, beside the real journal and snapshots.
fn as_plugin<F>(world: &World, work: fn(Journal, Snapshots, PathBuf) -> F)
where
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let probe = Plugin::new("probe", move |_: NoConfig, cx| {
        let (work, kernel) =
            (work(cx.inject()?, cx.inject()?, cx.launch.cwd.clone()), cx.kernel.clone());
        cx.spawn(async move { kernel.exit(work.await.map(|()| 0)) });
        Ok(())
    });
    let needed = |plugin: &Plugin| ["credentials", "journal", "snapshots"].contains(&plugin.name);
    let plugins = dsh::built_in_plugins().into_iter().filter(needed);
    let plugins = plugins.chain([probe.injects::<Journal>().injects::<Snapshots>().essential()]);
    let rows = plugins.map(|plugin| Row { id: plugin.name.into(), plugin, config: Value::Null });
    let launch = Launch {
        home: world.home.clone(),
        user_home: None,
        cwd: world.workspace.clone(),
        flags: Vec::new(),
    };
    block_on(Kernel::run(rows.collect(), launch, drop)).unwrap().unwrap();
}

#[test]
fn a_subagents_changes_are_the_agents_and_go_back_with_its_parent() {
    let world = plain_world();
    world.write("a", "old\n");
    as_plugin(&world, |journal, snapshots, workspace| async move {
        let root = journal.create("root".into(), workspace.clone()).await?;
        root.notify("before the subagent")?;
        let child = journal.branch(root.clone(), false).await?;
        snapshots.take(child.clone(), Author::Others).await?;
        fs::write(workspace.join("a"), "new\n")?;
        snapshots.take(child, Author::Agent).await?;
        Ok(root.notify("after the subagent").map(drop)?)
    });
    let history = world.dsh(&["replay", "root", "--file", "a"]).ok();
    assert!(history.contains("in subagent root.1") && history.contains("+new"), "{history}");
    let fork = world.dsh(&["fork", "root", "--at", "2", "--into", "../copy"]).ok();
    assert_eq!(world.read("../copy/a"), "new\n");
    let child = world.events_of(&format!("{}.1", fork.trim()));
    assert_eq!(of_type(&child, "workspace/move").len(), 1);

    let told = rewind(&world, "root", "1");
    assert!(told.contains("revert     a") && !told.contains("someone else"), "{told}");
    assert_eq!(world.read("a"), "old\n");
}

#[test]
fn work_in_a_copy_comes_back_as_a_diff_that_git_applies() {
    let world = plain_world();
    world.write("src/a", "one\n");
    world.write("gone", "x\n");
    as_plugin(&world, |journal, snapshots, workspace| async move {
        let root = journal.create("root".into(), workspace.clone()).await?;
        let copy = snapshots.copy(root.clone(), workspace.with_file_name("copy")).await?;
        let worker = journal.create("worker".into(), copy.workspace.clone()).await?;
        fs::write(copy.workspace.join("src/a"), "one\ntwo\n")?;
        fs::rename(copy.workspace.join("gone"), copy.workspace.join("new"))?;
        let done = snapshots.take(worker, Author::Agent).await?;
        Ok(fs::write(
            workspace.with_file_name("diff"),
            snapshots.diff(root, copy.tree, done).await?,
        )?)
    });
    assert_eq!(world.read("src/a"), "one\n");
    git(&world, "apply ../diff");
    assert_eq!(contents(&world.workspace), contents(&world.root.path().join("copy")));
}

#[test]
fn an_event_keeps_alive_the_blobs_of_both_its_trees_and_no_others() {
    let world = World::new();
    world.write("d/a", "first\n");
    world.play(&[], [bash("echo second > d/a"), bash("echo third > d/a")]);
    let event = of_type(&world.events(), "workspace/snapshot")[1]["data"].clone();
    let snapshot: Snapshot = serde_json::from_value(event).unwrap();
    let (archive, mut alive) = (Archive::new(&world.home, Default::default()), HashSet::new());
    archive.mark(&snapshot, &mut alive, &mut HashSet::new()).unwrap();
    let blobs: Vec<_> = alive.iter().map(|blob| archive.content(blob).unwrap()).collect();
    assert!(blobs.contains(&"first\n".into()) && blobs.contains(&"second\n".into()));
    assert_eq!(blobs.len(), 2 + 2 * 2, "two contents, each under two listings");
}
