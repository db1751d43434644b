//! Shares a list of jobs among the machine's cores.

use std::{num::NonZero, panic::resume_unwind, thread};

use anyhow::Result;
use parking_lot::Mutex;

const MOST_THREADS: usize = 8;

/// The results come in no order. Unless `worth_threads`, all is done on this one.
pub fn map<T: Send, R: Send>(
    jobs: Vec<T>,
    worth_threads: bool,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if !worth_threads || jobs.len() < 2 {
        return jobs.into_iter().map(work).collect();
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let jobs = Mutex::new(jobs.into_iter());
    let drain = || {
        let done: Result<Vec<_>> = std::iter::from_fn(|| jobs.lock().next()).map(&work).collect();
        done.inspect_err(|_| *jobs.lock() = Default::default())
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
        let mut done = drain()?;
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(done)
    })
}
