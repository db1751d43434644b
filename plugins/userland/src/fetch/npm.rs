//! Gets packages from an npm registry. It only unpacks them, so it needs no Node and runs no script.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use dsh_actors::{Launch, block_on};
use reqwest::{Url, header, redirect};
use ring::digest;
use serde_json::Value;

use super::{
    archive::{MOST_ARCHIVE_BYTES, unpack_package},
    range::Range,
};
use crate::bundle::{PACKAGES, package_of, read_package};

const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org/";
const MOST_PACKAGES: usize = 300;
const SILENCE: Duration = Duration::from_secs(60);

pub struct Registry {
    /// These settings come from the user's own `.npmrc`. A plugin's is never read.
    settings: BTreeMap<String, String>,
    /// The integrity of each `NAME@VERSION` that has been fetched.
    pub fetched: BTreeMap<String, String>,
}

/// Splits `NAME@RANGE`, where the range may be left out.
pub fn split_spec(spec: &str) -> (&str, &str) {
    let at = spec.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
    at.map_or((spec, ""), |at| (&spec[..at], &spec[at + 1..]))
}

impl Registry {
    pub fn of(launch: &Launch) -> Self {
        let file =
            launch.user_home.as_ref().map(|home| dsh_store::read_settings(&home.join(".npmrc")));
        let text = file.and_then(Result::ok).unwrap_or_default();
        let setting = |(key, value): (&str, &str)| {
            let value = value.trim().trim_matches(['"', '\'']);
            let variable = value.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
            Some((key.trim().to_owned(), variable.map_or(Ok(value.into()), std::env::var).ok()?))
        };
        let mut settings: BTreeMap<_, _> =
            text.lines().filter_map(|line| line.split_once('=')).filter_map(setting).collect();
        let named = ["NPM_CONFIG_REGISTRY", "npm_config_registry"].map(std::env::var);
        settings.extend(named.into_iter().flatten().map(|url| ("registry".to_owned(), url)));
        Self { settings, fetched: BTreeMap::new() }
    }

    fn get(&self, url: &str, accept: &str) -> Result<Vec<u8>> {
        let url: Url = url.parse().context("the registry's address is not a URL")?;
        let place = format!("//{}{}", url.authority(), url.path());
        let mut tokens = self.settings.iter().filter_map(|(key, token)| {
            let start = key.strip_suffix(":_authToken")?.trim_end_matches('/');
            place.strip_prefix(start)?.starts_with('/').then_some(token)
        });
        let token = tokens.next_back();
        // The library takes the token off a request that is sent on to another host.
        let client = dsh_actors::http::builder(&url).redirect(redirect::Policy::limited(5));
        block_on(async {
            let request =
                client.read_timeout(SILENCE).build()?.get(url).header(header::ACCEPT, accept);
            let sent =
                token.into_iter().fold(request, |it, token| it.bearer_auth(token)).send().await;
            let mut response =
                sent.map_err(reqwest::Error::without_url).context("cannot reach the registry")?;
            ensure!(response.status().is_success(), "the registry answers {}", response.status());
            let mut body = Vec::new();
            while let Some(piece) = response.chunk().await? {
                body.extend_from_slice(&piece);
                ensure!(body.len() as u64 <= MOST_ARCHIVE_BYTES, "it is over 256 MiB");
            }
            Ok(body)
        })?
    }

