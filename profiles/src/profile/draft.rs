//! The rows as they are written, and what a patch does to them.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::Plugin;
use dsh_projections::nearest;
use serde_json::{Map, Value};

use super::{
    did_you_mean,
    layers::Layer,
    original,
    patch::{self, Fields, Inject, Patch, Realm},
    yaml::merge,
};

const GROUP: &str = "cordis:group";
const MOST_ROWS: usize = 1000;

#[derive(Clone, Default)]
pub struct Written {
    pub id: String,
    pub name: String,
    /// The id of the group that holds it.
    pub group: Option<String>,
    pub config: Value,
    /// The keys that came from rows of the original which have no row of their own here.
    pub borrowed: Map<String, Value>,
    pub disabled: Value,
    pub inject: Vec<String>,
    /// The settings that came with `inject`, and those of `intercept`.
    pub intercepts: [Map<String, Value>; 2],
    pub isolate: BTreeMap<String, Realm>,
    pub guard: bool,
    /// Where it was inserted, then where it was changed, as `FILE:LINE`.
    pub origins: Vec<String>,
    /// Where a relative `name` starts.
    pub folder: PathBuf,
    /// Whether the row was last set in the original's terms, or in a file that the original may share.
    pub shared: bool,
}

impl Written {
    pub fn is_group(&self) -> bool {
        self.name == GROUP
    }

    pub fn origin(&self) -> &str {
        self.origins.last().map_or("", String::as_str)
    }

    pub fn intercept(&self) -> Map<String, Value> {
        let all = self.intercepts.iter().flatten().filter(|(_, settings)| !settings.is_null());
        all.map(|(seam, settings)| (seam.clone(), settings.clone())).collect()
    }
}

/// The plugins that hold limits and guards. A mistake in their rows is never passed over.
pub const CONFINING: [&str; 3] = ["sandbox", "budget", "hooks"];

/// Whether this id or name is one of theirs, or a slip for one.
pub fn is_meant_to_confine(given: &str) -> bool {
    let known = CONFINING.into_iter().chain(["hooks-claude-code", "hooks-codex"]);
    // The original has a row "sandbox" too, for a package that we lack, and "tools" is no slip.
    !["sandbox", "tools"].contains(&given) && nearest(&given.to_lowercase(), known).is_some()
}

/// Whether it turns off a tool by the tool's name, or has rules that forbid something.
fn restricts(id: &str, fields: &Fields) -> bool {
    const TOOLS: [&str; 6] = ["bash", "read", "write", "edit", "web_fetch", "web_search"];
    let is_off = fields.disabled.as_ref().is_some_and(|it| it.as_bool() != Some(false));
    let has_rules = |it: &Value| ["deny", "ask"].iter().any(|key| it.get(*key).is_some());
    is_off && TOOLS.contains(&id.to_lowercase().as_str())
        || fields.config.iter().chain(&fields.merge).any(has_rules)
}

/// The rows while patches are being applied to them. Each group is followed by the rows in it.
pub struct Draft<'a> {
    pub rows: Vec<Written>,
    pub warnings: Vec<String>,
    pub catalogue: &'a [Plugin],
}

/// The row, and then each group that it is in.
pub fn lineage<'a>(rows: &'a [Written], row: &'a Written) -> impl Iterator<Item = &'a Written> {
    std::iter::successors(Some(row), |row| {
        let group = row.group.as_ref()?;
        rows.iter().find(|row| row.id == *group)
    })
}

