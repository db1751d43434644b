//! Compaction, and getting back what it took out.

mod asked;
mod faults;
mod recall;
mod size;
mod unasked;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const SUMMARY: &str = "the-summary-text";

/// A world whose model is said to have this window, with the files `f0` to `f99` of about 5 KB each.
fn world_with_window(tokens: usize) -> World {
    let world = World::new();
    state_window(&world, tokens, "");
    for n in 0..100 {
        let lines = (0..60).map(|line| format!("mark-{n}-{line}. {}\n", "lorem ipsum ".repeat(6)));
        world.write(format!("f{n}"), lines.collect::<String>());
    }
    world
}

fn state_window(world: &World, tokens: usize, more_rows: &str) {
    world.patch(&format!(
        "- {{id: llm-deepseek, config: {{contextWindow: {tokens}}}}}\n{more_rows}"
    ));
}

fn wants_summary(request: &Request) -> bool {
    request.tools().is_empty()
}

/// Reads `count` files and ends, and gives `summary` whenever it is asked for one.
fn reader(count: usize, summary: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Model {
    let reads =
        (0..count).map(|n| read(&format!("f{}", n % 100)).with_reasoning(format!("file {n}")));
    scripted(reads, summary)
}

fn scripted(
    replies: impl IntoIterator<Item = Reply>,
    summary: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> Model {
    let (replies, given) = (Vec::from_iter(replies), AtomicUsize::new(0));
    Model::start(move |request| match wants_summary(request) {
        true => summary(request),
        false => {
            let reply = replies.get(given.fetch_add(1, Ordering::Relaxed));
            reply.cloned().unwrap_or(Reply::say("done"))
        }
    })
}

fn summarises(_: &Request) -> Reply {
    Reply::say(SUMMARY)
}

/// The requests for a summary, and the others.
fn split(model: &Model) -> (Vec<Request>, Vec<Request>) {
    model.requests().into_iter().partition(wants_summary)
}

fn last(model: &Model) -> Request {
    model.requests().pop().unwrap()
}

fn count(world: &World, kind: &str) -> usize {
    of_type(&world.events(), kind).len()
}
