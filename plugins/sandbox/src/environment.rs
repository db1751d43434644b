//! The variables that commands get: the harness's own without credentials, and, when confined,
//! those that send package caches to a folder that they may write.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dsh_actors::seams::{Policy, Secrets};
use dsh_actors::secret;

/// The harness's own go, and so do git's numbered settings, which may carry a header. They go as
/// a whole: with only some of them, git refuses to run.
const WITHHELD_PREFIXES: &[&str] =
    &["DSH_", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"];

/// Caches that their tools must be able to write even to read: the variable, and the folder.
const CACHES: &[(&str, &str)] = &[
    ("npm_config_cache", "npm"),
    ("pnpm_config_store_dir", "pnpm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("DENO_DIR", "deno"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("MPLCONFIGDIR", "matplotlib"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
    ("COMPOSER_CACHE_DIR", "composer"),
    ("CCACHE_DIR", "ccache"),
    ("ZIG_GLOBAL_CACHE_DIR", "zig"),
];

/// A store of downloads that its tool can use without writing. The user's own serves until the
/// sandbox has fetched something itself, so what is already downloaded builds offline.
struct Store {
    variable: &'static str,
    /// Under the user's home.
    usual: &'static str,
    /// Under the scratch folder.
    folder: &'static str,
    /// Appears in the store at the first download.
    sign: &'static str,
}

const CARGO: Store =
    Store { variable: "CARGO_HOME", usual: ".cargo", folder: "cargo", sign: "registry" };
const GO: Store =
    Store { variable: "GOMODCACHE", usual: "go/pkg/mod", folder: "go-mod", sign: "cache/download" };

/// All but those that hold a secret, unless `passed` names them.
pub fn inherited(
    secrets: &Secrets,
    passed: &[String],
) -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(move |(name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let names =
            |it: &String| it.strip_suffix('*').map_or(*it == name, |it| name.starts_with(it));
        // Behind a proxy that wants a login, nothing could be fetched without it.
        let is_proxy = name.to_ascii_lowercase().ends_with("_proxy");
        let is_withheld = WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || secret::is_withheld(&name, &value)
            || secrets.are_in(&value);
        !is_withheld || is_proxy || passed.iter().any(names)
    })
}

/// Where a confined policy's commands keep what they would put in the user's home.
pub struct Redirects {
    fixed: Vec<(&'static str, PathBuf)>,
    /// Each applies once the last path exists.
    pending: Vec<(&'static str, PathBuf, PathBuf)>,
}

impl Redirects {
    /// `shared_temp` is whether commands may create files in the system's temporary folder.
    pub fn new(policy: &Policy, user_home: Option<&Path>, shared_temp: bool) -> Self {
        let own = |folder: &str| policy.scratch.join(folder);
        let mut fixed: Vec<_> = CACHES.iter().map(|(name, folder)| (*name, own(folder))).collect();
        let mut pending = Vec::new();
        for store in [CARGO, GO] {
            let (real, own) = (store.real(user_home), own(store.folder));
            if real.as_ref().is_some_and(|real| policy.check_write(&real.join(store.sign)).is_ok())
            {
                continue;
            } else if policy.network || !real.is_some_and(|real| real.is_dir()) {
                fixed.push((store.variable, own));
            } else {
                pending.push((store.variable, own.clone(), own.join(store.sign)));
            }
        }
        if !shared_temp {
            fixed.push(("TMPDIR", policy.scratch.clone()));
        }
        if std::env::var_os("XDG_RUNTIME_DIR").is_some() {
            fixed.push(("XDG_RUNTIME_DIR", policy.scratch.clone()));
        }
        // The cache is on another mount than the workspace, so links between them fail.
        fixed.push(("UV_LINK_MODE", "copy".into()));
        fixed.extend(npm_settings(policy, user_home).map(|file| ("npm_config_userconfig", file)));
        link_cargo_settings(policy, user_home);
        Self { fixed, pending }
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let due = self.pending.iter().filter(|(_, _, sign)| sign.exists());
        let all = self.fixed.iter().map(|(name, value)| (name, value));
        all.chain(due.map(|(name, value, _)| (name, value)))
            .map(|(name, value)| ((*name).to_owned(), value.to_string_lossy().into_owned()))
    }
}

impl Store {
    fn real(&self, user_home: Option<&Path>) -> Option<PathBuf> {
        let moved = std::env::var_os(self.variable).map(PathBuf::from);
        moved.or_else(|| Some(user_home?.join(self.usual)))
    }
}

/// `~/.npmrc` is hidden for its tokens, but also names the user's registries.
fn npm_settings(policy: &Policy, user_home: Option<&Path>) -> Option<PathBuf> {
    let original = user_home?.join(".npmrc");
    policy.check_read(&crate::rules::resolve(&original)).err()?;
    let bytes = std::fs::read(original).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let public = text.lines().filter(|line| {
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        let commented = name.trim_start().starts_with(['#', ';']);
        !(commented || secret::is_withheld(name.trim(), value.trim()) || value.contains('@'))
    });
    let copy = policy.spill.join("npmrc");
    std::fs::write(&copy, public.flat_map(|line| [line, "\n"]).collect::<String>()).ok()?;
    Some(copy)
}

/// Mirrors and linker settings must apply in the redirected Cargo home too.
fn link_cargo_settings(policy: &Policy, user_home: Option<&Path>) {
    use rustix::fs::{self, Mode, OFlags};
    let settings = CARGO.real(user_home).map(|real| real.join("config.toml"));
    let Some(settings) = settings.filter(|settings| settings.is_file()) else { return };
    let own = policy.scratch.join(CARGO.folder);
    // Each step fails harmlessly if it has been done. A command may have left a link at `own`.
    let _ = fs::mkdir(&own, Mode::RWXU);
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let _ = fs::open(&own, flags, Mode::empty())
        .and_then(|own| fs::symlinkat(settings, own, "config.toml"));
}
