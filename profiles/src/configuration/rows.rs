//! Joins each row as it was written with how it is running.

use dsh_actors::{
    PluginState, Row,
    seams::{RowInfo, Secrets},
};

use super::live::Live;
use crate::profile::{draft::Written, secrets::hidden};

pub fn describe(live: &Live, known: &Secrets) -> Vec<RowInfo> {
    let (composition, statuses) = (live.booted.composition(), live.kernel.status());
    let rows = live.booted.rows(&composition);
    let unwritten = rows.iter().filter(|row| composition.written.iter().all(|it| it.id != row.id));
    let unwritten: Vec<_> = unwritten.map(as_written).collect();
    let describe = |written: &Written| {
        let row = rows.iter().find(|row| row.id == written.id);
        let built_in = || composition.recipe.catalogue.iter().find(|it| it.name == written.name);
        let plugin = row.map(|row| &row.plugin).or_else(built_in);
        let status = statuses.iter().find(|status| status.id == written.id);
        let is_on_inside = || {
            let mut inside =
                composition.written.iter().filter(|it| it.group.as_ref() == Some(&written.id));
            inside.any(|it| {
                it.is_group() && it.disabled != true || rows.iter().any(|row| row.id == it.id)
            })
        };
        let enabled = row.is_some() || written.is_group() && is_on_inside();
        let state = match enabled {
            true if written.is_group() => PluginState::Running,
            true => PluginState::Waiting,
            false => PluginState::Unloaded,
        };
        RowInfo {
            id: written.id.clone(),
            plugin: plugin.map_or(written.name.as_str(), |plugin| plugin.name).into(),
            group: written.group.clone(),
            enabled,
            essential: live.booted.is_fixed(&written.id),
            config: hidden(&written.config, known),
            schema: plugin.map(|plugin| (plugin.config_schema)().to_value()).unwrap_or_default(),
            origins: written.origins.clone(),
            provides: plugin.iter().flat_map(|it| &it.provides).map(|it| (*it).into()).collect(),
            injects: plugin.iter().flat_map(|it| it.needs()).map(Into::into).collect(),
            state: status.map_or(state, |status| status.state.clone()),
            waits_for: status.and_then(|status| status.waits_for.clone()),
            restarts: status.map_or(0, |status| status.restarts),
            last_error: status.and_then(|status| status.last_error.clone()),
        }
    };
    composition.written.iter().chain(&unwritten).map(describe).collect()
}

/// Describes a row that the command added. Its config is left out, as it may hold the values of
/// expressions.
fn as_written(row: &Row) -> Written {
    Written { id: row.id.clone(), name: row.plugin.name.into(), ..Written::default() }
}
