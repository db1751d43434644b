//! A set-up that was made for another harness, and collections that are installed by cloning them.

use super::*;

#[test]
fn imports_rules_and_claudes_own_folder_are_each_read_once() {
    let world = World::new();
    world.write(world.user.join(".claude/CLAUDE.md"), "PERSONAL");
    world.write("AGENTS.md", "SHARED");
    world.write(
        "CLAUDE.md",
        "@AGENTS.md\nSee @docs/style.md, @.env and `@docs/quoted.md`. IMPORTER",
    );
    world.write("docs/style.md", "STYLE @../CLAUDE.md @deep/er.md @missing.md");
    world.write("docs/deep/er.md", "DEEPER");
    world.write("docs/quoted.md", "QUOTED");
    world.write(".env", "NAME=PRIVATE");
    world.write(".claude/CLAUDE.md", "FOLDER");
    world.write(".claude/rules/web/api.md", "---\npaths:\n  - src/api/**\n---\nRULE");

    let text = told(&world, "Go");
    let marks = ["PERSONAL", "SHARED", "DEEPER", "STYLE", "IMPORTER", "FOLDER", "RULE"];
    in_order(&text, &marks);
    assert_eq!(marks.map(|mark| text.matches(mark).count()), [1; 7], "{text}");
    assert_has(&text, &["for every project", "match the paths", "src/api/**"]);
    lacks(&text, &["QUOTED", "PRIVATE"]);

    world.write("docs/deep/er.md", "CHANGED");
    let text = told_on_resume(&world, "Again");
    assert_eq!(["CHANGED", "STYLE"].map(|mark| text.matches(mark).count()), [1, 1], "{text}");
}

#[test]
fn skills_and_agents_are_found_in_a_cloned_collection_and_its_other_files_are_not() {
    let world = World::new();
    let kit = world.user.join("kit");
    world.write(kit.join("skills/tidy/SKILL.md"), "---\ndescription: TIDY\n---\nTidy up.");
    world.write(kit.join("skills/tidy/examples/inner/SKILL.md"), "EXAMPLE");
    world.write(kit.join("docs/guide.md"), "GUIDE");
    world.write(kit.join("node_modules/x/SKILL.md"), "FOREIGN");
    world.write(
        kit.join("agents/web/critic.md"),
        "---\nname: critic\ndescription: CRITIC\n---\nJudge.",
    );
    for kind in ["skills", "agents"] {
        std::fs::create_dir_all(world.workspace.join(".claude").join(kind)).unwrap();
        link(&world, &format!(".claude/{kind}/kit"), &kit);
    }
    let text = told(&world, "Go");
    assert_has(&text, &["- tidy: TIDY", "- critic: CRITIC"]);
    assert_eq!(text.matches("TIDY").count(), 1);
    lacks(&text, &["EXAMPLE", "GUIDE", "FOREIGN"]);
}

#[test]
fn a_command_file_is_the_users_to_invoke() {
    let world = World::new();
    world.write(".claude/commands/triage.md", "TRIAGE $ARGUMENTS");
    world.write(".claude/commands/web/triage.md", "WEB $ARGUMENTS");
    world.write(world.home.join("commands/ship.md"), "SHIP");
    lacks(&told(&world, "Go"), &["triage", "ship"]);
    assert_has(&told(&world, "/triage ticket 7"), &["TRIAGE ticket 7"]);
    assert_has(&told(&world, "/web-triage page"), &["WEB page"]);
    assert_has(&world.dsh(&["headless", "/help"]).ok(), &["/ship"]);
}
