//! The `tool-todo` row: the model's todo list, which comes back when it can no longer see it.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    NoConfig, Plugin,
    hooks::StepInput,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, Event, Todo, TodoStatus, TodoWrite};
use dsh_projections::SessionState;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::telling::{Teller, before_each_request, tagged};

const TOPIC: &str = "todos";
/// The list outlives every compaction, so it must stay small.
const LIST_BYTES: usize = 16_384;

pub fn plugin() -> Plugin {
    Plugin::new("tool-todo", |_: NoConfig, context| {
        before_each_request(context, Arc::new(Todos));
        context.tool(Todos)
    })
}

struct Todos;

/// Replace your todo list, which the user sees. Use it for work of several steps, and update it as you go.
#[derive(Deserialize, JsonSchema)]
struct Args {
    todos: Vec<Todo>,
}

impl Tool for Todos {
    type Args = Args;
    const NAME: &str = "todo_write";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, Args { todos }: Args, call: &Invocation) -> Outcome {
        check(&todos).map_err(ToolError::invalid_arguments)?;
        let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        let text = format!("Todo list saved: {done} of {} completed.", todos.len());
        call.session.append(Event::TodoWrite(TodoWrite { todos }))?;
        Ok(Output::text(text))
    }
}

fn check(todos: &[Todo]) -> Result<(), String> {
    if todos.iter().map(|todo| todo.content.len()).sum::<usize>() > LIST_BYTES {
        return Err(format!("the list is over {LIST_BYTES} bytes; shorten it"));
    }
    let mut seen = HashSet::new();
    for (place, todo) in todos.iter().enumerate() {
        match todo.content.trim() {
            "" => return Err(format!("todos[{place}] is blank")),
            content if !seen.insert(content) => return Err(format!("{content:?} is listed twice")),
            _ => {}
        }
    }
    Ok(())
}

impl Teller for Todos {
    async fn tell(&self, step: &mut StepInput) -> Result<()> {
        if let Some(text) = step.session.read(reminder) {
            step.session.tell_context(TOPIC, text)?;
        }
        Ok(())
    }
}

/// Words the list for the model, unless the answer that wrote it is still in the history.
fn reminder(state: &SessionState) -> Option<String> {
    let plans = &state.plans;
    if plans.todos.is_empty() || plans.todos_written_in > state.compactions.replaced_through {
        return None;
    }
    let lines: Vec<_> = plans.todos.iter().map(Todo::to_string).collect();
    Some(format!(
        "Your todo list, as you last wrote it:\n{}",
        tagged(TOPIC, &[], &lines.join("\n"))
    ))
}
