//! Turns a scripted reply into each protocol's stream, with the dialect's habits.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::http::Answer;
use super::reply::{Reply, Usage};
use super::request::list;
use super::rules::{seal, signature};
use super::{Dialect, Protocol, Request};

pub fn answer(reply: Reply, request: &Request, dialect: Dialect, tokens: usize) -> Answer {
    let usage = reply.usage.unwrap_or(Usage { input: tokens, cached: 0, output: 10 });
    let mut stream = Stream { reply: &reply, dialect, usage, bytes: Vec::new() };
    let opening = match (&reply.raw, request.protocol) {
        (Some(raw), _) => raw.clone(),
        (None, Protocol::Messages) => stream.messages(request),
        (None, Protocol::Chat) => stream.chat(),
        (None, Protocol::Responses) => stream.responses(),
    };
    let closing = stream.bytes;
    Answer { status: reply.status, headers: reply.headers, opening, ending: reply.ending, closing }
}

/// Unique across servers, since one session may meet several.
fn fresh(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}{:08}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// Each protocol's method returns the content's events and leaves the closing ones in `bytes`.
struct Stream<'a> {
    reply: &'a Reply,
    dialect: Dialect,
    usage: Usage,
    bytes: Vec<u8>,
}

impl Stream<'_> {
    fn send(&mut self, data: Value) {
        if let Some(name) = data["type"].as_str() {
            self.bytes.extend(format!("event: {name}\n").bytes());
        }
        self.bytes.extend(format!("data: {data}\n\n").bytes());
    }

    fn messages(&mut self, request: &Request) -> Vec<u8> {
        let (reply, Usage { input, cached, output }) = (self.reply, self.usage);
        let usage = json!({"input_tokens": input - cached, "cache_read_input_tokens": cached});
        let message = json!({"id": fresh("msg_"), "role": "assistant", "usage": usage});
        self.send(json!({"type": "message_start", "message": message}));
        self.send(json!({"type": "ping"}));
        let deltas = |kind: &str, field: &str, pieces: Vec<&str>| -> Vec<Value> {
            pieces.iter().map(|piece| json!({"type": kind, field: piece})).collect()
        };
        let mut blocks = Vec::new();
        if !reply.reasoning.is_empty() {
            let before = list(&request.json["messages"]);
            let signed = signature(self.dialect, &request.json, before, &reply.reasoning);
            let mut all = deltas("thinking_delta", "thinking", words(&reply.reasoning).collect());
            all.push(json!({"type": "signature_delta", "signature": signed}));
            blocks.push((json!({"type": "thinking", "thinking": ""}), all));
        }
        if !reply.text.is_empty() {
            let all = deltas("text_delta", "text", words(&reply.text).collect());
            blocks.push((json!({"type": "text", "text": ""}), all));
        }
        for (name, arguments) in &reply.calls {
            let block =
                json!({"type": "tool_use", "id": fresh("toolu_"), "name": name, "input": {}});
            let all = deltas("input_json_delta", "partial_json", halves(arguments).into());
            blocks.push((block, all));
        }
        for (index, (block, all)) in blocks.into_iter().enumerate() {
            self.send(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            for delta in all {
                self.send(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            self.send(json!({"type": "content_block_stop", "index": index}));
        }
        let opening = std::mem::take(&mut self.bytes);
        let delta = json!({"stop_reason": self.stop(["end_turn", "tool_use", "max_tokens"])});
        let usage = json!({"output_tokens": output});
        self.send(json!({"type": "message_delta", "delta": delta, "usage": usage}));
        self.send(json!({"type": "message_stop"}));
        opening
    }

    fn stop(&self, [done, called, cut]: [&'static str; 3]) -> &'static str {
        match (self.reply.out_of_tokens, self.reply.calls.is_empty()) {
            (true, _) => cut,
            (false, true) => done,
            (false, false) => called,
        }
    }

    fn send_delta(&mut self, delta: Value) {
        self.send(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}));
    }

    fn chat(&mut self) -> Vec<u8> {
        let (reply, Usage { input, cached, output }) = (self.reply, self.usage);
        match self.dialect {
            Dialect::OpenRouter => self.bytes.extend(b": OPENROUTER PROCESSING\n\n"),
            Dialect::DeepSeek => self.bytes.extend(b": keep-alive\n\n"),
            Dialect::Azure => self.send(json!({"choices": [], "prompt_filter_results": []})),
            _ => {}
        }
        self.send_delta(json!({"role": "assistant", "content": ""}));
        self.chat_reasoning();
        words(&reply.text).for_each(|word| self.send_delta(json!({"content": word})));
        self.chat_calls();
        let opening = std::mem::take(&mut self.bytes);
        let called = if self.dialect == Dialect::Gemini { "stop" } else { "tool_calls" };
        let finish = self.stop(["stop", called, "length"]);
        self.send(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}));
        let usage = json!({
            "prompt_tokens": input,
            "completion_tokens": output,
            "prompt_tokens_details": {"cached_tokens": cached},
        });
        self.send(match self.dialect {
            Dialect::Groq => json!({"choices": [], "x_groq": {"usage": usage}}),
            _ => json!({"choices": [], "usage": usage}),
        });
        self.bytes.extend(b"data: [DONE]\n\n");
        opening
    }

    fn chat_reasoning(&mut self) {
        let reasoning = &self.reply.reasoning;
        let detail = |field: &str, text: &str| json!([{"type": "reasoning.text", field: text, "format": "claude-v1", "index": 0}]);
        for word in words(reasoning) {
            self.send_delta(match self.dialect {
                Dialect::OpenAi | Dialect::Azure | Dialect::Gemini => return,
                Dialect::Ollama | Dialect::Vllm | Dialect::Groq => json!({"reasoning": word}),
                Dialect::OpenRouter => {
                    json!({"reasoning": word, "reasoning_details": detail("text", word)})
                }
                Dialect::Mistral => {
                    let thinking = json!([{"type": "text", "text": word}]);
                    json!({"content": [{"type": "thinking", "thinking": thinking}]})
                }
                _ => json!({"reasoning_content": word}),
            });
        }
        if self.dialect == Dialect::OpenRouter && !reasoning.is_empty() {
            self.send_delta(json!({"reasoning_details": detail("signature", &seal(reasoning))}));
        }
    }

    fn chat_calls(&mut self) {
        let mut fragments = Vec::new();
        for (index, (name, arguments)) in self.reply.calls.iter().enumerate() {
            let id = fresh(if self.dialect == Dialect::Mistral { "c" } else { "call_" });
            let function = json!({"name": name, "arguments": arguments});
            let mut call = json!({"id": id, "type": "function", "function": function});
            match self.dialect {
                Dialect::Gemini | Dialect::Vertex if index == 0 => {
                    call["extra_content"] = json!({"google": {"thought_signature": seal(name)}});
                }
                Dialect::Gemini | Dialect::Vertex => {}
                Dialect::Ollama => call["index"] = 0.into(),
                _ => {
                    let [first, second] = halves(arguments);
                    call["index"] = index.into();
                    call["function"]["arguments"] = first.into();
                    fragments.push(json!({"index": index, "function": {"arguments": second}}));
                }
            }
            self.send_delta(json!({"tool_calls": [call]}));
        }
        // The second halves come after every first half: parallel calls interleave.
        fragments.into_iter().for_each(|call| self.send_delta(json!({"tool_calls": [call]})));
    }

    fn responses(&mut self) -> Vec<u8> {
        let (reply, Usage { input, cached, output }) = (self.reply, self.usage);
        self.send(json!({"type": "response.created", "response": {"id": fresh("resp_")}}));
        let mut items: Vec<(Value, &str, Vec<&str>, Value)> = Vec::new();
        if !reply.reasoning.is_empty() {
            let id = fresh("rs_");
            let summary = json!([{"type": "summary_text", "text": reply.reasoning}]);
            let done = json!({"summary": summary, "encrypted_content": seal(&id)});
            let item = json!({"type": "reasoning", "id": id, "encrypted_content": "partial"});
            items.push((item, "reasoning_summary_text", words(&reply.reasoning).collect(), done));
        }
        if !reply.text.is_empty() {
            let item = json!({"type": "message", "id": fresh("msg_"), "role": "assistant"});
            let phase = self.stop(["final_answer", "commentary", "final_answer"]);
            let content = json!([{"type": "output_text", "text": reply.text}]);
            let done = json!({"content": content, "phase": phase});
            items.push((item, "output_text", words(&reply.text).collect(), done));
        }
        for (name, arguments) in &reply.calls {
            if reply.is_freeform {
                let (id, call_id) = (fresh("ctc_"), fresh("call_"));
                let item =
                    json!({"type": "custom_tool_call", "id": id, "call_id": call_id, "name": name});
                let done = json!({"input": arguments});
                items.push((item, "custom_tool_call_input", halves(arguments).into(), done));
                continue;
            }
            let (id, call_id) = (fresh("fc_"), fresh("call_"));
            let item = json!({"type": "function_call", "id": id, "call_id": call_id, "name": name});
            let done = json!({"arguments": arguments});
            items.push((item, "function_call_arguments", halves(arguments).into(), done));
        }
        for (at, (mut item, kind, pieces, done)) in items.into_iter().enumerate() {
            self.send(
                json!({"type": "response.output_item.added", "output_index": at, "item": item}),
            );
            for piece in pieces {
                let (kind, id) = (format!("response.{kind}.delta"), &item["id"]);
                self.send(json!({"type": kind, "item_id": id, "output_index": at, "delta": piece}));
            }
            item.as_object_mut().unwrap().extend(done.as_object().unwrap().clone());
            self.send(
                json!({"type": "response.output_item.done", "output_index": at, "item": item}),
            );
        }
        let opening = std::mem::take(&mut self.bytes);
        let mut response = json!({"usage": {
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": output,
        }});
        if reply.out_of_tokens {
            response["incomplete_details"] = json!({"reason": "max_output_tokens"});
        }
        let kind = self.stop(["response.completed", "response.completed", "response.incomplete"]);
        self.send(json!({"type": kind, "response": response}));
        opening
    }
}
