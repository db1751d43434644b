//! Seeded properties of the journal, on random sessions in a real store.

use std::sync::Arc;

use dsh_actors::{Session, seams::Secrets};
use dsh_events::*;
use dsh_projections::{Owed, SessionState, derive_messages};
use dsh_records::{Store, Tree};
use fastrand::Rng;

use crate::{
    checkpoint, fold, load,
    log::{MemberLog, Outbox},
    open_tree::OpenTree,
    writer,
};

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..12))
        .map(|_| rng.choice(['a', ' ', '"', '\\', '\n', '\0', 'é', '中', '🦀']).unwrap())
        .collect()
}

/// Mostly what the loop would append next, and often something that it never would.
fn event(rng: &mut Rng, state: &SessionState) -> Event {
    let Step { turn, step } = state.position.at();
    let call_id =
        |rng: &mut Rng| CallId::from(rng.choice(["", "a", "b", "c", "d", "e", "f"]).unwrap());
    let answer = |rng: &mut Rng| {
        let mut content = vec![Block::Reasoning { text: text(rng) }, Block::text(text(rng))];
        content.extend((0..rng.usize(..3)).map(|_| {
            Block::ToolCall(ToolCall { id: call_id(rng), name: text(rng), arguments: text(rng) })
        }));
        let source = Source::Model {
            provider: "p".into(),
            model: "m".into(),
            replay_state: Some(Box::new(rng.f64().into())),
        };
        let usage = Some(Usage { input_tokens: rng.u64(..), ..Usage::default() });
        Event::AssistantMessage(AssistantMessage {
            turn,
            step,
            message: Arc::new(Message::new(Role::Assistant, source, content)),
            finish: Finish::Stop,
            usage,
        })
    };
    let result = |rng: &mut Rng, id| {
        let message = Arc::new(Message::tool_result(id, vec![Block::text(text(rng))], rng.bool()));
        Event::ToolResult(ToolResult {
            turn,
            step,
            message,
            error: None,
            meta: ToolMeta::default(),
        })
    };
    match (rng.u8(..24), state.owed()) {
        (0, _) | (8.., Owed::Nothing) => {
            let (target, inserted) = (
                rng.choice([Queue::NextStep, Queue::NextTurn]).unwrap(),
                vec![Arc::new(Message::user(text(rng)))],
            );
            Event::InboxSplice(InboxSplice {
                target,
                start: rng.usize(..3),
                removed_count: rng.usize(..2),
                inserted,
            })
        }
        (1, _) => Event::UserMessage(Arc::new(Message::new(
            Role::User,
            Source::Context { topic: text(rng) },
            vec![Block::text(text(rng))],
        ))),
        (2, _) => Event::StepEnd(Step { turn, step: step + rng.u32(..2) }),
        (3, _) => Event::TurnEnd(TurnEnd { turn, reason: TurnEndReason::Aborted }),
        (4, _) => {
            let id = call_id(rng);
            result(rng, id)
        }
        (5, _) => {
            let effects = rng.choice([Effects::ReadOnly, Effects::Irreversible]).unwrap();
            Event::ToolStart(ToolStart {
                turn,
                step,
                call_id: call_id(rng),
                name: text(rng),
                arguments: text(rng),
                effects,
            })
        }
        (6, _) => Event::Plugin(PluginEvent {
            kind: "demo/note".into(),
            data: Json::new(&text(rng)).unwrap(),
        }),
        (7, _) => answer(rng),
        (_, Owed::StartTurn(turn)) => Event::TurnStart(TurnStart { turn }),
        (_, Owed::StartStep(at)) => Event::StepStart(at),
        (_, Owed::Request(_)) => {
            state.inbox.due().pop().map_or_else(|| answer(rng), Event::UserMessage)
        }
        (_, Owed::Calls(_, calls)) => result(rng, calls[0].call.id.clone()),
        (_, Owed::EndStep(at)) => Event::StepEnd(at),
        (_, Owed::EndTurn(end)) => Event::TurnEnd(end),
    }
}

/// Offers a session 300 events, and returns its tree with the state that its writer ended on.
fn random_session(store: &Store, seed: u64) -> (Tree, SessionState) {
    let (mut rng, id) = (Rng::with_seed(seed), SessionId::from(format!("s{seed}")));
    let (claim, outbox) = (store.create(&id).unwrap(), Outbox::new(id.clone()));
    let session = Session::new(
        id.clone(),
        SessionState::default(),
        Arc::new(MemberLog::new(&outbox, ROOT, Default::default(), None)),
        Secrets::default(),
    );
    session.append(Event::SessionStart(SessionStart { cwd: "/work space".into() })).unwrap();
    let refused = (0..300)
        .filter(|_| session.append(session.read(|state| event(&mut rng, state))).is_err())
        .count();
    assert!(
        (10..200).contains(&refused),
        "seed {seed} tests little: {refused} events were refused"
    );
    session.read(|state| outbox.close(state));
    writer::run(&outbox, claim, None);
    (store.tree(&id).unwrap(), session.read(SessionState::clone))
}

