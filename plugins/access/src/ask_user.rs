//! The `ask_user_question` tool, which is offered only while somebody can answer.

use std::{collections::HashSet, sync::Arc};

use dsh_actors::{
    Context, NoConfig, Plugin,
    hooks::AgentRequest,
    seams::Approval,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, Question, ToolCode, ToolSpec};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const MOST_QUESTIONS: usize = 10;
const NOBODY: &str =
    "Nobody is there to answer. Make the safest reasonable choice, and say which you made.";

pub fn plugin() -> Plugin {
    Plugin::new("tool-ask-user", start).injects::<Approval>()
}

fn start(_: NoConfig, context: &Context) -> anyhow::Result<()> {
    context.tool(AskUser(context.inject()?))?;
    let (scope, shortened) = (context.scope.clone(), Arc::new(Mutex::new(Shortened::default())));
    context.around(AgentRequest, move |input, next| {
        let (attended, shortened) =
            (scope.answerer_for(&input.session).is_some(), shortened.clone());
        async move {
            let mut header = next.run(input).await?;
            if !attended {
                header.tools = shortened.lock().of(header.tools);
            }
            Ok(header)
        }
    });
    Ok(())
}

/// The latest list of tools, with this one and without, so that a step copies no schemas.
#[derive(Default)]
struct Shortened {
    with: Arc<[ToolSpec]>,
    without: Arc<[ToolSpec]>,
}

impl Shortened {
    fn of(&mut self, tools: Arc<[ToolSpec]>) -> Arc<[ToolSpec]> {
        if !Arc::ptr_eq(&self.with, &tools) {
            self.without =
                tools.iter().filter(|tool| tool.name != AskUser::NAME).cloned().collect();
            self.with = tools;
        }
        self.without.clone()
    }
}

struct AskUser(Approval);

/// Ask the user for a decision that only they can make, and wait. They can always answer in their own words.
#[derive(Deserialize, JsonSchema)]
struct Args {
    questions: Vec<Question>,
}

impl Tool for AskUser {
    type Args = Args;
    const NAME: &str = "ask_user_question";
    const EFFECTS: Effects = Effects::Recoverable;
    const WITHHELD: Option<&str> = Some(NOBODY);

    async fn run(&self, Args { questions }: Args, call: &Invocation) -> Outcome {
        let mut ids = HashSet::new();
        let sound =
            |asked: &Question| !asked.question.trim().is_empty() && ids.insert(asked.id.clone());
        if !(1..=MOST_QUESTIONS).contains(&questions.len()) || !questions.iter().all(sound) {
            return Err(ToolError::invalid_arguments(format!(
                "give 1 to {MOST_QUESTIONS} questions, each with text and an id of its own"
            )));
        }
        match self.0.ask(call.clone(), questions).await?.await {
            Ok(answers) => Ok(Output::text(json!({ "answers": answers }).to_string())),
            Err(error) if error.code == ToolCode::NOBODY_TO_ASK => {
                Err(ToolError::new(ToolCode::NOBODY_TO_ASK, NOBODY))
            }
            Err(error) => Err(error),
        }
    }
}
