//! Turns the rows as written into those that the kernel runs.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use dsh_actors::{Launch, Plugin, Row, Wanted, intern};
use serde_json::Value;

use super::{
    did_you_mean,
    draft::{CONFINING, Draft, Written, is_meant_to_confine, lineage},
    expressions::Outcomes,
    original,
    patch::Realm,
    secrets::unquoted,
    yaml::merge,
};

pub struct Resolver<'a> {
    pub draft: &'a Draft<'a>,
    pub launch: &'a Launch,
    pub outcomes: Outcomes,
    pub watch: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// Why a plugin could not be loaded. Its row fails as it starts.
    pub broken: Vec<String>,
}

impl Resolver<'_> {
    pub fn rows(&mut self) -> Result<Vec<Row>> {
        let (draft, mut rows, mut enabled) = (self.draft, Vec::new(), Vec::new());
        for written in &draft.rows {
            let origin = || written.origin().to_owned();
            if self.is_enabled(written).with_context(origin)? {
                enabled.push(written);
                if !written.is_group() {
                    rows.extend(self.row(written).with_context(origin)?.map(|row| (written, row)));
                }
            }
        }
        let plugins = draft.catalogue.iter().chain(rows.iter().map(|(_, row)| &row.plugin));
        let seams: Vec<_> = plugins.flat_map(|plugin| &plugin.provides).copied().collect();
        let mut copies = Vec::new();
        for owner in enabled {
            self.wire(owner, &seams, &mut rows, &mut copies)
                .with_context(|| owner.origin().to_owned())?;
        }
        Ok(rows.into_iter().map(|(_, row)| row).chain(copies).collect())
    }

    fn is_enabled(&self, row: &Written) -> Result<bool> {
        for row in lineage(&self.draft.rows, row) {
            let is_computed = row.disabled.is_object();
            match self.outcomes.fill(&row.disabled)? {
                Value::Null | Value::Bool(false) => {}
                Value::Bool(true) => return Ok(false),
                other if is_computed && (other == "" || other == 0) => {}
                _ if is_computed => return Ok(false),
                _ => {
                    bail!("\"disabled\" of the row {} is true, false or a !!js expression", row.id)
                }
            }
        }
        Ok(true)
    }

    fn row(&mut self, written: &Written) -> Result<Option<Row>> {
        let Written { id, name, .. } = written;
        let mut config = self.outcomes.fill(&written.config)?;
        let Some(plugin) = self.plugin(written, &config) else {
            let known = self.draft.catalogue.iter().map(|plugin| plugin.name);
            let problem = format!("there is no plugin {name:?}{}", did_you_mean(name, known));
            // A guard must not be lost, nor a row whose plugin was swapped.
            if !written.shared
                || written.guard
                || is_meant_to_confine(name)
                || written.origins.len() > 1
            {
                bail!(problem);
            }
            self.warnings.push(format!(
                "{}: skipped: {problem} (Node packages are not loaded)",
                written.origin()
            ));
            return Ok(None);
        };
        let mut checked = check(&plugin, &config);
        // A key that was meant to confine is never dropped.
        if checked.is_err() && written.shared && !CONFINING.contains(&plugin.name) {
            let (schema, mut lost) = ((plugin.config_schema)().to_value(), Vec::new());
            original::prune(&mut config, &schema, &schema, "", &mut lost);
            let (origin, lost) = (written.origin(), lost.join(", "));
            self.warnings
                .push(format!("{origin}: ignored, as the row {id} has no such setting: {lost}"));
            checked = check(&plugin, &config);
        }
        checked.with_context(|| format!("the config of the row {id} is wrong"))?;
        Ok(Some(Row { id: id.clone(), plugin, config }))
    }

    fn plugin(&mut self, written: &Written, config: &Value) -> Option<Plugin> {
        let (Written { id, name, folder, .. }, catalogue) = (written, self.draft.catalogue);
        if let Some(built_in) = catalogue.iter().find(|plugin| plugin.name == name) {
            return Some(built_in.clone());
        }
        let wanted = Wanted { id, name, config, folder, launch: self.launch };
        let mut loaders = catalogue.iter().filter_map(|plugin| plugin.loader.as_ref());
        let loaded =
            loaders.find_map(|loader| loader.load(&wanted, &mut self.watch).transpose())?;
        Some(loaded.unwrap_or_else(|error| {
            let error = format!("{}: {error:#}", written.origin());
            self.broken.push(error.clone());
            let revision = error.clone();
            let mut plugin =
                Plugin::new(intern(name), move |_: Value, _| Err(anyhow!(error.clone())));
            plugin.revision = revision;
            plugin
        }))
    }

    /// Gives the owner's `inject`, `isolate`, `intercept` and `guard` to itself or the rows in it.
    /// A group comes before its rows, so what the innermost one says is applied last and wins.
    fn wire(
        &mut self,
        owner: &Written,
        seams: &[&'static str],
        rows: &mut [(&Written, Row)],
        copies: &mut Vec<Row>,
    ) -> Result<()> {
        let intercept = owner.intercept();
        if owner.inject.is_empty()
            && owner.isolate.is_empty()
            && intercept.is_empty()
            && !owner.guard
        {
            return Ok(());
        }
        for name in owner.inject.iter().chain(owner.isolate.keys()).chain(intercept.keys()) {
            if !seams.contains(&name.as_str()) {
                let problem = format!(
                    "there is no seam {name:?}{}",
                    did_you_mean(name, seams.iter().copied())
                );
                anyhow::ensure!(owner.shared, problem);
                self.warnings.push(format!("{}: ignored: {problem}", owner.origin()));
            }
        }
        let known = |name: &String| seams.iter().copied().find(|seam| seam == name);
        let all = &self.draft.rows;
        let is_inside = |row: &Written| lineage(all, row).any(|it| it.id == owner.id);
        let own_label = format!("#{}", owner.id);
        for (_, Row { plugin, .. }) in rows.iter_mut().filter(|(row, _)| is_inside(row)) {
            plugin.guard |= owner.guard;
            let needs = owner.inject.iter().filter_map(known);
            plugin.injects.extend(needs.filter(|seam| !plugin.provides.contains(seam)));
            for (seam, realm) in &owner.isolate {
                let label = match realm {
                    Realm::Private(false) => String::new(),
                    Realm::Private(true) => own_label.clone(),
                    Realm::Shared(label) => label.clone(),
                };
                plugin.wiring.realms.insert(seam.clone(), label);
            }
        }
        for (seam, settings) in intercept.iter().filter_map(|(name, it)| Some((known(name)?, it))) {
            let Some((_, user)) = rows.iter().find(|(row, _)| is_inside(row)) else { break };
            let mut providers = rows.iter().map(|(_, row)| row).chain(copies.iter());
            let provider = providers.find(|row| row.serves(user, seam));
            let provider =
                provider.with_context(|| format!("no enabled row provides the seam {seam}"))?;
            let label = format!("{own_label}/{seam}");
            copies.push(copy(
                provider,
                format!("{}/{seam}", owner.id),
                &label,
                self.outcomes.fill(settings)?,
            )?);
            for (_, Row { plugin, .. }) in rows.iter_mut().filter(|(row, _)| is_inside(row)) {
                if !plugin.provides.contains(&seam) {
                    plugin.wiring.realms.insert(seam.into(), label.clone());
                }
            }
        }
        Ok(())
    }
}

fn check(plugin: &Plugin, config: &Value) -> Result<()> {
    (plugin.check_config)(config).map_err(|error| anyhow!(unquoted(format!("{error:#}"), config)))
}

/// A second instance of a provider, with other settings, for the rows with this label.
fn copy(provider: &Row, id: String, label: &str, mut settings: Value) -> Result<Row> {
    let mut row = Row { id, ..provider.clone() };
    // The sandbox's `mode` is only a default, which a session's own would override.
    if row.plugin.name == "sandbox" && settings["ceiling"].is_null() && settings["mode"].is_string()
    {
        settings["ceiling"] = settings["mode"].clone();
    }
    merge(&mut row.config, settings);
    check(&row.plugin, &row.config)
        .with_context(|| format!("the settings for {} are wrong", provider.id))?;
    let realms = row.plugin.provides.iter().map(|seam| ((*seam).into(), label.into()));
    row.plugin.wiring.realms.extend(realms);
    (row.plugin.wiring.is_copy, row.plugin.guard) = (true, false);
    Ok(row)
}
