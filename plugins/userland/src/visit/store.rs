//! What a plugin keeps across sessions: one JSON file of its own, which processes change in turn.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Visit;
use crate::installed::{edit_table, read_table};

const MOST_STORE_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Get(String),
    /// Null takes the key out.
    Set(String, Value),
    /// As `Set`, if the key still has the second value. It answers whether it had.
    Swap(String, Value, Value),
    Keys(()),
}

impl Visit {
    pub(super) async fn store(&self, order: Order) -> Result<Value> {
        let file = self.instance.placement.store.clone();
        let work = move || {
            let (key, expected, value) = match order {
                Order::Get(key) => return Ok(read_table(&file)?.remove(&key).unwrap_or_default()),
                Order::Keys(()) => return Ok(read_table::<Value>(&file)?.into_keys().collect()),
                Order::Set(key, value) => (key, None, value),
                Order::Swap(key, expected, value) => (key, Some(expected), value),
            };
            let mut is_as_expected = true;
            edit_table::<Value>(&file, |table| {
                is_as_expected =
                    expected.is_none_or(|it| it == *table.get(&key).unwrap_or(&Value::Null));
                if is_as_expected {
                    table.insert(key, value);
                    table.retain(|_, value| !value.is_null());
                }
                let bytes = json!(table).to_string().len();
                ensure!(bytes <= MOST_STORE_BYTES, "a plugin's store may hold 4 MiB at most");
                Ok(())
            })?;
            Ok(is_as_expected.into())
        };
        // A plugin's orders run one at a time, so that they take effect in the order that it gave them.
        let _turn = self.instance.storing.lock().await;
        tokio::task::spawn_blocking(work).await?
    }
}
