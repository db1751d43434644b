//! What a user's account holds that commands must not read, and what they must not change.

use std::path::{Path, PathBuf};

use dsh_actors::seams::PathAccess;

use super::Draft;

/// Credential stores, each list under the variable that moves its folder, and the usual place.
#[rustfmt::skip]
const SECRETS: &[(&str, &str, &[&str])] = &[
    ("HOME", "", &[
        ".ssh", ".gnupg", ".password-store", ".pki", ".netrc", ".git-credentials", ".Xauthority",
        ".aws", ".azure", ".kube", ".oci", ".docker/config.json", ".boto", ".s3cfg",
        ".vault-token", ".terraform.d/credentials.tfrc.json", ".terraformrc",
        ".pulumi/credentials.json", ".fly/config.yml", ".pgpass", ".my.cnf",
        ".pypirc", ".gem/credentials", ".composer/auth.json", ".cache/huggingface/token",
        ".cache/huggingface/stored_tokens", ".claude.json", ".claude/.credentials.json",
        ".codex/auth.json", ".gemini/oauth_creds.json", ".pi/agent/auth.json",
        ".mozilla", ".thunderbird", ".bash_history", ".zsh_history", ".psql_history",
        ".mysql_history",
    ]),
    ("CARGO_HOME", ".cargo", &["credentials", "credentials.toml"]),
    ("XDG_CONFIG_HOME", ".config", &[
        "gcloud", "gh", "glab-cli", "hub", "git/credentials", "github-copilot", "doctl", "op",
        "rclone", "sops", "containers/auth.json", "composer/auth.json", "pypoetry/auth.toml",
        "google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "mozilla",
    ]),
    ("XDG_DATA_HOME", ".local/share", &["keyrings", "kwalletd", "uv/credentials", "fish/fish_history"]),
];

/// Variables that name a credential store.
#[rustfmt::skip]
const SECRET_VARIABLES: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "NETRC", "XAUTHORITY",
];

/// What a login, a shell, git or an agent would run if a command created it.
#[rustfmt::skip]
const STARTUP: &[&str] = &[
    ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile",
    ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".xprofile", ".xsessionrc", ".gitconfig",
    ".config/git", ".config/fish", ".config/autostart", ".config/systemd", ".config/environment.d",
    ".cargo/config.toml", ".local/bin", "bin", ".claude/settings.json", ".codex/hooks.json",
];

pub fn hide_secrets(draft: &mut Draft) {
    for (variable, usual, names) in SECRETS {
        let usual = draft.user_home.as_ref().map(|home| home.join(usual));
        for folder in usual.into_iter().chain(paths_in(variable)) {
            for name in *names {
                draft.add(folder.join(name), PathAccess::Hide);
            }
        }
    }
    if let Some(home) = draft.user_home.clone() {
        for name in crate::home::SETTINGS {
            draft.add(home.join(name), PathAccess::Hide);
        }
    }
    for path in SECRET_VARIABLES.iter().flat_map(|variable| paths_in(variable)) {
        draft.add(path, PathAccess::Hide);
    }
    for path in ["/run/user", "/run/secrets", "/run/credentials"] {
        draft.add(path.into(), PathAccess::Hide);
    }
    // The Node.js version manager fnm puts this on the PATH.
    let node = format!("/run/user/{}/fnm_multishells", rustix::process::geteuid().as_raw());
    draft.add(node.into(), PathAccess::Read);
}

/// With these and the user's agent, ssh needs no key file. `hidden` is what the user has asked to hide.
pub fn show_ssh_settings(draft: &mut Draft, hidden: &[String]) {
    let Some(folder) = draft.user_home.clone().map(|home| draft.resolve(&home.join(".ssh"))) else {
        return;
    };
    if !hidden
        .iter()
        .any(|it| folder.starts_with(super::resolve(&draft.locate(draft.workspace, it))))
    {
        for name in ["known_hosts", "config"] {
            // The path is not resolved, because a link here has to show through the mask.
            draft.insert(folder.join(name), PathAccess::Read);
        }
    }
}

/// When the workspace is the home folder, the settings in it are still not project files.
pub fn protect_settings(draft: &mut Draft, home: &Path) {
    for entry in std::fs::read_dir(home).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name.as_encoded_bytes().starts_with(b".") && name != ".git" {
            draft.add(entry.path(), PathAccess::Protect);
        }
    }
}

pub fn protect_startup(draft: &mut Draft, home: &Path) {
    for name in STARTUP {
        draft.add(home.join(name), PathAccess::Protect);
    }
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    let value = std::env::var_os(variable).unwrap_or_default();
    std::env::split_paths(&value).filter(|path| path.is_absolute()).collect()
}
