//! A plugin's skills. Each becomes a file, which is then found as an installed pack's are.

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use anyhow::Result;
use dsh_actors::seams::{PACKS_FOLDER, Pack};
use serde::Deserialize;
use serde_json::json;

use crate::instance::Instance;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillOffer {
    pub name: String,
    description: String,
    text: String,
}

impl SkillOffer {
    pub fn register(self, instance: &Instance) -> Result<()> {
        let Self { name, description, text } = self;
        let file = format!("---\nname: {name}\ndescription: {}\n---\n{text}\n", json!(description));
        // The folder is named by its content, so two versions that run at once keep apart.
        let hash = blake3::hash(file.as_bytes()).to_hex();
        let all = instance.placement.launch.home.join(PACKS_FOLDER).join(".skills");
        let root = all.join(&hash[..16]);
        DirBuilder::new().recursive(true).mode(0o700).create(&all)?;
        // No other process may sweep between the writing of the folder and its locking.
        let turn = File::open(&all)?;
        turn.lock()?;
        dsh_store::rewrite(&root.join(name).join("SKILL.md"), |_| anyhow::Ok(file.clone()))?;
        let in_use = File::open(&root)?;
        in_use.lock_shared()?;
        instance.scope.defer(async move { drop(in_use) });
        sweep(&all);
        turn.unlock()?;
        instance.scope.register(Pack { skills: vec![root.clone()], root, ..Pack::default() });
        Ok(())
    }
}

/// Removes the folders that no running plugin has locked. A plugin writes its own anew when it starts.
fn sweep(all: &Path) {
    for entry in fs::read_dir(all).into_iter().flatten().flatten() {
        if File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}
