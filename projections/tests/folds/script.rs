//! Events, written short and separated by `;`.
//!
//! Any event can be given as `KIND JSON`, with single quotes and without its turn and step. The
//! common ones have words of their own, in [`Session::say`].

use dsh_events::{Event, Millis, SessionEvent};
use dsh_projections::SessionState;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Session {
    pub state: SessionState,
    time: Millis,
}

impl Session {
    pub fn new() -> Self {
        let mut session = Self::default();
        session.play("session/start {'cwd': '/work'}");
        session
    }

    pub fn play(&mut self, events: &str) {
        events.split(';').map(str::trim).filter(|it| !it.is_empty()).for_each(|it| self.say(it));
    }

    /// The state, saved and read back.
    pub fn checkpoint(&self) -> SessionState {
        serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap()
    }

    fn say(&mut self, line: &str) {
        let at = self.state.position.at();
        let user = json!({"kind": "user"});
        match line.split(' ').collect::<Vec<_>>()[..] {
            // From idle to the first request of a turn, and from an answer to the turn's end.
            ["begin"] => self.play("prompt hi; turn; step; read"),
            ["finish"] => self.play("end-step; end completed"),

            ["prompt", id] => self.queue("next-turn", id, user),
            ["steer", id] => self.queue("next-step", id, user),
            ["post", plugin, id] => {
                self.queue("next-turn", id, json!({"kind": "plugin", "plugin": plugin}))
            }
            ["read"] => {
                for message in self.state.inbox.due() {
                    self.add("user/message", json!(message));
                }
            }

            ["turn"] => self.add("turn/start", json!({"turn": at.turn + 1})),
            ["step"] => self.add("step/start", json!({"step": at.step + 1})),
            ["end-step"] => self.add("step/end", json!({})),
            ["end", reason] => self.add("turn/end", json!({"reason": {"kind": reason}})),

            ["answer", finish, ref text @ ..] => {
                let content = json!([{"type": "text", "text": text.join(" ")}]);
                self.answer(json!({"finish": finish}), content)
            }
            ["bill", input, output, ref cost @ ..] => {
                let number = |text: &str| text.parse::<Value>().unwrap();
                let usage = json!({
                    "inputTokens": number(input),
                    "outputTokens": number(output),
                    "cost": cost.first().map(|cost| number(cost)),
                });
                let content = json!([{"type": "text", "text": "done"}]);
                self.answer(json!({"finish": "stop", "usage": usage}), content)
            }
            ["calls", ref ids @ ..] => {
                let call =
                    |id| json!({"type": "tool-call", "id": id, "name": "bash", "arguments": "{}"});
                self.answer(json!({"finish": "tool-calls"}), ids.iter().map(call).collect())
            }
            ["result", call, ref code @ ..] => {
                let mut message = message("", "tool", json!({"kind": "tool"}), json!([]));
                message["toolCallId"] = call.into();
                let error = code.first().map(|code| json!({"code": code}));
                self.add("tool/result", json!({"message": message, "error": error}))
            }

            ["fork"] => self.add("session/end-seed", json!({"parentSession": "parent"})),
            ["clock", time] => self.time = time.parse().unwrap(),
            _ => {
                let (kind, data) = line.split_once(char::is_whitespace).unwrap_or((line, "{}"));
                self.add(kind, data.replace('\'', "\"").parse().unwrap())
            }
        }
    }

    fn queue(&mut self, target: &str, id: &str, source: Value) {
        let start = self.state.inbox.queue(serde_json::from_value(target.into()).unwrap()).len();
        let inserted = [message(id, "user", source, json!([{"type": "text", "text": id}]))];
        let splice = json!({"target": target, "start": start, "inserted": inserted});
        self.add("agent/inbox/spliced", splice)
    }

    fn answer(&mut self, mut data: Value, content: Value) {
        let source = json!({"kind": "model", "provider": "mock", "model": "mock"});
        data["message"] = message("", "assistant", source, content);
        self.add("assistant/message", data)
    }

    fn add(&mut self, kind: &str, mut data: Value) {
        let (seq, at) = (self.state.position.next_seq(), self.state.position.at());
        // Limits refuse fields that they do not know.
        if kind != "budget/limits" {
            let fields = data.as_object_mut().unwrap();
            fields.entry("turn").or_insert(at.turn.into());
            fields.entry("step").or_insert(at.step.into());
        }
        let mut event = match Event::parse(kind, &data.to_string()) {
            Some(Ok(event)) => event,
            other => panic!("{kind} {data} is no event: {other:?}"),
        };
        event.name_messages(seq);
        self.state.apply(&SessionEvent { seq, time: self.time, event }).unwrap();
    }
}

fn message(id: &str, role: &str, source: Value, content: Value) -> Value {
    json!({"id": id, "role": role, "source": source, "content": content})
}
