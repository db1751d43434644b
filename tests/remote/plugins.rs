//! A script plugin runs here, and its files and commands are the machine's.

use super::*;

const PLUGIN: &str = r#"export default {
  name: "far",
  permissions: { read: ["docs"], write: ["~/notes"], commands: ["touch"] },
  setup(dsh) {
    dsh.tool({ name: "far", description: "", async run(_, ctx) {
      await ctx.files.write("~/notes/a", await ctx.files.read("docs/a"));
      await ctx.exec(["touch", "made"]);
      return ctx.files.read("other");
    } });
  },
};"#;

#[test]
fn a_plugin_gets_what_it_declared_there_and_nothing_here() {
    let (world, machine) = world_and_machine();
    world.write("docs/a", "here");
    machine.write("docs/a", "there");
    machine.write("other", "undeclared");
    let file = world.write(world.home.join("far.js"), PLUGIN);
    world.patch(&json!([{"insert": [{"id": "far", "name": file}]}]).to_string());
    assert_has(&play(&world, [Reply::call("far", json!({}))])[0], &["may not read other"]);
    assert_eq!([machine.read(machine.home.join("notes/a")), machine.read("made")], ["there", ""]);
    assert!(!world.exists("made") && !world.user.join("notes").exists());
}