impl Draft<'_> {
    pub fn apply_file(&mut self, layer: &Layer) -> Result<()> {
        let patches = match layer.is_shipped {
            true => serde_json::from_str(&layer.text)?,
            false => patch::parse(&layer.name, &layer.text)?,
        };
        for (line, patch) in patches {
            self.apply(patch, layer, &format!("{}:{line}", layer.name))?;
        }
        Ok(())
    }

    pub fn apply(&mut self, patch: Patch, layer: &Layer, origin: &str) -> Result<()> {
        let (Patch::Insert { row: fields, .. } | Patch::Change(fields)) = &patch;
        let is_ours = layer.is_named && self.is_in_our_terms(&patch);
        let shared =
            layer.shared && !is_ours || fields.name.as_deref().is_some_and(original::is_package);
        let from = Cause { layer, origin, shared };
        // What was meant to confine is never skipped.
        let may_skip = shared && !fields.id.as_deref().is_some_and(is_meant_to_confine);
        let applied = match patch {
            Patch::Insert { group, row } => self.insert(group, row, &from),
            Patch::Change(change) => self.change(change, &from),
        };
        match applied {
            Err(error) if may_skip => self.warnings.push(format!("{origin}: skipped: {error:#}")),
            applied => applied.with_context(|| origin.to_owned())?,
        }
        Ok(())
    }

    /// Whether it brings a plugin, or seems to be meant for a row of ours and misses it.
    fn is_in_our_terms(&self, patch: &Patch) -> bool {
        let (Patch::Insert { row: fields, .. } | Patch::Change(fields)) = patch;
        let is_slip = |id: &str| {
            let is_known =
                self.place_of(id).is_some() || self.built_in(id).is_some() || original::has_row(id);
            let ids = self.rows.iter().map(|row| row.id.as_str());
            !is_known && (restricts(id, fields) || nearest(id, ids).is_some())
        };
        match patch {
            Patch::Insert { .. } => true,
            Patch::Change(change) => {
                change.swap.is_some() || change.id.as_deref().is_none_or(is_slip)
            }
        }
    }

    pub fn place_of(&self, id: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.id == id)
    }

    fn built_in(&self, name: &str) -> Option<&Plugin> {
        self.catalogue.iter().find(|plugin| plugin.name == name)
    }

    fn find(&self, id: &str) -> Result<usize> {
        let ids = self.rows.iter().map(|row| row.id.as_str());
        self.place_of(id)
            .with_context(|| format!("there is no row {id:?}{}", did_you_mean(id, ids)))
    }

    /// The place just after the row at `place` and all the rows in it.
    fn end_of(&self, place: usize) -> usize {
        let is_inside =
            |row: &&Written| lineage(&self.rows, row).any(|it| it.id == self.rows[place].id);
        place + self.rows[place..].iter().take_while(is_inside).count()
    }

    fn insert(&mut self, group: Option<String>, mut row: Fields, from: &Cause) -> Result<()> {
        let named = row.name.take().or_else(|| row.group?.then(|| GROUP.into()));
        let mut name = named.context("a new row needs a name")?;
        let mut id = row.id.take();
        if let Some(theirs) = name.strip_prefix(original::PREFIX).map(str::to_owned) {
            let plugin = self.built_in(&theirs);
            let is_single = plugin.is_some_and(|it| it.essential || !it.provides.is_empty());
            let is_same = |row: &&Written| {
                row.name == theirs && (Some(&row.id) == id.as_ref() || is_single && group.is_none())
            };
            let there = self.rows.iter().find(is_same).map(|row| row.id.clone());
            ensure!(
                !plugin.is_some_and(|it| it.essential),
                "the command that is run picks the front end"
            );
            // Our bundles have already inserted the rows that the original's do, so this counts as
            // a change.
            if let Some(id) = there.or_else(|| original::renamed(&theirs).map(|_| theirs.clone())) {
                row.disabled.get_or_insert(false.into());
                return self.change(Fields { id: Some(id), ..row }, from);
            }
            if plugin.is_some() {
                id.get_or_insert_with(|| theirs.clone());
                name = theirs;
            }
        }
        if name == "@deepseek-ai/cordis-plugin-group" {
            name = GROUP.into();
        }
        ensure!(
            name == GROUP || !original::is_package(&name),
            "{name} is a Node package of DeepSeek Harness, which this dsh does not load"
        );
        let id = id.unwrap_or_else(|| name.clone());
        if let Some(earlier) = self.place_of(&id) {
            bail!(
                "there is already a row {id}, from {}; change that one, or give this one another id",
                self.rows[earlier].origins[0]
            );
        }
        ensure!(self.rows.len() < MOST_ROWS, "there are more than {MOST_ROWS} rows");
        let place = match &group {
            Some(group) => {
                let place = self.find(group)?;
                ensure!(self.rows[place].is_group(), "the row {group} is not a group");
                self.end_of(place)
            }
            None => self.rows.len(),
        };
        let folder = from.layer.folder.clone();
        self.rows.insert(place, Written { id, name, group, folder, ..Written::default() });
        self.set(place, row, from)
    }

    fn change(&mut self, change: Fields, from: &Cause) -> Result<()> {
        let id = change.id.clone().context("an entry has \"insert\", or the \"id\" of a row")?;
        let is_ours = self.place_of(&id).is_some() && original::renamed(&id).is_some();
        let changes = if is_ours { vec![change] } else { original::translate(&id, change) };
        for change in changes {
            let id = change.id.as_deref().unwrap_or_default();
            // One file serves every profile, and this row is another's.
            if from.shared && self.place_of(id).is_none() && self.built_in(id).is_some() {
                continue;
            }
            let place = self.find(id)?;
            let own = &self.rows[place].name;
            if let Some(name) = &change.name {
                let bare = name.strip_prefix(original::PREFIX).unwrap_or(name);
                ensure!(
                    bare == own || original::renamed(bare) == Some(id),
                    "the row {id} is the plugin {own}, not {name}; to swap it, write \"use\" for \"name\""
                );
            }
            self.set(place, change, from)?;
        }
        Ok(())
    }

    fn set(&mut self, place: usize, mut fields: Fields, from: &Cause) -> Result<()> {
        let row = &mut self.rows[place];
        ensure!(
            fields.group.is_none_or(|group| group == row.is_group()),
            "a group is a row with the name {GROUP}"
        );
        if let Some(name) = fields.swap {
            ensure!(!row.is_group(), "{} is a group, and has no plugin to swap", row.id);
            row.borrowed.clear();
            (row.name, row.config, row.folder) = (name, Value::Null, from.layer.folder.clone());
        }
        let children = fields.config.take_if(|_| row.is_group());
        if fields.config.is_some() || row.origins.is_empty() {
            row.shared = false;
        }
        row.shared |= from.shared;
        if let Some(config) = fields.config {
            row.config = config;
            for (key, value) in &row.borrowed {
                if row.config.get(key).is_none() && (row.config.is_null() || row.config.is_object())
                {
                    row.config[key] = value.clone();
                    row.shared = true;
                }
            }
        }
        if let (true, Some(Value::Object(keys))) = (fields.is_borrowed, &fields.merge) {
            row.borrowed.extend(keys.clone());
        }
        fields.merge.into_iter().for_each(|change| merge(&mut row.config, change));
        row.disabled = fields.disabled.unwrap_or_else(|| row.disabled.take());
        match fields.inject {
            Some(Inject::Seams(seams)) => (row.inject, row.intercepts[0]) = (seams, Map::new()),
            Some(Inject::WithSettings(seams)) => {
                (row.inject, row.intercepts[0]) = (seams.keys().cloned().collect(), seams);
            }
            None => {}
        }
        row.intercepts[1] = fields.intercept.unwrap_or_else(|| row.intercepts[1].clone());
        row.isolate = fields.isolate.unwrap_or_else(|| row.isolate.clone());
        row.guard = fields.guard.unwrap_or(row.guard);
        if row.origin() != from.origin {
            row.origins.push(from.origin.into());
        }
        let Some(children) = children else { return Ok(()) };
        let (id, children): (_, Option<Vec<Value>>) =
            (row.id.clone(), serde_json::from_value(children).ok());
        let children =
            children.with_context(|| format!("the config of the group {id} is a list of rows"))?;
        self.rows.drain(place + 1..self.end_of(place));
        for child in children {
            let child = Patch::Insert { group: Some(id.clone()), row: Fields::read(child)? };
            self.apply(child, from.layer, from.origin)?;
        }
        Ok(())
    }
}

struct Cause<'a> {
    layer: &'a Layer,
    origin: &'a str,
    shared: bool,
}
