//! Patch files, through `dsh --dump-config`.

use super::*;

/// Those of the manual, and one with every field that they lack.
fn seeds() -> Vec<Vec<u8>> {
    let mut pages = dsh_store::paths_in(&repository().join("docs"));
    pages.sort();
    let pages: String = pages.iter().filter_map(|page| fs::read_to_string(page).ok()).collect();
    let blocks = pages.split("```yaml\n").filter_map(|rest| Some(rest.split_once("```")?.0));
    let patches = blocks.filter(|block| block.starts_with("- "));
    patches.chain([include_str!("patch.yml"); 8]).map(Vec::from).collect()
}

fn rows(dump: &str) -> Vec<&str> {
    dump.lines().filter(|line| !line.trim_start().starts_with("# ")).collect()
}

#[test]
fn a_patch_is_refused_by_name_or_gives_rows_that_read_back_the_same() {
    let (mutator, world) = (Mutator::of_yaml(seeds()), World::new());
    world.write(world.home.join("profiles/bare/profile.yml"), "bundles: []");
    let unpatched = world.dsh(&["--dump-config"]).ok();
    fuzz(
        "patches",
        150,
        |rng| mutator.case(rng),
        move |patch| {
            // A file of the second name is read as leniently as the original would.
            let name = ["case.yml", "cordis.patch.yml"][patch.len() % 2];
            world.write(name, patch);
            let dumped = world.dsh(&["--dump-config", "--patch", name]);
            let is_valid = is_accepted(&dumped);
            assert!(
                is_valid || dumped.stderr.contains(name),
                "no file is named: {}",
                dumped.stderr
            );
            if is_valid && dumped.stdout != unpatched {
                let indented: String =
                    dumped.stdout.lines().map(|it| format!("  {it}\n")).collect();
                world.write("dump.yml", format!("- insert:\n{indented}"));
                let again =
                    world.dsh(&["--profile", "bare", "--dump-config", "--patch", "dump.yml"]);
                is_accepted(&again);
                let (first, second) = (rows(&dumped.stdout), rows(&again.stdout));
                let differs = first.iter().zip(&second).find(|(first, second)| first != second);
                assert!(
                    first == second,
                    "the dump reads back changed: {differs:?} {}",
                    again.stderr
                );
            }
            is_valid
        },
    );
}
