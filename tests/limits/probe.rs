//! Goes one past the table's figure, and looks for the refusal.

use std::{fs::File, path::PathBuf};

use super::*;

/// A row, words of its refusal, and an attempt of a given size that returns all that dsh said.
pub type Probe = (&'static str, &'static str, fn(&World, usize) -> String);

pub fn check_past(probes: &[Probe]) {
    check_each(probes, |(what, refusal, attempt)| {
        let said = attempt(&World::new(), limit(what) + 1);
        assert!(said.contains(refusal) && !said.contains("panicked"), "{what}: {said:.3000}");
    });
}

/// For those that are also cheap to meet exactly.
pub fn check_at_and_past(probes: &[Probe]) {
    check_past(probes);
    check_each(probes, |(what, refusal, attempt)| {
        let said = attempt(&World::new(), limit(what));
        assert!(!said.contains(refusal), "{what} is refused at its limit: {said:.3000}");
    });
}

pub fn said(ended: Ended) -> String {
    ended.stderr + &ended.stdout
}

pub fn run(world: &World, args: &[&str]) -> String {
    said(world.run(&Model::playing([]), args))
}

/// The result of one call.
pub fn call(world: &World, tool: &str, arguments: Value) -> String {
    world.play(&[], [Reply::call(tool, arguments)]).remove(0)
}

pub fn piped(world: &World, args: &[&str], input: PathBuf) -> String {
    said(Running::start(world.command(args).stdin(File::open(input).unwrap())).wait())
}

pub fn padded(text: &str, size: usize) -> String {
    text.to_owned() + &" ".repeat(size - text.len())
}

/// Text at its start, and then a hole.
pub fn sparse(world: &World, name: &str, size: usize) -> PathBuf {
    let path = world.write(name, "line\n".repeat(100_000));
    File::options().write(true).open(&path).unwrap().set_len(size as u64).unwrap();
    path
}