    /// Unpacks the version that `locked` names if it fits, or else the best that does. Gives the version.
    pub fn unpack(
        &mut self,
        name: &str,
        wanted: &str,
        locked: &Value,
        into: &Path,
    ) -> Result<String> {
        ensure!(package_of(name) == Some((name, "")), "{name:?} is not the name of a package");
        let scoped =
            name.split_once('/').and_then(|it| self.settings.get(&format!("{}:registry", it.0)));
        let registry =
            scoped.or(self.settings.get("registry")).map_or(PUBLIC_REGISTRY, String::as_str);
        let url = format!("{}/{}", registry.trim_end_matches('/'), name.replace('/', "%2f"));
        let listed = self.get(&url, "application/vnd.npm.install-v1+json, application/json")?;
        let listed: Value =
            serde_json::from_slice(&listed).context("the registry's answer is not JSON")?;
        let version = choose(&listed, wanted, locked["version"].as_str())?;
        let dist = &listed["versions"][&version]["dist"];
        let tarball = self.get(dist["tarball"].as_str().context("it has no tarball")?, "*/*")?;
        let integrity = integrity_of(&tarball);
        let is_locked = locked["version"] == *version && locked["integrity"].is_string();
        let promised = if is_locked { &locked["integrity"] } else { &dist["integrity"] };
        let sha1 = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &tarball);
        let is_intact = match promised.as_str().filter(|it| it.contains("sha512-")) {
            Some(promised) => promised.split_whitespace().any(|it| it == integrity),
            None => {
                dist["shasum"]
                    == sha1.as_ref().iter().map(|it| format!("{it:02x}")).collect::<String>()
            }
        };
        ensure!(is_intact, "the tarball of {version} does not have the checksum that was promised");
        unpack_package(&tarball[..], into)?;
        self.fetched.insert(format!("{name}@{version}"), integrity);
        Ok(version)
    }

    /// Puts these packages and all that they depend on in `top`'s `node_modules`, as npm would.
    /// `lock` is a `package-lock.json`, or null.
    pub fn install(
        &mut self,
        wanted: Vec<(String, String)>,
        lock: &Value,
        top: &Path,
    ) -> Result<()> {
        let mut due: VecDeque<_> = wanted.into_iter().map(|it| (top.to_owned(), it)).collect();
        let mut count = 0;
        while let Some((user, (name, spec))) = due.pop_front() {
            ensure!(
                package_of(&name) == Some((&name, "")),
                "{name:?} is not the name of a package"
            );
            let (real, range) = spec.strip_prefix("npm:").map_or((&*name, &*spec), split_spec);
            let above = user.ancestors().take_while(|it| it.starts_with(top));
            let nearest = above.map(|it| it.join(PACKAGES).join(&name)).find(|it| it.is_dir());
            let fits = |home: &Path| {
                let version = read_package(home)["version"].as_str().map(String::from);
                Range::parse(range).is_none_or(|range| version.is_some_and(|it| range.admits(&it)))
            };
            let home = match nearest {
                Some(home) if fits(&home) || home.starts_with(user.join(PACKAGES)) => continue,
                Some(_) => user.join(PACKAGES).join(&name),
                None => top.join(PACKAGES).join(&name),
            };
            count += 1;
            ensure!(count <= MOST_PACKAGES, "a plugin may need {MOST_PACKAGES} packages at most");
            let locked = &lock["packages"][&*home.strip_prefix(top)?.to_string_lossy()];
            let unpacked = self.unpack(real, range, locked, &home);
            unpacked.with_context(|| format!("cannot get the package {name}"))?;
            let needs = dependencies(&read_package(&home), &["dependencies"]);
            due.extend(needs.into_iter().map(|it| (home.clone(), it)));
        }
        Ok(())
    }
}

fn integrity_of(tarball: &[u8]) -> String {
    format!("sha512-{}", BASE64_STANDARD.encode(digest::digest(&digest::SHA512, tarball)))
}

/// The names and ranges under these fields of a `package.json`.
pub fn dependencies(package: &Value, fields: &[&str]) -> Vec<(String, String)> {
    let all = fields.iter().filter_map(|field| package[field].as_object()).flatten();
    all.filter_map(|(name, range)| Some((name.clone(), range.as_str()?.into()))).collect()
}

fn choose(listed: &Value, wanted: &str, locked: Option<&str>) -> Result<String> {
    let tagged = |tag: &str| listed["dist-tags"][tag].as_str();
    let Some(range) = Range::parse(wanted) else {
        let Some(version) = tagged(wanted) else {
            bail!("{wanted:?} is no version or tag; only packages of a registry can be used");
        };
        return Ok(version.into());
    };
    let all = listed["versions"].as_object().into_iter().flatten().map(|it| it.0.as_str());
    let fits = |version: &&str| range.admits(version) && listed["versions"].get(version).is_some();
    let highest = all.filter(fits).max_by_key(|it| semver::Version::parse(it).ok());
    let best = locked.filter(fits).or(tagged("latest").filter(fits)).or(highest);
    best.map(String::from).with_context(|| format!("it has no version that fits {wanted:?}"))
}
