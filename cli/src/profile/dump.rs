//! `--dump-config`: the composed rows as YAML, each under a comment that says where it came from.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{ComposedRow, Composition};

#[derive(Serialize)]
struct Shown<'a> {
    id: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    disabled: bool,
    #[serde(skip_serializing_if = "Value::is_null")]
    config: Value,
}

impl Composition {
    pub fn dump(&self) -> Result<String> {
        let mut out = String::new();
        for ComposedRow { row, disabled, origins } in &self.rows {
            let mut shown = Shown {
                id: &row.id,
                name: row.plugin.name,
                disabled: *disabled,
                config: row.config.clone(),
            };
            hide_secrets(&mut shown.config);
            out += &format!(
                "# {}\n{}",
                origins.join(", then "),
                serde_saphyr::to_string(&vec![shown])?
            );
        }
        Ok(out)
    }
}

fn hide_secrets(config: &mut Value) {
    match config {
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(fields) => {
            for (name, value) in fields {
                let name = name.to_lowercase();
                if value.is_string()
                    && ["key", "token", "secret", "password", "authorization"]
                        .iter()
                        .any(|word| name.ends_with(word))
                {
                    *value = "(hidden)".into();
                }
                hide_secrets(value);
            }
        }
        _ => {}
    }
}
