//! What stands in a call's way before any hook runs: the rules, and the guards that are out of order.

use anyhow::{Result, bail};
use dsh_actors::{
    seams::{MCP_PREFIX, PathAccess, Sandbox, without_dots},
    tool::{Invocation, ToolEntry, ToolError},
};
use dsh_projections::nearest;

use crate::{
    book::Book,
    dialect::{Dialect, FOREIGN_NAMES, View},
    engine::Engine,
    file::{Broken, OnFailure, Point},
    matcher::{Matcher, first_word},
};

impl Engine {
    /// Fails if a rule denies the call. Otherwise it gives the reasons to ask the user first.
    pub async fn judge_by_rules(&self, book: &Book, call: &Invocation) -> Result<Vec<String>> {
        let mut doubts = Vec::new();
        if book.rules.is_empty() && book.broken.is_empty() {
            return Ok(doubts);
        }
        let cwd = call.session.read(|state| state.settings.cwd.clone());
        let view = View::foreign(Dialect::ClaudeCode, &call.name, &call.arguments, &cwd);
        let is_unconfined = match self.scope.lookup::<Sandbox>() {
            Some(sandbox) => !sandbox.policy(call.session.clone(), None).await?.is_confined(),
            None => true,
        };
        let command =
            view.input["command"].as_str().filter(|_| is_unconfined && view.names[0] == "Bash");
        for rule in &book.rules {
            if rule.covers(&call.name, &view, &cwd)
                || command.is_some_and(|it| rule.is_named_in(it, &cwd))
            {
                let place = format!("the rule {} in {}", rule.text, rule.file.display());
                if !rule.asks {
                    bail!(denied(&format!(
                        "{place} refuses this call. Do not try another way to the same end"
                    )));
                }
                doubts.push(format!("{place} leaves it to you"));
            }
        }
        // Only a sandbox can leave part of a folder out of a search.
        if is_unconfined && view.names[0] == "Grep" {
            let root = without_dots(&cwd.join(view.input["path"].as_str().unwrap_or(".")));
            let mut hidden = book.denied.iter().filter(|it| it.access == PathAccess::Hide);
            if let Some(it) = hidden.find(|it| it.path.starts_with(&root)) {
                let path = it.path.display();
                bail!(denied(&format!(
                    "a rule keeps {path} from being read; search a folder that does not hold it"
                )));
            }
        }
        let codex = View::foreign(Dialect::Codex, &call.name, &call.arguments, &cwd);
        let names = || view.names.iter().chain(&codex.names).copied().chain([&*call.name]);
        let applies = |it: &&Broken| {
            it.matcher.as_ref().is_none_or(|it| names().any(|name| it.matches(name)))
        };
        doubts.extend(book.broken.iter().filter(applies).map(|it| it.why.clone()));
        Ok(doubts)
    }

    /// Reports the matchers and rules that fit no tool. A guard that seems meant for one holds up its calls.
    pub fn check_names(&self, book: &mut Book) {
        let tools = self.scope.registered::<ToolEntry>();
        let own = tools.iter().map(|tool| tool.spec.name.as_str());
        let known: Vec<_> = FOREIGN_NAMES.iter().copied().chain(own).collect();
        let mut slips = Vec::new();
        for hook in book.hooks.iter().filter(|hook| hook.point.is_about_a_call()) {
            let guards =
                hook.point == Point::PreToolUse && hook.on_failure != Some(OnFailure::Continue);
            let what = format!("{}: the {} matcher", hook.file.path.display(), hook.point);
            let strays = hook.matcher.strays(&known).into_iter();
            slips.extend(strays.map(|stray| (what.clone(), stray, guards && !hook.is_detached)));
        }
        for rule in &book.rules {
            let is_known = |tool: &&str| {
                tool.starts_with(MCP_PREFIX)
                    || tool.contains('*')
                    || known.iter().any(|it| it.eq_ignore_ascii_case(tool))
            };
            let what = format!("{}: the rule for", rule.file.display());
            slips.extend(rule.tool().filter(|tool| !is_known(tool)).map(|tool| (what, tool, true)));
        }
        let lower: Vec<_> = known.iter().map(|name| name.to_lowercase()).collect();
        for (what, stray, guards) in slips {
            let near = nearest(&first_word(stray).to_lowercase(), lower.iter().map(String::as_str));
            let meant = near.and_then(|near| known.iter().find(|it| it.eq_ignore_ascii_case(near)));
            let advice = meant.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            let why = format!("{what} {stray:?} fits no tool{advice}");
            if let Some(name) = meant.filter(|_| guards) {
                let matcher = Matcher::new(name, Dialect::ClaudeCode).ok();
                book.broken.push(Broken { matcher, why: why.clone(), may_be_a_rule: false });
            }
            book.faults.push(why);
        }
    }
}

fn denied(why: &str) -> ToolError {
    ToolError::new("RULE_DENIED", why)
}
