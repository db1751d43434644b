//! The items of an answer: text and reasoning as they stream, and then as they were recorded.

use dsh_events::*;

use super::{Chat, ChatUpdate, ItemBody, Speech};

impl Chat {
    pub(super) fn stream(&mut self, item: &StreamItem) {
        let (run, body): (_, fn(Speech) -> ItemBody) = match item {
            StreamItem::TextChunks(run) => (run, ItemBody::Text),
            StreamItem::ReasoningChunks(run) => (run, ItemBody::Reasoning),
            StreamItem::Chunk { chunk: Chunk::ToolCallDelta { name: Some(name), .. }, .. } => {
                self.drafting = Some((name.clone(), 0));
                return;
            }
            other => {
                if let Some((_, bytes)) = &mut self.drafting {
                    *bytes += other.texts().iter().map(String::len).sum::<usize>();
                }
                return;
            }
        };
        let text = run.texts.concat();
        match self.streaming.get(&run.index).and_then(|key| self.open.get_mut(key)) {
            _ if text.is_empty() => {}
            Some(item) => {
                if let ItemBody::Text(speech) | ItemBody::Reasoning(speech) = &mut item.body {
                    speech.text += &text;
                }
                self.updates.push(ChatUpdate::Append { key: item.key, text });
            }
            None => {
                let key = self.begin(body(Speech { text, abandoned: false }));
                self.streaming.insert(run.index, key);
            }
        }
    }

    /// The recorded text has the last word: a secret that two chunks shared is replaced only there.
    pub(super) fn answer(&mut self, answer: &AssistantMessage) {
        let mut streamed: Vec<_> = std::mem::take(&mut self.streaming).into_values().collect();
        streamed.sort();
        for block in &answer.message.content {
            let speech = |text: &String| Speech { text: text.clone(), abandoned: false };
            let body = match block {
                Block::Text { text } if !text.is_empty() => ItemBody::Text(speech(text)),
                Block::Reasoning { text } if !text.is_empty() => ItemBody::Reasoning(speech(text)),
                Block::ToolCall(call) => {
                    self.expect_call(call, None);
                    continue;
                }
                _ => continue,
            };
            let is_alike = |key: &_| {
                self.open.get(key).map(|item| std::mem::discriminant(&item.body))
                    == Some(std::mem::discriminant(&body))
            };
            match streamed.iter().position(is_alike) {
                Some(place) => self.close(streamed.remove(place), |old| *old = body),
                None => self.add(body),
            }
        }
        streamed.into_iter().for_each(|key| self.close(key, |_| {}));
        self.drafting = None;
        match answer.finish {
            Finish::MaxTokens => self.warn("cut off", "at the output limit"),
            Finish::Refusal => self.warn("refused", "by the provider"),
            Finish::Stop | Finish::ToolCalls => {}
        }
    }

    pub(super) fn abandon_attempt(&mut self) {
        self.drafting = None;
        for key in std::mem::take(&mut self.streaming).into_values() {
            self.close(key, |body| {
                if let ItemBody::Text(speech) | ItemBody::Reasoning(speech) = body {
                    speech.abandoned = true;
                }
            });
        }
    }
}