#[test]
fn what_append_accepts_open_accepts_and_every_call_is_followed_by_its_result() {
    let home = tempfile::tempdir().unwrap();
    for seed in 0..20 {
        let (tree, written) = random_session(&dsh_store::on_disk(home.path()), seed);
        let (mut state, mut events) = (SessionState::default(), Vec::new());
        fold(&tree.read().unwrap(), &mut state, Seq::MAX, |event, _, _| {
            events.push(event.clone());
            Ok(())
        })
        .unwrap();
        assert_eq!(state, written, "seed {seed}");

        let messages = derive_messages(&events);
        for (place, message) in messages.iter().enumerate() {
            for (call, next) in message.calls().zip(&messages[place + 1..]) {
                assert_eq!(next.tool_call_id.as_ref(), Some(&call.id), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_checkpoint_plus_the_tail_equals_a_full_fold() {
    let home = tempfile::tempdir().unwrap();
    for seed in 0..20 {
        let (tree, full) = random_session(&dsh_store::on_disk(home.path()), seed);
        let (reader, claim, mut rng) =
            (tree.read().unwrap(), tree.clone().claim().unwrap(), Rng::with_seed(seed));
        let mut checked = 0;
        fold(&reader, &mut SessionState::default(), Seq::MAX, |event, _, state| {
            if rng.u8(..20) == 0 || event.seq == Seq::FIRST {
                checkpoint::save(&claim, &reader, state)?;
                assert_eq!(
                    &checkpoint::Checkpoint::read(&tree, reader.member())
                        .unwrap()
                        .restore(&reader)
                        .unwrap()
                        .0,
                    state,
                    "seed {seed}, event {}",
                    event.seq
                );
                assert_eq!(load(&tree, &reader)?, full, "seed {seed}, event {}", event.seq);
                checked += 1;
            }
            Ok(())
        })
        .unwrap();
        assert!(checked > 1);
    }
}

#[test]
fn a_checkpoint_of_other_events_is_ignored() {
    let home = tempfile::tempdir().unwrap();
    let store = dsh_store::on_disk(home.path());
    let ((tree, full), (other, _)) = (random_session(&store, 1), random_session(&store, 2));
    let (other_reader, mut foreign) = (other.read().unwrap(), SessionState::default());
    fold(&other_reader, &mut foreign, Seq::new(50), |_, _, _| Ok(())).unwrap();
    checkpoint::save(&tree.clone().claim().unwrap(), &other_reader, &foreign).unwrap();
    assert_eq!(load(&tree, &tree.read().unwrap()).unwrap(), full);
}

/// Has a tree of sessions append at random, and branch, close and reopen. Returns, for each event
/// in order, whose it was and the state of every session after it.
async fn random_tree(tree: &OpenTree, rng: &mut Rng) -> Vec<(Member, Vec<SessionState>)> {
    tree.root.append(Event::SessionStart(SessionStart { cwd: "/".into() })).unwrap();
    let (mut sessions, mut moments) = (vec![tree.root.clone()], Vec::new());
    for _ in 0..150 {
        let mut member = rng.usize(..sessions.len());
        let session = sessions[member].clone();
        match rng.u8(..25) {
            0 => {
                member = sessions.len();
                sessions.push(tree.branch(&session, rng.bool()).unwrap());
            }
            1 if member > 0 => {
                tree.close(&session);
                sessions[member] = tree.open(Member::at(member)).await.unwrap();
                assert!(session.notify("through a closed handle").is_err());
                continue;
            }
            _ if session.append(session.read(|state| event(rng, state))).is_err() => continue,
            _ => {}
        }
        moments.push((
            Member::at(member),
            sessions.iter().map(|session| session.read(SessionState::clone)).collect(),
        ));
    }
    moments
}

#[test]
fn a_fork_inside_any_session_is_the_whole_tree_at_that_moment() {
    let home = tempfile::tempdir().unwrap();
    let (store, moments) =
        (dsh_store::on_disk(home.path()), Arc::new(parking_lot::Mutex::new(Vec::new())));
    let (writing, written) = (store.clone(), moments.clone());
    let plugin = dsh_actors::Plugin::new(
        "writer",
        move |_: dsh_actors::NoConfig, cx: &dsh_actors::Context| {
            let claim = writing.create(&"tree".into())?;
            let opening = crate::opening::open(|| Ok((claim, None)));
            let (scope, kernel, written) = (cx.scope.clone(), cx.kernel.clone(), written.clone());
            cx.spawn_local(async move {
                let opened = opening.await.unwrap();
                let tree = OpenTree::start(opened, Secrets::default(), &scope, kernel.clone());
                *written.lock() = random_tree(&tree, &mut Rng::with_seed(7)).await;
                kernel.exit(Ok(0));
            });
            Ok(())
        },
    );
    let rows = vec![dsh_actors::Row {
        id: "writer".into(),
        plugin: plugin.essential(),
        config: Default::default(),
    }];
    let launch = dsh_actors::Launch {
        home: home.path().into(),
        user_home: None,
        cwd: "/".into(),
        flags: Vec::new(),
    };
    dsh_actors::block_on(dsh_actors::Kernel::run(rows, launch, drop)).unwrap().unwrap();

    let (parent, moments) = (store.tree(&"tree".into()).unwrap().read().unwrap(), moments.lock());
    assert!(parent.last_member().unwrap() > Member::new(2));
    for (member, states) in moments.iter().step_by(4) {
        let at = states[member.index()].position.next_seq() - 1;
        let fork = store
            .tree(
                &crate::fork(&store, &parent.relative(*member).unwrap(), at, None, |_| {
                    Ok(Vec::new())
                })
                .unwrap(),
            )
            .unwrap();
        let root = fork.read().unwrap();
        assert_eq!(root.last_member().unwrap().index(), states.len() - 1);
        assert_eq!(root.end().unwrap(), states[0].position.next_seq() + 1);
        for (child, expected) in states.iter().enumerate().skip(1) {
            assert_eq!(&load(&fork, &root.relative(Member::at(child)).unwrap()).unwrap(), expected);
        }
    }
}
