//! What a model's later requests do without, once its server has refused it by name.
//!
//! A concession changes the model's settings, so the next `request/header` records it.

use dsh_actors::now;
use dsh_events::{Failure, FailureCode, Millis, RequestConfig};
use serde_json::{Map, Value};

use super::Provider;
use crate::{
    catalog::{Effort, Settings},
    failure::{ABOUT_REASONING, says_never_fits},
    wire::{Api, Habits, Wire},
};

/// With a lower output limit than this, no useful answer would fit.
const LEAST_OUTPUT: u64 = 1024;
const NEWER_LIMIT: &str = "max_completion_tokens";

/// A complaint with one of these is about the conversation or a tool, whatever else it names.
const ABOUT_CONTENT: [&str; 6] =
    ["messages.", "messages[", "input[", "content[", "tools.", "schema"];

/// The fields that a habit adds: the name, whether it is sent, and how to stop that.
type Optional = (&'static str, fn(&Habits) -> bool, fn(&mut Habits));
const OPTIONAL: [Optional; 5] = [
    ("'custom'", |it| !it.freeform_tools.is_empty(), |it| it.freeform_tools.clear()),
    ("stream_options", |it| !it.no_stream_options, |it| it.no_stream_options = true),
    ("prompt_cache_key", |it| it.cache_key, |it| it.cache_key = false),
    ("cache_control", |it| it.cache_markers, |it| it.cache_markers = false),
    ("eager_input_streaming", |it| it.eager_tool_input, |it| it.eager_tool_input = false),
];

#[derive(Clone, PartialEq)]
pub enum Concession {
    /// A field of the body is left out. It is named by its path, such as `reasoning.summary`.
    Field(String),
    Effort,
    EffortOff,
    Images,
    LimitField,
    Output(u64),
    Window(u64),
}

impl Concession {
    pub fn apply(&self, settings: &mut Settings) {
        let lower = |now: Option<u64>, most: u64| Some(now.map_or(most, |now| now.min(most)));
        match self {
            Self::Field(path) => {
                let Settings { body, effort_body, effort_off_body, habits, .. } = settings;
                [body, effort_body, effort_off_body].into_iter().for_each(|it| remove(it, path));
                OPTIONAL.iter().filter(|it| it.0 == path).for_each(|(_, _, stop)| stop(habits));
            }
            Self::Effort => settings.reasoning_efforts.clear(),
            Self::EffortOff => settings.reasoning_efforts.retain(|level| *level != Effort::Off),
            Self::Images => settings.images = Some(false),
            Self::LimitField => settings.habits.limit_field = Some(NEWER_LIMIT.into()),
            Self::Output(tokens) => settings.max_tokens = lower(settings.max_tokens, *tokens),
            Self::Window(tokens) => {
                settings.context_window = lower(settings.context_window, *tokens);
                settings.max_tokens = lower(settings.max_tokens, tokens / 4);
            }
        }
    }

    fn in_words(&self) -> String {
        match self {
            Self::Field(path) => format!("without {path}"),
            Self::Effort => "with no effort".into(),
            Self::EffortOff => "with the lowest effort".into(),
            Self::Images => "without images".into(),
            Self::LimitField => format!("with {NEWER_LIMIT}"),
            Self::Output(tokens) => format!("with an output limit of {tokens}"),
            Self::Window(tokens) => format!("within {tokens} tokens"),
        }
    }
}

/// The request that a server has refused.
pub struct Refused<'a> {
    pub config: &'a RequestConfig,
    pub has_images: bool,
    pub started: Millis,
}

impl Provider {
    /// If the server names something that the request can do without, the failure becomes one that
    /// is retried at once.
    pub fn concede(&self, failure: Failure, request: &Refused) -> Failure {
        let (said, model) = (failure.message.to_lowercase(), &request.config.model);
        let concession = match (failure.code, failure.status) {
            // An allowance of tokens a minute counts the output limit too, as a window does.
            (FailureCode::Quota, _) if says_never_fits(&said) => {
                let allowance = numbers_after(&said, "limit ").next();
                if allowance
                    .zip(request.config.context_window)
                    .is_some_and(|(most, now)| now <= most)
                {
                    return Failure { code: FailureCode::ContextWindowExceeded, ..failure };
                }
                allowance.filter(|tokens| tokens / 4 >= LEAST_OUTPUT).map(Concession::Window)
            }
            // The prompt grows and the credit shrinks, so some is left for later steps.
            (_, Some(402)) => {
                output(numbers_after(&said, "afford ").next().map(|it| it / 2), request)
            }
            (_, Some(404)) => {
                (request.has_images && said.contains("image input")).then_some(Concession::Images)
            }
            (FailureCode::InvalidRequest, Some(400 | 422)) => self.named(&said, request),
            _ => None,
        };
        let Some(concession) = concession else { return failure };
        let mut concessions = self.concessions.lock();
        let made = concessions.entry(model.clone()).or_default();
        match made.iter().find(|(earlier, _)| *earlier == concession) {
            // The concession did not help. Only a request that was already on its way when it was
            // made gets another try.
            Some((_, when)) if *when < request.started => return failure,
            Some(_) => {}
            None => made.push((concession.clone(), now())),
        }
        self.configs.lock().retain(|(id, _), _| id != model);
        let message = format!("{failure}; asking again {}", concession.in_words());
        Failure { message, code: FailureCode::Server, provider_retry_after_ms: Some(0), ..failure }
    }

