//! `-c` and `--continue`.

use super::*;

#[test]
fn it_goes_on_with_this_folders_newest_session() {
    let (world, model) = (World::new(), Model::start(|_| Reply::say("the answer")));
    world.run(&model, &["-c", "more"]).fails(1, &["there is no session in"]);
    for task in ["the older task", "the newer task"] {
        world.run(&model, &["headless", task]).ok();
    }
    for args in
        [&["-c", "more"][..], &["--continue", "and", "more"], &["headless", "-c", "yet more"]]
    {
        world.run(&model, args).ok();
    }
    let last = model.requests().pop().unwrap();
    assert_has(&last.user_text(), &["the newer task", "and more", "yet more"]);
    assert!(!last.user_said("the older task"));
    assert_eq!(world.run(&model, &["-c"]).ok(), "the answer\n");
    assert_eq!((model.requests().len(), world.sessions().len()), (5, 2));
    world.dsh(&["-c", "--session-id", "a", "go"]).fails(2, &["cannot be used with"]);
}
