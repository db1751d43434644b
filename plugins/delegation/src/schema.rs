//! Checks an answer against a JSON Schema.

use anyhow::{Result, anyhow};
use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use dsh_actors::tool::ToolError;
use dsh_events::Json;
use serde_json::Value;

const NAME: &str = "urn:answer";

/// An answer may break its schema in thousands of places.
const MOST_FAULTS: usize = 12;

pub struct AnswerSchema(Schemas, SchemaIndex);

impl AnswerSchema {
    pub fn compile(schema: Value) -> Result<Self, ToolError> {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // The default loader would follow a `$ref` to any file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid =
            |error| ToolError::invalid_arguments(format!("the schema is not valid: {error:#}"));
        compiler.add_resource(NAME, schema).map_err(invalid)?;
        let index = compiler.compile(NAME, &mut schemas).map_err(invalid)?;
        Ok(Self(schemas, index))
    }

    pub fn check(&self, answer: &str) -> Result<Json> {
        let value: Value = serde_json::from_str(answer)
            .or_else(|error| last_code_block(answer).map_or(Err(error), serde_json::from_str))
            .map_err(|error| anyhow!("the answer is not JSON: {error}"))?;
        self.0.validate(&value, self.1).map_err(|error| {
            let faults = format!("{error:#}");
            let faults: Vec<_> = faults.lines().skip(1).take(MOST_FAULTS).collect();
            anyhow!("the answer does not fit the schema:\n{}", faults.join("\n"))
        })?;
        Ok(Json::new(&value)?)
    }
}

/// Models fence their JSON however they are asked.
fn last_code_block(text: &str) -> Option<&str> {
    let (opened, _) = text.rsplit_once("\n```")?;
    let start = opened.rfind("\n```").map_or(0, |fence| fence + 1);
    Some(opened[start..].strip_prefix("```")?.split_once('\n')?.1)
}
