//! Reading and forking a tree.

use super::*;

#[test]
fn replay_ends_with_the_tree_and_opens_any_child() {
    let world = World::new();
    let model =
        delegating([child("mid"), child("bad")], |name, request| match (name, acts(request)) {
            ("mid", 0) => Reply::calls([child("leaf")]).with_usage(100, 0, 1),
            ("bad", _) => Reply::error(400, "no"),
            _ => answering(name, request).with_usage(2000, 0, 20),
        });
    world.run(&model, &RUN).ok();
    let (root, replay) = (world.session(), world.dsh(&["replay"]).ok());
    let tree: Vec<_> =
        replay.lines().skip_while(|line| !line.contains("subagents 3")).skip(1).collect();
    let expected = [
        format!("         {root}.1 completed · 2100 tokens in, 21 out · $"),
        format!("           {root}.3 completed · 2000 tokens in, 20 out · $"),
        format!("         {root}.2 failed"),
    ];
    assert!(
        tree.len() == 3 && tree.iter().zip(&expected).all(|(line, it)| line.starts_with(it)),
        "{replay}"
    );
    assert!(world.dsh(&["replay", &format!("{root}.3")]).ok().contains("answer-leaf"));
    assert_eq!(world.dsh(&["replay", "--verify"]).ok().lines().count(), 4);
    world.dsh(&["replay", &format!("{root}.9")]).fails(1, &[".9"]);
}

#[test]
fn a_fork_inside_a_child_repeats_none_of_its_earlier_steps() {
    let world = World::new();
    let model = delegating([child("a")], |name, request| match acts(request) {
        step @ 0..4 => bash(&format!("echo {} >> log", step + 1)),
        _ => answering(name, request),
    });
    world.run(&model, &RUN).ok();
    let only_child = format!("{}.1", world.session());
    let third_step = of_type(&world.events_of(&only_child), "step/start")[2]["seq"].to_string();
    let fork = ["fork", &only_child, "--at", &third_step];
    world
        .dsh(&[&fork[..], &["--permission", "read-only"]].concat())
        .fails(2, &["parent's permission"]);
    let id = world.dsh(&fork).ok();
    assert_eq!(world.run(&model, &["resume", id.trim()]).ok(), "done\n");
    assert_eq!(world.read("log"), "1\n2\n3\n4\n3\n4\n");
    assert_eq!(told(&last_of(&model, "root"), "answer-a"), 1);
}

#[test]
fn following_a_child_ends_when_it_does() {
    let (world, go) = (World::new(), Flag::default());
    let own = go.clone();
    let model = delegating([child("a"), child("endless")], move |name, request| {
        own.wait();
        if name == "a" { answering(name, request) } else { Reply::say("…").then_hang() }
    });
    let run = world.start(&model, &RUN);
    model.wait_for_requests(3);
    let follower = world.start(&model, &["replay", &format!("{}.1", world.session()), "--follow"]);
    wait_until("it shows the task", || follower.stdout().contains("task:a"));
    go.raise();
    assert!(follower.wait().ok().contains("answer-a"));
    run.kill();
    assert!(world.dsh(&["replay"]).ok().contains(".2 interrupted"));
}
