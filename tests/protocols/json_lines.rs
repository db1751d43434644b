//! `dsh headless --json` beside the original's.

use super::*;

/// The lines of a run and its exit code, less what is each program's own to word or to count.
fn lines(original: bool, task: &[&str]) -> (i32, Vec<Value>) {
    let world = World::new();
    let model = tasked(|name| {
        let used = |reply: Reply| reply.with_usage(100, 40, 7);
        let big = json!({"file_path": "big.txt", "content": "é".repeat(5000)});
        match name {
            "work" => vec![
                used(Reply::calls([("write", big), ("read", json!({"file_path": "absent"}))]))
                    .with_text("Writing."),
                used(Reply::call("no_such_tool", json!({"many": vec!["x".repeat(4000); 9]}))),
                used(Reply::say("y".repeat(9000))),
            ],
            _ => vec![Reply::error(400, json!({"error": {"message": "no"}}))],
        }
    });
    let mut command = world.command(&[]);
    if original {
        let patch = world.write(world.user.join("patch.yml"), PLAIN_REQUESTS);
        command = world.program(sdk_folder().join("bin/dsh"));
        command.arg("--patch").arg(patch).env("DSH_TELEMETRY_DISABLED", "1");
    }
    command
        .args(["--profile", "headless", "--json"])
        .args(task)
        .env("DEEPSEEK_BASE_URL", model.url());
    let ended = Running::start(&mut command).wait();
    let blank = |text: &str| {
        let mut line: Value = serde_json::from_str(text).unwrap();
        for own in ["/sessionId", "/cwd", "/callId", "/result", "/message", "/reason/error/message"]
        {
            line.pointer_mut(own).into_iter().for_each(|field| *field = field.is_string().into());
        }
        for added in ["totals", "end", "score", "tags"] {
            let field = line.as_object_mut().unwrap().shift_remove(added);
            assert_eq!(field.is_some(), !original && line["type"] == "final");
        }
        // It says that none were written to the cache, where we leave a zero out.
        line.get_mut("usage")
            .and_then(Value::as_object_mut)
            .into_iter()
            .for_each(|it| it.retain(|_, n| *n != 0));
        line
    };
    (ended.code, ended.stdout.lines().map(blank).collect())
}

#[test]
fn the_lines_are_the_originals() {
    for (task, last) in [
        (&["T:work"][..], "final"),
        (&["T:fail"], "final"),
        (&["--session-id", "absent", "T:x"], "error"),
    ] {
        let (theirs, ours) = (lines(true, task), lines(false, task));
        assert_eq!(theirs.1.last().unwrap()["type"], last);
        theirs.1.iter().zip(&ours.1).for_each(|(theirs, ours)| assert_eq!(ours, theirs));
        assert_eq!((ours.0, ours.1.len()), (theirs.0, theirs.1.len()));
    }
}
