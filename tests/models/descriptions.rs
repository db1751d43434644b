//! Images for a model that cannot see.

use super::*;
use crate::support::model::Kind;

fn with_eyes(eyes: &Model) -> World {
    let mut world = impatient("- {id: image-descriptions, config: {model: zai/glm-5.4}}");
    point(&mut world, "zai", eyes);
    world
}

const BLIND: [&str; 4] = ["headless", "--model", "deepseek/deepseek-v4-pro", "Look"];

#[test]
fn each_image_is_described_once_and_only_for_a_model_that_cannot_see() {
    let eyes =
        Model::start(|_| Reply::say("One black dot.").with_usage(700, 0, 5)).speaking(Dialect::Zai);
    let world = with_eyes(&eyes);
    world.play(&[], [look_at_picture(&world)]);
    assert!(eyes.requests().is_empty());

    let model = Model::playing([look_at_picture(&world), Reply::error(500, "busy"), bash("true")]);
    world.run(&model, &BLIND).ok();
    let last = model.requests().pop().unwrap();
    assert!(last.texts(Kind::Image).is_empty());
    assert_has(&last.user_text(), &["image=\"dot.gif\"", "One black dot."]);
    let [asked] = &eyes.requests()[..] else { panic!("one request") };
    assert!(asked.texts(Kind::Image).len() == 1 && !asked.user_said("Look"));
    let events = world.events();
    assert!(
        of_type(&events, "budget/charge")
            .iter()
            .any(|it| it["data"]["usage"]["inputTokens"] == 700)
    );
    world.dsh(&["replay", "--rerun"]).ok();
}

#[test]
fn a_failed_description_is_reported_and_the_turn_goes_on() {
    let eyes = Model::start(|_| Reply::error(500, "out of order")).speaking(Dialect::Zai);
    let world = with_eyes(&eyes);
    let model = Model::playing([look_at_picture(&world)]);
    let ended = world.run(&model, &BLIND);
    assert_has(&ended.stderr, &["could not describe dot.gif", "out of order"]);
    assert_eq!(ended.ok(), "done\n");
    assert!(model.requests()[1].user_said("No description could be had"));
}
