//! The status line.

use dsh_actors::seams::Defaults;
use dsh_events::SandboxMode;
use dsh_projections::{ChatStatus, cost, duration};
use ratatui::text::{Line, Span};

use crate::text::{Lines, count, span, theme::*};

/// A status that is too wide goes on in further rows, so that no figure is dropped.
pub fn lines(status: &ChatStatus, defaults: Option<&Defaults>, width: usize) -> Lines {
    let mut lines = vec![Line::default()];
    for part in parts(status, defaults) {
        match lines.last_mut() {
            Some(line) if line.spans.is_empty() => line.spans = vec!["  ".into(), part],
            Some(line) if line.width() + 3 + part.width() <= width => {
                line.extend([span(" · ", DIM), part])
            }
            _ => lines.push(Line::from(vec!["  ".into(), part])),
        }
    }
    lines
}

fn parts(status: &ChatStatus, defaults: Option<&Defaults>) -> Vec<Span<'static>> {
    let (mut parts, dim) = (Vec::new(), |text: String| span(text, DIM));
    let effort = status.effort.as_ref().or(defaults.and_then(|it| it.effort.as_ref()));
    if let Some(model) = status.model.as_ref().or(defaults.map(|it| &it.model)) {
        parts.push(dim(effort.map_or(model.clone(), |effort| format!("{model} {effort}"))));
    }
    let preset = Some(&status.preset).filter(|it| !it.is_empty()).or(defaults.map(|it| &it.preset));
    parts.extend(
        preset.filter(|it| !["", "standard"].contains(&it.as_str())).map(|it| span(it, MODE)),
    );
    parts.extend(status.planning.then(|| span("plan mode", MODE)));
    if let Some(mode) = status.permission.or(defaults.map(|it| it.permission)) {
        parts
            .push(span(mode.name(), if mode == SandboxMode::DangerFullAccess { BAD } else { DIM }));
    }
    let has_network = status.network.or(defaults.map(|it| it.network)).unwrap_or(false);
    parts.extend(has_network.then(|| dim("network".into())));
    match status.context_window {
        Some(window) if window > 0 => {
            let used = status.context_tokens.saturating_mul(100).div_ceil(window);
            parts.push(span(format!("{used}% context"), if used >= 85 { BAD } else { DIM }));
        }
        _ if status.context_tokens > 0 => {
            parts.push(dim(format!("{} tokens", status.context_tokens)))
        }
        _ => {}
    }
    if let Some(rate) = status.cache_rate {
        parts.push(dim(format!("{:.0}% cached", rate * 100.0)));
        parts.push(dim(cost(&status.spend).replace("under ", "<")));
    }
    let (limits, spent) = (status.limits, status.spent);
    let time = |ms: u64| duration(ms.try_into().unwrap_or(i64::MAX));
    let budgets = [
        limits.max_cost.map(|most| format!("${:.2} of ${most}", spent.cost)),
        limits.max_steps.map(|most| format!("{} of {most} steps", spent.steps)),
        limits.max_tokens.map(|most| format!("{} of {most} tokens", spent.tokens)),
        limits.max_time_ms.map(|most| format!("{} of {}", time(spent.time_ms), time(most))),
        (!status.jobs.is_empty()).then(|| count(status.jobs.len(), "job")),
    ];
    parts.extend(budgets.into_iter().flatten().map(dim));
    parts.extend(status.goal.iter().map(|goal| {
        let rounds = format!("{} of {} rounds", status.goal_rounds, goal.max_goal_rounds);
        span(format!("goal {}, {rounds}", goal.phase.name()), MODE)
    }));
    parts
}
