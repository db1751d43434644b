//! A plugin's skills. Each becomes a file, which is then found as an installed pack's are.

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
        let root =
            instance.placement.launch.home.join(PACKS_FOLDER).join(".skills").join(&hash[..16]);
        dsh_store::rewrite(&root.join(name).join("SKILL.md"), |_| anyhow::Ok(file.clone()))?;
        instance.scope.register(Pack { skills: vec![root.clone()], root, ..Pack::default() });
        Ok(())
    }
}
