//! `dsh bisect --rollouts`.

use std::{
    io::{IsTerminal, Write, stderr, stdin, stdout},
    sync::{Arc, mpsc},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{Desk, SessionOptions};
use dsh_debugger::{
    bisect::{Estimate, Found, Interrupted, MOST_ROLLOUTS, Rollouts},
    scoring::Forks,
};
use dsh_events::{Event, Fall, ModelSelection};
use dsh_headless::{Detail, Painter};
use dsh_projections::{Projection, Trajectory, drawing, tokens_and_cost};
use dsh_store::Reader;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::ask::confirm;
use crate::{
    limits::{BudgetFlags, require_budget},
    shell::Shell,
    warn,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Rollouts")]
pub struct RolloutFlags {
    /// Find the step after which the model stops passing, by letting it finish K times from chosen steps
    #[arg(long, value_name = "K", conflicts_with = "link")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_ROLLOUTS)))]
    pub rollouts: Option<u32>,
    /// The model that finishes them [default: the session's]
    #[arg(long, value_name = "PROVIDER/MODEL", requires = "rollouts")]
    model: Option<ModelSelection>,
    /// How many run at a time
    #[arg(long, value_name = "N", default_value = "4", requires = "rollouts")]
    parallel: std::num::NonZeroUsize,
    /// Keep each rollout as a fork
    #[arg(long, requires = "rollouts")]
    keep: bool,
    /// Do not ask before spending
    #[arg(long, short, requires = "rollouts")]
    yes: bool,
    /// Print the likely cost, and stop
    #[arg(long, requires = "rollouts")]
    dry_run: bool,
    #[command(flatten)]
    pub budget: BudgetFlags,
}

impl RolloutFlags {
    /// `options` have the check, and what each rollout may do.
    pub fn run(
        self,
        shell: &Shell,
        reader: &Reader,
        mut options: SessionOptions,
        json: bool,
    ) -> Result<u8> {
        options.model = self.model.map(|model| model.to_string());
        let limits = self.budget.into();
        require_budget(
            &SessionOptions { limits, ..options.clone() },
            &shell.compose("base")?.rows,
        )?;
        let mut rollouts = Rollouts::new(reader, self.rollouts.unwrap_or(1), options)?;
        (rollouts.parallel, rollouts.keep, rollouts.limits) =
            (self.parallel.get(), self.keep, limits);

        let Estimate { rollouts: count, amount, is_priced } = rollouts.estimate();
        let cost =
            if is_priced { format!("${:.4}", amount.cost) } else { "an unknown cost".into() };
        warn(&format!(
            "this is likely to take {count} rollouts: about {} steps, {} tokens and {cost}, going by the run itself. --max-cost sets a limit",
            amount.steps, amount.tokens
        ));
        if self.dry_run {
            return Ok(0);
        }
        let is_asked = !self.yes && stdin().is_terminal() && stderr().is_terminal();
        ensure!(!is_asked || confirm()?, "nothing was run");

        let (rollouts, (report, result)) = (Arc::new(rollouts), mpsc::channel::<Found>());
        shell.errand_in(Desk::needed_by, move |cx| {
            let (forks, mut interrupts) = (Forks::new(cx)?, signal(SignalKind::interrupt())?);
            let (rollouts, report) = (rollouts.clone(), report.clone());
            Ok(async move {
                let found = rollouts.search(&forks, async { _ = interrupts.recv().await }).await?;
                report.send(found).ok();
                Ok(())
            })
        })?;
        let found = result.try_recv().ok().context("dsh ended before the search had")?;
        print(reader, &found, json)?;
        match found.shortfall {
            Some(why) if why == Interrupted.to_string() => Ok(130),
            Some(why) => bail!(why),
            None => Ok(0),
        }
    }
}

fn print(reader: &Reader, Found { curve, spend, .. }: &Found, json: bool) -> Result<()> {
    let (id, mut out) = (reader.id(), stdout().lock());
    let before = |fall: Fall| curve.points.iter().find(|point| point.step + 1 == fall.step);
    let fork_at = curve.fall.and_then(before).map(|point| point.seq);
    if json {
        let answer = json!({
            "session": id,
            "seq": curve.fall.map(|fall| fall.seq),
            "step": curve.fall.map(|fall| fall.step),
            "confidence": curve.fall.map(|fall| fall.confidence),
            "forkAt": fork_at,
            "curve": curve.points,
            "usage": spend.usage,
            "cost": spend.cost(),
        });
        return Ok(writeln!(out, "{answer}")?);
    }
    writeln!(out, "{}\n\nThe rollouts used {}.", drawing(curve), tokens_and_cost(spend))?;
    let Some((Fall { step, seq, confidence }, at)) = curve.fall.zip(fork_at) else { return Ok(()) };
    let sure = (100.0 * confidence).floor().min(99.0);
    writeln!(
        out,
        "\nThe pass rate falls at step {step} of {}, event {seq}. The chance that it is this step and no other is {sure}%:\n",
        curve.steps
    )?;
    let (mut trajectory, mut painter) =
        (Trajectory::default(), Painter::new(&stdout(), Detail::Normal));
    let end =
        curve.points.iter().find(|point| point.step == step).map_or(seq + 1, |point| point.seq);
    dsh_journal::scan(reader, seq..end, |event, _| {
        if matches!(
            event.event,
            Event::AssistantMessage(_) | Event::ToolStart(_) | Event::ToolResult(_)
        ) {
            trajectory.apply(&event);
        }
        Ok(())
    })?;
    for row in trajectory.finish() {
        out.write_all(painter.paint(&row).as_bytes())?;
    }
    Ok(writeln!(out, "\nTo try again from just before it:\n  dsh fork {id} --at {at} --into DIR")?)
}
