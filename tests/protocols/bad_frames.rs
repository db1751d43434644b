//! Frames that no client library would send.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use super::*;

#[test]
fn a_bad_frame_gets_an_error_and_the_connection_goes_on() {
    for (profile, unknown_method) in [("acp", -32601), ("sdk", -32603)] {
        let world = World::new();
        // Warnings and tracing have to stay off stdout.
        world.patch("- {id: no-such-row, disabled: true}");
        let mut command = world.command(&["--profile", profile]);
        command.env("DSH_LOG", "debug").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut dsh = command.stderr(tempfile::tempfile().unwrap()).spawn().unwrap();
        let (mut stdin, mut stdout) =
            (dsh.stdin.take().unwrap(), BufReader::new(dsh.stdout.take().unwrap()).lines());
        let mut exchange = |frame: &[u8]| -> Value {
            stdin.write_all(&[frame, b"\r\n\n"].concat()).unwrap();
            let answer: Value = serde_json::from_str(&stdout.next().unwrap().unwrap()).unwrap();
            assert_eq!(answer["jsonrpc"], "2.0");
            json!([answer["id"], answer["error"]["code"]])
        };
        let request = |id: u32, method: &str, params: &str| {
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
                .into_bytes()
        };
        let hello = json!({"protocolVersion": 1, "cwd": world.workspace, "provider": "deepseek", "model": "deepseek-flash"});
        let hello = request(1, "initialize", &hello.to_string());
        assert_eq!(exchange(&["\u{feff}".as_bytes(), &hello].concat()), json!([1, null]));

        let huge = format!(r#"{{"text":"{}"}}"#, "x".repeat(32 << 20));
        for (frame, expected) in [
            (b"not json".to_vec(), json!([null, -32700])),
            (b"\xff\xfe\x00".to_vec(), json!([null, -32700])),
            (b"[]".to_vec(), json!([null, -32600])),
            (b"42".to_vec(), json!([null, -32600])),
            (request(2, "session/prompt", "{\"cut"), json!([2, -32700])),
            (request(3, "session/prompt", r#"{"text":"\ud83d"}"#), json!([3, -32700])),
            (request(4, "session/prompt", &"[".repeat(100_000)), json!([4, -32700])),
            (request(5, "session/prompt", &huge), json!([5, -32600])),
            (request(6, "no/such-method", "{}"), json!([6, unknown_method])),
        ] {
            assert_eq!(
                exchange(&frame),
                expected,
                "{profile}: {:.80}",
                String::from_utf8_lossy(&frame)
            );
        }
        assert!(exchange(&request(7, "session/prompt", r#"{"sessionId":7}"#))[1].is_i64());
        // The last request has no line break, and its sender does not wait.
        stdin.write_all(&hello).unwrap();
        drop(stdin);
        assert_has(&stdout.next().unwrap().unwrap(), &["result"]);
        assert!(stdout.next().is_none() && dsh.wait().unwrap().success());
        assert!(world.sessions().is_empty());
    }
}
