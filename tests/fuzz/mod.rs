//! Our own parsers, given real inputs with seeded changes.
//!
//! Each test tries a fixed set of cases. With `DSH_FUZZ_SECONDS` it runs for that long instead,
//! from `DSH_FUZZ_SEED`.

mod envelope;
mod imports;
mod mutate;
mod patches;
mod streams;

use std::{
    collections::BTreeMap,
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::mpsc,
    time::{Duration, Instant},
};

use fastrand::Rng;
use mutate::Mutator;

use crate::support::*;

/// A case that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(90);
const SHOWN_BYTES: usize = 1500;
const GOLDEN: &str = "tests/storage/golden/format-1";

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect(variable))
}

/// `check` panics if a property fails, and says whether the parser accepted the input.
fn fuzz(
    name: &str,
    cases: u64,
    make: impl Fn(&mut Rng) -> Vec<u8>,
    check: impl Fn(&[u8]) -> bool + Send + 'static,
) {
    let (first, began) = (number("DSH_FUZZ_SEED").unwrap_or(0), Instant::now());
    let seconds = number("DSH_FUZZ_SECONDS");
    let goes_on = |seed: &u64| match seconds {
        Some(seconds) => began.elapsed().as_secs() < seconds,
        None => seed - first < cases,
    };
    let ((give, inputs), (tell, outcomes)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
    std::thread::spawn(move || {
        inputs.iter().try_for_each(|it| tell.send(catch_unwind(AssertUnwindSafe(|| check(&it)))))
    });

    // One fault is met many times, so only the first case with each message is kept.
    let (mut faults, mut accepted, mut refused) = (BTreeMap::new(), 0, 0);
    for seed in (first..).take_while(goes_on) {
        let input = make(&mut Rng::with_seed(seed));
        give.send(input.clone()).unwrap();
        match outcomes.recv_timeout(PATIENCE) {
            Ok(Ok(true)) => accepted += 1,
            Ok(Ok(false)) => refused += 1,
            Ok(Err(panic)) => {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message = message.or(panic.downcast_ref().copied()).unwrap_or_default();
                let kind: String = message.chars().filter(|it| !it.is_numeric()).take(80).collect();
                faults.entry(kind).or_insert_with(|| report(name, seed, &input, message));
            }
            Err(_) => panic!("{}", report(name, seed, &input, "it hangs")),
        }
    }
    println!("{name}: from seed {first}, {accepted} cases accepted and {refused} refused");
    assert!(faults.is_empty(), "{}", faults.into_values().collect::<String>());
    assert!(accepted > 0 && refused > 0, "the cases reach only one side of the parser");
}

fn report(name: &str, seed: u64, input: &[u8], message: &str) -> String {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{name}-{seed}"));
    fs::write(&file, input).unwrap();
    let (file, text) = (file.display(), String::from_utf8_lossy(input));
    format!(
        "\nseed {seed}: {message:.SHOWN_BYTES$}\nthe input, all in {file}: {text:.SHOWN_BYTES$?}\n"
    )
}

/// Whether `dsh` took the input. If it did not, it must have said so in an orderly way.
fn is_accepted(ended: &Ended) -> bool {
    let panic = ended.stderr.split_once("panicked");
    assert!(panic.is_none(), "a panic{}", panic.unwrap_or_default().1);
    assert!(ended.code <= 1, "exit code {}: {}", ended.code, ended.stderr);
    assert!(ended.code == 0 || ended.stderr.contains("dsh: "), "it fails without a word");
    ended.code == 0
}
