//! Subagents. A script tells its callers apart by the task that each was given.

mod crash;
mod definitions;
mod delegation;
mod limits;
mod permission;
mod replay;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use crate::support::{model::Kind, *};

const RUN: [&str; 2] = ["headless", "task:root"];

/// The name in the latest `task:NAME` that the model was given.
fn task(request: &Request) -> String {
    let text = request.user_text();
    text.rsplit_once("task:").unwrap().1.split_whitespace().next().unwrap().into()
}

/// How many answers the model has given in this conversation, calls counted one by one.
fn acts(request: &Request) -> usize {
    request.texts(Kind::Call).len() + request.texts(Kind::Assistant).len()
}

fn child_with(name: &str, more: Value) -> (&'static str, Value) {
    let mut arguments =
        json!({"description": format!("Do {name}"), "prompt": format!("task:{name}")});
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    ("subagent", arguments)
}

fn child(name: &str) -> (&'static str, Value) {
    child_with(name, json!({}))
}

fn background(name: &str) -> (&'static str, Value) {
    child_with(name, json!({"run_in_background": true}))
}

fn configure(world: &World, config: &str) {
    world.patch(&format!("- {{id: subagents, config: {{{config}}}}}"));
}

fn requests_of(model: &Model, name: &str) -> Vec<Request> {
    model.requests().into_iter().filter(|request| task(request) == name).collect()
}

#[track_caller]
fn last_of(model: &Model, name: &str) -> Request {
    requests_of(model, name).pop().unwrap()
}

/// How often `text` is in the results and messages that the model was shown.
fn told(request: &Request, text: &str) -> usize {
    (request.user_text() + &request.results().join("\n")).matches(text).count()
}

/// A flag that a script and its test share.
#[derive(Clone, Default)]
struct Flag(Arc<AtomicBool>);

impl Flag {
    fn raise(&self) {
        self.0.store(true, SeqCst);
    }

    fn is_raised(&self) -> bool {
        self.0.load(SeqCst)
    }

    fn wait(&self) {
        wait_until("the flag is raised", || self.is_raised());
    }
}

/// A model whose root makes these calls and then says "done", and whose subagents follow `script`.
fn delegating(
    calls: impl IntoIterator<Item = (&'static str, Value)>,
    script: impl Fn(&str, &Request) -> Reply + Send + Sync + 'static,
) -> Model {
    let calls = Reply::calls(calls);
    Model::start(move |request| match (task(request).as_str(), acts(request)) {
        ("root", 0) => calls.clone(),
        ("root", _) => Reply::say("done"),
        (name, _) => script(name, request),
    })
}

fn answering(name: &str, _: &Request) -> Reply {
    Reply::say(format!("answer-{name}"))
}
