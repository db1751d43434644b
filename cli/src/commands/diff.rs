//! `dsh diff`: where two runs part, and what each did and cost.

use std::{
    collections::BTreeSet,
    io::{Write, stdout},
};

use anyhow::Result;
use dsh_actors::seams::{ComparedRun, Comparison};
use dsh_debugger::compare::{brief, parting};
use dsh_projections::{Spend, cost, duration};

use crate::shell::Shell;

const COLUMN: usize = 42;
const SHOWN_ROWS: usize = 30;

#[derive(clap::Args)]
pub struct Diff {
    /// A session
    a: String,
    /// Another, such as a fork of it
    b: String,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let (a, b) = (shell.session(Some(&self.a))?.read()?, shell.session(Some(&self.b))?.read()?);
        let (comparison, mut out) = (shell.home()?.compare(&a, &b)?, stdout().lock());
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&comparison)?)?;
        } else {
            write!(out, "{}\n{}", where_they_part(&comparison), table(&comparison))?;
        }
        Ok(0)
    }
}

fn where_they_part(Comparison { same, a, b, .. }: &Comparison) -> String {
    if *same {
        return "The conversations are the same, but for ids, times and the workspace's path.\n"
            .into();
    }
    let mut text = "The runs part at:\n".to_owned();
    for (mark, run) in [('-', a), ('+', b)] {
        let here =
            run.parts_at.as_ref().map(|it| format!("event {}, {}", it.seq, brief(&it.what, 80)));
        text += &format!("{mark} {}: {}\n", run.session, here.as_deref().unwrap_or("its end"));
    }
    let [a, b] = [a, b].map(|run| run.parts_at.as_ref().map_or("", |it| &it.text));
    text + &parting(a, b)
}

fn table(Comparison { a, b, differing, .. }: &Comparison) -> String {
    let mut text = String::new();
    let mut row = |label: &str, cell: &dyn Fn(&ComparedRun) -> String| {
        let [a, b] = [a, b].map(|run| brief(&cell(run), COLUMN - 2));
        text += format!("{label:<12}{a:<COLUMN$}{b}").trim_end();
        text.push('\n');
    };
    row("", &|run| run.session.to_string());
    row("model", &|run| run.model.clone());
    row("tokens in", &|run| run.spend.usage.prompt_tokens().to_string());
    row("tokens out", &|run| run.spend.usage.output_tokens.to_string());
    row("cost", &|run| cost(&run.spend));
    row("time", &|run| duration(run.time_ms));
    let has_copied = |run: &ComparedRun| run.inherited != Spend::default();
    if has_copied(a) || has_copied(b) {
        row("  copied", &|run| match has_copied(run) {
            true => format!("{}, {}", cost(&run.inherited), duration(run.inherited_time_ms)),
            false => "nothing".into(),
        });
    }
    row("calls", &|run| run.calls.values().sum::<usize>().to_string());
    let longest = a.calls_since.len().max(b.calls_since.len());
    for n in 0..longest.min(SHOWN_ROWS) {
        row(if n == 0 { "since then" } else { "" }, &|run| {
            run.calls_since.get(n).cloned().unwrap_or_default()
        });
    }
    if longest > SHOWN_ROWS {
        row("", &|run| format!("and {} more", run.calls_since.len().saturating_sub(SHOWN_ROWS)));
    }
    row("files", &|run| format!("{} changed", run.files.len()));
    let mut paths = Vec::from_iter(a.files.keys().chain(b.files.keys()).collect::<BTreeSet<_>>());
    let is_same = |path: &String| differing.binary_search(path).is_err();
    paths.sort_by_key(|path| is_same(path));
    for path in paths.into_iter().take(SHOWN_ROWS) {
        row(if is_same(path) { "  same" } else { "  differs" }, &|run| {
            run.files.get(path).map(|kind| format!("{kind} {path}")).unwrap_or_default()
        });
    }
    text
}
