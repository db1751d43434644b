//! `--store`, against real servers. Each world is a machine, with a home and a folder of its own.

mod checkouts;
mod commands;
mod fencing;
mod files;
mod history;
mod listings;
mod others;
mod refusals;
mod secrets;
mod servers;
mod trees;

use std::fs;

use self::servers::Fleet;
use crate::support::{model::Kind, *};

const RUN: [&str; 4] = ["headless", "--name", "job", "Do the task"];

const PASSWORD: &str = "Zq8vLr2mWx5TnB7kPd3H";

/// A command that runs until its process is killed, once it has made the file `started`.
const HANG: &str = "touch started; sleep 600";

/// It answers by how far the history has come, so it can take over at any point.
fn following(replies: impl IntoIterator<Item = Reply>) -> Model {
    let replies: Vec<_> = replies.into_iter().collect();
    Model::start(move |request| {
        replies.get(request.texts(Kind::Call).len()).cloned().unwrap_or(Reply::say("done"))
    })
}

/// Runs until the file `started` is there, and then takes the machine away with its disk.
fn lose(world: World, model: &Model, args: &[&str]) -> Ended {
    let run = world.start(model, args);
    world.wait_for_file("started");
    run.kill()
}

fn last_request(model: &Model) -> Request {
    model.requests().pop().unwrap()
}

fn status(world: &World) -> Value {
    world.sessions().first().map(|it| it["status"].clone()).unwrap_or_default()
}
