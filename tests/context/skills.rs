//! Finding skills, listing them and loading them.

use super::*;

fn add(world: &World, folder: impl AsRef<Path>, front: &str, body: &str) {
    world.write(folder.as_ref().join("SKILL.md"), format!("---\n{front}\n---\n{body}\n"));
}

fn load(name: &str) -> Reply {
    Reply::call("skill", json!({"name": name}))
}

#[test]
fn skills_are_found_in_every_root_as_people_write_them() {
    let world = World::new();
    add(&world, ".dsh/skills/a", "name: colons\ndescription: Use when: x, or #2", "BODY");
    add(&world, ".agents/skills/No Name", "description: >\n  Two\n  lines", "BODY");
    world.write(
        ".claude/skills/w/SKILL.md",
        "\u{feff}---\r\nname: Windows\r\ndescription: Café\r\n---\r\nA\r\nB\r\n",
    );
    world.write(world.home.join("skills/loose.md"), "# Title\n\nJust prose.\n\nBODY");
    add(&world, world.user.join(".agents/skills/linked"), "description: Shared", "BODY");
    link(&world, "../user/.claude/skills/linked", "../../.agents/skills/linked");
    add(
        &world,
        world.user.join(".claude/skills/mine"),
        &format!("description: {}", "é".repeat(600)),
        "BODY",
    );
    add(&world, "extra/custom", "description: Configured", "BODY");
    world.patch("- {id: skill, config: {customSkillDirs: [extra]}}");

    let request = last_request(&world, &["headless", "Go"], [load("windows")]);
    let listed = format!(
        "- colons: Use when: x, or #2\n- custom: Configured\n- linked: Shared\n- loose: Just prose.\n\
         - mine: {}…\n- no-name: Two lines\n- windows: Café\n</available_skills>",
        "é".repeat(500)
    );
    in_order(&request.user_text(), &[&listed]);
    lacks(&request.user_text(), &["BODY"]);
    let folder = world.workspace.join(".claude/skills/w");
    in_order(&request.results()[0], &[folder.to_str().unwrap(), ">\nA\nB\n<"]);
}

#[test]
fn the_journal_and_the_replay_say_why_a_skill_was_skipped() {
    let world = World::new();
    add(&world, ".dsh/skills/same", "description: WINS", "x");
    add(&world, ".claude/skills/flag", "description: d\ndisable-model-invocation: maybe", "x");
    world.write(".claude/skills/hollow/notes.txt", "x");
    world.write(".claude/skills/open/SKILL.md", "---\nname: open\n");
    add(&world, ".claude/skills/same", "description: LOSES", "x");
    world.write(".claude/skills/README.md", "About these");
    let ended = world.run(&Model::playing([]), &["headless", "Go"]);
    ended.fails(0, &["flag/SKILL.md skipped", "open/SKILL.md skipped"]);
    lacks(&ended.stderr, &["same", "hollow", "README"]);
    let expected = [
        ".dsh/skills/same/SKILL.md loaded",
        ".claude/skills/README.md skipped: a README without front matter is not a skill",
        ".claude/skills/flag/SKILL.md skipped: its disable-model-invocation is \"maybe\"; make it true or false",
        ".claude/skills/hollow skipped: it has no SKILL.md",
        ".claude/skills/open/SKILL.md skipped: its front matter never ends; close it with a line of ---",
        ".claude/skills/same/SKILL.md skipped: the name same is taken by .dsh/skills/same/SKILL.md",
    ];
    let replay = world.dsh(&["replay"]).ok();
    assert!(expected.iter().all(|line| replay.contains(&format!("skill {line}"))), "{replay}");

    let text = told_on_resume(&world, "Again");
    in_order(&text, &["WINS"]);
    lacks(&text, &["LOSES"]);
    assert_eq!(ledger(&world, "skill"), expected);
}

#[test]
fn the_user_invokes_a_skill_as_a_command_or_in_a_sentence() {
    let world = World::new();
    add(&world, ".claude/skills/fix", "description: Fixes", "FIX <$ARGUMENTS>");
    add(&world, ".claude/skills/lint", "description: Lints", "LINT");
    in_order(&told(&world, "/fix bug 12"), &["FIX <bug 12>", "/fix bug 12"]);
    assert_eq!(of_type(&world.events(), "command/run")[0]["data"]["name"], "fix");
    let text = told(&world, "Look in /fix/a and src/fix, then /lint.");
    in_order(&text, &["LINT"]);
    lacks(&text, &["FIX"]);
}

#[test]
fn each_flag_keeps_a_skill_from_one_side() {
    let world = World::new();
    add(
        &world,
        ".claude/skills/deploy",
        "description: d\ndisable-model-invocation: true",
        "DEPLOY",
    );
    add(&world, ".claude/skills/lore", "description: d\nuser-invocable: no", "LORE");
    let replies = [load("deploy"), load("lore"), load("../../etc")];
    let request = last_request(&world, &["headless", "Use /lore"], replies);
    lacks(&request.user_text(), &["deploy", "LORE"]);
    in_order(&request.results().concat(), &["only the user", "LORE", "Available: lore"]);
    in_order(&told(&world, "/deploy"), &["DEPLOY"]);
    let help = world.dsh(&["headless", "/help"]).ok();
    assert!(help.contains("/deploy") && !help.contains("/lore"), "{help}");
}

#[test]
fn the_list_follows_skills_that_come_and_go() {
    let world = World::new();
    let path = ".claude/skills/new/SKILL.md";
    let request =
        last_request(&world, &["headless", "Go"], [write(path, "---\ndescription: FRESH\n---\nx")]);
    in_order(&request.user_text(), &["Go", "- new: FRESH"]);
    std::fs::remove_dir_all(world.workspace.join(".claude")).unwrap();
    in_order(&told_on_resume(&world, "Again"), &["FRESH", "no longer available", "Again"]);
    assert_eq!(ledger(&world, "skill"), [format!("{path} loaded"), format!("{path} removed")]);
}
