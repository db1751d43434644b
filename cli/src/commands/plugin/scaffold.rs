//! `dsh plugin new`: a folder that works as it is, and that an editor can check.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use dsh_userland::{DECLARATIONS, check_name};

use super::say;

const PLUGIN: &str = include_str!("template.ts");
const TESTS: &str = include_str!("template.test.yml");
const TSCONFIG: &str = include_str!("../../../../examples/plugins/tsconfig.json");
/// How the examples' `tsconfig.json` finds the declarations.
const SHARED_DECLARATIONS: &str = "../../plugins/userland/src/dsh.d.ts";

pub fn create(name: &str) -> Result<()> {
    check_name(name)?;
    fs::create_dir(name).with_context(|| format!("cannot make the folder {name}"))?;
    let tool = format!("{}_greet", name.replace('-', "_"));
    let named = |text: &str| text.replace("NAME_tool", &tool).replace("NAME", name);
    for (file, text) in [
        ("plugin.ts", named(PLUGIN)),
        ("plugin.test.yml", named(TESTS)),
        ("dsh.d.ts", DECLARATIONS.into()),
        ("tsconfig.json", TSCONFIG.replace(SHARED_DECLARATIONS, "dsh.d.ts")),
        ("try.yml", format!("- insert:\n    - {{ id: try-{name}, name: ./plugin.ts }}\n")),
    ] {
        fs::write(Path::new(name).join(file), text)?;
    }
    say(&format!(
        "Made {name}/plugin.ts; the API is in {name}/dsh.d.ts.\n\
         Try it, with live reload:  dsh --patch {name}/try.yml\n\
         Test it, with no key:      dsh plugin test {name}\n\
         Install it:                dsh plugin add {name}"
    ))
}
