//! What every provider of `subprocess` must do.

use dsh_actors::CancellationToken;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::remote::machine::is_held;

conformance!(
    a_command_gets_its_folder_and_variables_and_gives_its_output_and_status,
    one_that_cannot_start_says_why,
    more_than_a_pipe_holds_passes_through_unchanged,
    a_writer_whose_reader_has_gone_is_told_so,
    a_terminal_has_a_size_a_foreground_and_signals,
    the_policy_confines_commands,
    killing_or_dropping_ends_the_whole_tree,
    released_children_live_until_their_cause,
);

/// Leaves a child that holds the file `lock`, says so, and goes on with what follows.
const LOCKING: &str = "exec 9>lock; flock 9; setsid sleep 600 >/dev/null 2>&1 & echo locked;";

fn spawn_of(seams: &Seams, script: &str, stdio: Stdio) -> Spawn {
    let argv = ["bash", "-c", script].map(String::from).into();
    let env = vec![("GIVEN".into(), "a 'b' $c".into())];
    Spawn { argv, cwd: seams.path(""), env, stdio, policy: seams.policy.clone() }
}

async fn sh(seams: &Seams, script: &str, stdio: Stdio) -> Process {
    seams.subprocess.spawn(spawn_of(seams, script, stdio)).await.unwrap()
}

async fn all(mut from: impl AsyncRead + Unpin) -> String {
    let mut text = String::new();
    from.read_to_string(&mut text).await.unwrap();
    text
}

async fn until(process: &mut Process, wanted: &str) {
    let mut seen = Vec::new();
    while !seen.ends_with(wanted.as_bytes()) {
        seen.push(process.stdout.read_u8().await.unwrap());
    }
}

async fn a_command_gets_its_folder_and_variables_and_gives_its_output_and_status(seams: Seams) {
    let script = r#"cat - guarded; echo "$GIVEN" >&2; exit 3"#;
    let process = sh(&seams, script, Stdio::OutputOnly).await;
    assert!(process.stdin.is_none());
    assert_eq!([process.control.wait().await, process.control.wait().await], [Exit::Code(3); 2]);
    assert_eq!(all(process.stdout).await, "as it was");
    assert_eq!(all(process.stderr.unwrap()).await, "a 'b' $c\n");
}

async fn one_that_cannot_start_says_why(seams: Seams) {
    let usual = || spawn_of(&seams, "true", Stdio::Piped);
    for (spawn, named) in [
        (Spawn { argv: vec!["no-such-program".into()], ..usual() }, "no-such-program"),
        (Spawn { cwd: seams.path("nowhere"), ..usual() }, "nowhere is not a folder"),
    ] {
        let error = seams.subprocess.spawn(spawn).await.err().unwrap();
        assert!(error.code.as_str() == "SPAWN_FAILED" && error.message.contains(named), "{error}");
    }
}

async fn more_than_a_pipe_holds_passes_through_unchanged(seams: Seams) {
    let (mut sent, mut received) = (vec![0; 5 << 20], Vec::new());
    fastrand::Rng::with_seed(2).fill(&mut sent);
    let mut process = sh(&seams, "cat", Stdio::Piped).await;
    let writing = async { process.stdin.take().unwrap().write_all(&sent).await };
    tokio::try_join!(writing, process.stdout.read_to_end(&mut received)).unwrap();
    assert!(received == sent);
    assert_eq!(process.control.wait().await, Exit::Code(0));
}

async fn a_writer_whose_reader_has_gone_is_told_so(seams: Seams) {
    let mut process = sh(&seams, "exec yes", Stdio::Piped).await;
    until(&mut process, "y\n").await;
    drop(process.stdout);
    assert_eq!(process.control.wait().await, Exit::Signal(libc::SIGPIPE));
    let mut stdin = process.stdin.unwrap();
    assert!(stdin.write_all(&vec![0; 4 << 20]).await.is_err());
}

async fn a_terminal_has_a_size_a_foreground_and_signals(seams: Seams) {
    let script =
        "set -m; echo $(stty size); read line; (echo got-$line; exec sleep 600); echo after $?";
    let mut process = sh(&seams, script, Stdio::Pty { columns: 91, rows: 17 }).await;
    until(&mut process, "17 91").await;
    assert!(process.stderr.is_none() && process.control.is_foreground().await);
    process.stdin.as_mut().unwrap().write_all(b"word\n").await.unwrap();
    until(&mut process, "got-word").await;
    assert!(!process.control.is_foreground().await);
    process.control.signal(libc::SIGTERM);
    assert!(all(process.stdout).await.contains("after 143"));
    assert_eq!(process.control.wait().await, Exit::Code(0));
}

async fn the_policy_confines_commands(seams: Seams) {
    let script = "echo x > guarded; echo x > ../outside; cat hidden/key; echo x > allowed";
    let process = sh(&seams, script, Stdio::OutputOnly).await;
    assert_eq!(all(process.stdout).await, "");
    assert_eq!(all(process.stderr.unwrap()).await.lines().count(), 3);
    assert_eq!([seams.get("guarded"), seams.get("allowed")], [&b"as it was"[..], b"x\n"]);
}

async fn killing_or_dropping_ends_the_whole_tree(seams: Seams) {
    let script = format!("{LOCKING} sleep 600");
    let mut process = sh(&seams, &script, Stdio::OutputOnly).await;
    until(&mut process, "locked").await;
    assert!(is_held(&seams.disk.join("lock")));
    process.control.kill().await;
    assert!(!is_held(&seams.disk.join("lock")));
    assert_eq!(process.control.wait().await, Exit::Signal(libc::SIGKILL));

    let mut dropped = sh(&seams, &script, Stdio::OutputOnly).await;
    until(&mut dropped, "locked").await;
    drop(dropped);
    assert_eq!(
        sh(&seams, "flock lock true", Stdio::OutputOnly).await.control.wait().await,
        Exit::Code(0)
    );
}

async fn released_children_live_until_their_cause(seams: Seams) {
    let process = sh(&seams, LOCKING, Stdio::OutputOnly).await;
    let (cause, forgotten) = (CancellationToken::new(), CancellationToken::new());
    process.control.kill_after(Box::pin(cause.clone().cancelled_owned()));
    let held = forgotten.clone().drop_guard();
    process.control.kill_after(Box::pin(async move {
        let _held = held;
        std::future::pending().await
    }));
    assert_eq!(process.control.wait().await, Exit::Code(0));
    process.control.release();
    let probe = sh(&seams, "flock --nonblock lock true", Stdio::OutputOnly).await;
    assert_eq!(probe.control.wait().await, Exit::Code(1));
    assert!(!forgotten.is_cancelled());
    cause.cancel();
    forgotten.cancelled().await;
    assert!(!is_held(&seams.disk.join("lock")));
}
