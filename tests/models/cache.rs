//! What keeps a provider's cache warm, and what shows when it is lost.

use super::*;
use crate::support::model::Kind;

#[test]
fn the_default_prompt_and_tools_stay_under_12_000_bytes() {
    let (world, model) = (World::new(), Model::playing([]));
    // With somebody to ask, the model has one tool more.
    crate::access::terminal::Terminal::start(&world, &model, &["headless", "Hi"]).finish();
    let request = &model.requests()[0];
    assert!(request.tools().contains(&"ask_user_question".into()));
    let size = request.json["system"].to_string().len() + request.json["tools"].to_string().len();
    assert!(size < 12_000, "{size} bytes, with the tools {:?}", request.tools());
    let opt_in =
        |name: &&String| ["terminal", "lsp", "schedule"].iter().any(|word| name.contains(word));
    assert_eq!(request.tools().iter().find(opt_in), None);
}

#[test]
fn a_long_history_is_extended_byte_for_byte_by_steps_and_by_a_new_process_on_another_day() {
    let mut world = World::new();
    world.set_env("TZ", "AAA12");
    world.write("big.txt", "a line of the file, long enough to count\n".repeat(900));
    let model = Model::playing(vec![read("big.txt").with_reasoning("again"); 5]);
    world.run(&model, &["headless", "Hi"]).ok();
    world.set_env("TZ", "BBB-12");
    world.run(&model, &["resume", &world.session(), "Go on"]).ok();
    assert!(model.requests()[5].body.len() > 150_000);
    assert_each_extends_the_last(&model.requests());
    assert!(!world.dsh(&["replay"]).ok().contains("cache lost"));
}

#[test]
fn claude_gets_cache_markers_and_loses_only_the_thinking_that_a_changed_prefix_voids() {
    let mut world = World::new();
    let replies = ["early", "late"].map(|thought| Reply::say("ok").with_reasoning(thought));
    let model = Model::playing(replies).speaking(Dialect::Anthropic);
    point(&mut world, "anthropic", &model);
    world.dsh(&["headless", "--model", "anthropic/claude-opus-5-5", "Hi"]).ok();
    world.patch("- {id: tool-bash, disabled: true}");
    let id = world.session();
    world.dsh(&["resume", &id, "Again"]).ok();
    world.dsh(&["resume", &id, "And again"]).ok();

    let last = model.requests().pop().unwrap();
    assert_eq!(last.texts(Kind::Reasoning), ["late"]);
    let newest = |list: &Value| list.as_array().unwrap().last().unwrap().clone();
    assert!(newest(&newest(&last.json["messages"])["content"])["cache_control"].is_object());
    assert!(last.json["system"][0]["cache_control"].is_object());
    let replay = world.dsh(&["replay"]).ok();
    assert_eq!(replay.matches("cache lost").count(), 1, "{replay}");
    assert!(replay.contains("the tools changed, first at bash"), "{replay}");
}
