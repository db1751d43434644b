//! `dsh plugin add` and `dsh plugin update`: each installs a copy once the user has approved it.

use anyhow::{Context, Result, ensure};
use dsh_actors::block_on;
use dsh_userland::{Fetched, Installed, Offered, Pin, not_installed};
use similar::TextDiff;

use super::{approve, say};
use crate::{shell::Shell, warn};

fn examine(fetched: Result<Fetched>) -> Result<Offered> {
    let offered = block_on(fetched?.examine(dsh_script::host))??;
    for warning in offered.left_out() {
        warn(&format!("{}: {warning}", offered.name));
    }
    Ok(offered)
}

/// Of a marketplace's plugins, one that fails or is refused does not hold up the rest.
pub fn add_all(installed: &Installed, all: Vec<Result<Fetched>>, yes: bool) -> Result<u8> {
    let add = |fetched| {
        let offered = examine(fetched)?;
        let Offered { name, pin, .. } = &offered;
        offered.check_name_is_free(installed)?;
        if !pin.packages.is_empty() {
            let packages: Vec<_> = pin.packages.keys().map(String::as_str).collect();
            warn(&format!("{name} is bundled with {}", packages.join(", ")));
        }
        approve(&pin.card(name), yes)?;
        installed.install(&offered)?;
        say(&format!("Installed {name}."))
    };
    let failures = all.into_iter().map(add).filter_map(Result::err);
    Ok(failures.inspect(|error| warn(&format!("{error:#}"))).count().min(1) as u8)
}

/// A plugin that cannot be updated does not hold up the rest.
pub fn update_all(
    shell: &Shell,
    installed: &Installed,
    mut names: Vec<String>,
    yes: bool,
) -> Result<u8> {
    let (pins, mut code) = (installed.pins()?, 0);
    if names.is_empty() {
        names =
            pins.iter().filter(|it| it.1.origin.source.is_some()).map(|it| it.0.clone()).collect();
    }
    if names.is_empty() {
        say("No plugin is installed from a path or a repository.")?;
    }
    for name in names {
        let pin = pins.get(&name).with_context(|| not_installed(&name));
        if let Err(error) = pin.and_then(|pin| update(shell, installed, &name, pin, yes)) {
            warn(&format!("{name} was not updated: {error:#}"));
            code = 1;
        }
    }
    Ok(code)
}

fn update(shell: &Shell, installed: &Installed, name: &str, pin: &Pin, yes: bool) -> Result<()> {
    let fetched = pin.origin.fetch(&shell.launch)?;
    ensure!(fetched.len() == 1, "it has become a marketplace; remove it, and add it again");
    let offered = examine(fetched.into_iter().next().context("there is nothing there")?)?;
    let (card, is_changed) = (offered.pin.card(name), offered.pin.hash != pin.hash);
    if !is_changed && installed.is_intact(name, pin) {
        return say(&format!("{name} is up to date."));
    }
    ensure!(
        offered.name == name,
        "it now calls itself {}; remove it, and add it again",
        offered.name
    );
    let granted = pin.may();
    let more: Vec<_> = card.may.iter().filter(|line| !granted.contains(line)).cloned().collect();
    let runs_outside = offered
        .pin
        .pack
        .as_ref()
        .is_some_and(|it| it.parts.hooks.is_some() || it.parts.servers.is_some());
    if !more.is_empty() {
        warn(&format!("{name} now also asks to {}", more.join("; ")));
        approve(&card, yes)?;
    } else if is_changed && (runs_outside || offered.pin.permissions.exceeds_sandbox()) {
        let old = installed.source(name, pin).map(|it| it.own_code()).unwrap_or_default();
        let diff = TextDiff::from_lines(&old, offered.code().unwrap_or_default())
            .unified_diff()
            .to_string();
        let diff = offered.changed_files(installed).unwrap_or(diff);
        warn(&format!("{name} reaches beyond the sandbox, and its code has changed:\n{diff}"));
        approve(&card, yes)?;
    }
    installed.install(&offered)?;
    say(&format!("Updated {name}, from {}.", card.from))
}
