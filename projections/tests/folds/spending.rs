//! A session's usage, and its tree's budget.

use dsh_projections::{SessionState, Spend};

use crate::check;

fn tokens(state: &SessionState) -> String {
    let sum = |spend: Spend| spend.usage.input_tokens + spend.usage.output_tokens;
    let it = &state.usage;
    format!("step {}, turn {}, session {}", sum(it.step), sum(it.turn), sum(it.session))
}

#[test]
fn usage_adds_up_by_step_turn_and_session() {
    check(
        tokens,
        &[
            ("begin; bill 10 1", "step 11, turn 11, session 11"),
            ("end-step; step", "step 0, turn 11, session 11"),
            ("bill 20 2", "step 22, turn 33, session 33"),
            ("finish; begin; bill 5 0", "step 5, turn 5, session 38"),
            ("fork", "step 0, turn 0, session 0"),
        ],
    );
}

#[test]
fn an_attempt_is_billed_once_whether_or_not_it_is_answered() {
    let report = "assistant/chunk {'stream':
        [{'type': 'chunk', 'time': 0, 'chunk': {'type': 'usage', 'usage': {'inputTokens': 7}}}]}";
    check(
        tokens,
        &[
            ("begin", "step 0, turn 0, session 0"),
            (report, "step 0, turn 0, session 0"),
            ("llm/request {'hash': ''}", "step 7, turn 7, session 7"),
            (report, "step 7, turn 7, session 7"),
            ("bill 7 3; end-step", "step 17, turn 17, session 17"),
        ],
    );
}

#[test]
fn an_unknown_cost_is_counted_apart() {
    check(
        |it| format!("{:?}, {} unpriced", it.usage.session.usage.cost, it.usage.session.unpriced),
        &[
            ("begin; bill 1 1", "None, 1 unpriced"),
            ("end-step; step; bill 1 1 0.25", "Some(0.25), 1 unpriced"),
            ("end-step; step; answer stop done", "Some(0.25), 2 unpriced"),
            ("end-step; step; bill 1 1 0.5", "Some(0.75), 2 unpriced"),
        ],
    );
}

#[test]
fn a_budget_counts_the_whole_tree_and_starts_again_in_a_fork() {
    let budget = |state: &SessionState| {
        let spent = state.spent();
        let reached = spent.reaches(&state.account.limits);
        let flag = reached.as_deref().and_then(|why| why.rsplit(' ').next());
        format!("{} steps, {} tokens: {}", spent.steps, spent.tokens, flag.unwrap_or("within"))
    };
    let subagent = "budget/charge {'steps': 2, 'timeMs': 500, 'usage': {'inputTokens': 60}}";
    check(
        budget,
        &[
            ("budget/limits {'maxSteps': 3, 'maxTokens': 100}", "0 steps, 0 tokens: within"),
            ("begin; bill 30 10", "1 steps, 40 tokens: within"),
            (subagent, "3 steps, 100 tokens: --max-steps"),
            ("budget/limits {'maxSteps': 9}", "3 steps, 100 tokens: --max-tokens"),
            ("budget/limits {'maxTokens': 101}", "3 steps, 100 tokens: within"),
            ("budget/limits {'maxTimeMs': 500}", "3 steps, 100 tokens: --max-time"),
            ("fork", "0 steps, 0 tokens: within"),
            (subagent, "2 steps, 60 tokens: --max-time"),
        ],
    );
}

#[test]
fn subagents_count_once_and_what_a_fork_copied_stays_apart() {
    let whose = |state: &SessionState| {
        let it = &state.usage;
        let [tree, below, copied] =
            [it.tree(), it.subagents, it.inherited].map(|spend| spend.usage.input_tokens);
        format!("{tree} with {below} below, {copied} copied: {:?}", it.tree().cost())
    };
    let started =
        "subagent/started {'member': 1, 'key': 'k', 'label': 'Scout', 'handover': 'plugin'}";
    let settled = |tokens: u64, cost: f64, unpriced: u64| {
        format!(
            "subagent/resumed {{'member': 1, 'handover': 'plugin'}};
            subagent/settled {{'member': 1, 'status': 'completed', 'unpriced': {unpriced},
                'usage': {{'inputTokens': {tokens}, 'cost': {cost}}}}}"
        )
    };
    check(
        whose,
        &[
            ("begin; bill 10 0 0.5", "10 with 0 below, 0 copied: Some(0.5)"),
            (started, "10 with 0 below, 0 copied: Some(0.5)"),
            (&settled(100, 1.0, 0), "110 with 100 below, 0 copied: Some(1.5)"),
            (&settled(150, 2.0, 0), "160 with 150 below, 0 copied: Some(2.5)"),
            ("fork", "0 with 0 below, 160 copied: Some(0.0)"),
            (&settled(170, 2.25, 0), "20 with 20 below, 160 copied: Some(0.25)"),
            (&settled(175, 2.25, 1), "25 with 25 below, 160 copied: None"),
        ],
    );
}