    fn named(&self, said: &str, request: &Refused) -> Option<Concession> {
        let wire: Wire = request.config.wire.as_ref()?.parse().ok()?;
        let says = |fragments: &[&str]| fragments.iter().any(|fragment| said.contains(fragment));
        let mut fields = paths(&wire.body);
        // What the user has asked for, such as a gateway's rule on privacy, is not ours to drop.
        fields.retain(|path| !self.user.has_body_field(path.split('.').next().unwrap_or(path)));
        let is_sent = |(name, is_sent, _): &&Optional| said.contains(name) && is_sent(&wire.habits);
        let sure = OPTIONAL.iter().find(is_sent).map(|it| it.0.to_owned());
        let param =
            || fields.iter().find(|path| said.contains(&format!("(param {path})"))).cloned();
        if let Some(field) = sure.or_else(param) {
            return Some(Concession::Field(field));
        }
        match request.config.reasoning_effort.as_deref() {
            _ if says(&ABOUT_CONTENT) || says(&ABOUT_REASONING) => return None,
            Some("off") if says(&["reasoning is mandatory"]) => return Some(Concession::EffortOff),
            Some(_) if says(&["not support thinking", "not support reasoning"]) => {
                return Some(Concession::Effort);
            }
            _ => {}
        }
        if says(&["max_tokens", NEWER_LIMIT, "max_output_tokens"]) {
            let is_renamed =
                wire.api == Api::Chat && wire.habits.limit_field.is_none() && says(&[NEWER_LIMIT]);
            let most = numbers_after(said, "").filter(|tokens| *tokens >= LEAST_OUTPUT).min();
            return output(most, request).or(is_renamed.then_some(Concession::LimitField));
        }
        let named = fields.into_iter().filter(|path| names(said, path));
        named.max_by_key(String::len).map(Concession::Field)
    }
}

fn output(most: Option<u64>, request: &Refused) -> Option<Concession> {
    let sent = request.config.max_tokens.unwrap_or(u64::MAX);
    most.filter(|tokens| (LEAST_OUTPUT..sent).contains(tokens)).map(Concession::Output)
}

/// The words after `lead` that are numbers.
fn numbers_after<'a>(text: &'a str, lead: &str) -> impl Iterator<Item = u64> + use<'a> {
    let words = text.split_once(lead).map_or("", |(_, rest)| rest).split_whitespace();
    words.filter_map(|word| {
        word.trim_matches(|c: char| c.is_ascii_punctuation()).replace(',', "").parse().ok()
    })
}

/// Whether the text has the path as a name. One that is also a plain word must be marked as one.
fn names(text: &str, path: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(path).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + path.len()..]);
        let is_marked = before.ends_with(['"', '\'', '`']) || after.starts_with([':', '.']);
        let is_whole = !before.ends_with(is_in_name) && !after.starts_with(is_in_name);
        is_whole && (is_marked || path.contains(['_', '.']))
    })
}

fn paths(fields: &Map<String, Value>) -> Vec<String> {
    let mut all = Vec::new();
    for (name, value) in fields {
        let inner = value.as_object().map(paths).unwrap_or_default();
        all.extend(inner.iter().map(|path| format!("{name}.{path}")).chain([name.clone()]));
    }
    all
}

fn remove(fields: &mut Map<String, Value>, path: &str) {
    let (name, rest) = path.split_once('.').unzip();
    if let Some((Value::Object(inner), rest)) = name.and_then(|name| fields.get_mut(name)).zip(rest)
    {
        remove(inner, rest);
        if !inner.is_empty() {
            return;
        }
    }
    fields.shift_remove(name.unwrap_or(path));
}
