//! The allowances that outlive a session: a line of JSON each, in the home.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_events::Allowance;
use tokio::{fs, io::AsyncWriteExt};

#[derive(Clone)]
pub struct Saved(PathBuf);

impl Saved {
    pub fn in_home(home: &Path) -> Self {
        Self(home.join("approvals.jsonl"))
    }

    /// The file is read at each request, so that deleting a line takes effect at once. A bad line
    /// allows nothing, and the first one is described.
    pub async fn load(&self) -> (Vec<Allowance>, Option<String>) {
        let path = self.0.display();
        let bytes = match fs::read(&self.0).await {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return (Vec::new(), Some(format!("cannot read {path}: {error}"))),
        };
        let (mut allowances, mut problem) = (Vec::new(), None);
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            match serde_json::from_str(line) {
                Ok(allowance) => allowances.push(allowance),
                Err(error) => {
                    problem.get_or_insert(format!(
                        "line {number} of {path} is ignored ({error}); mend or delete it"
                    ));
                }
            }
        }
        (allowances, problem)
    }

    /// The line is written in one append, so that processes that share a home lose none of each
    /// other's lines.
    pub async fn add(&self, allowance: &Allowance) -> Result<()> {
        let append = async {
            let unended = fs::read(&self.0).await.is_ok_and(|old| !old.ends_with(b"\n"));
            let line = serde_json::to_string(allowance)?;
            let line = format!("{}{line}\n", if unended { "\n" } else { "" });
            let mut file =
                fs::OpenOptions::new().append(true).create(true).mode(0o600).open(&self.0).await?;
            file.write_all(line.as_bytes()).await?;
            file.flush().await?;
            file.sync_all().await
        };
        append.await.with_context(|| format!("cannot save the allowance in {}", self.0.display()))
    }
}
