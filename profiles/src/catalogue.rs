//! Every plugin that a row can name.

use dsh_actors::Plugin;

pub fn built_in_plugins() -> Vec<Plugin> {
    [
        vec![crate::configuration::plugin()],
        dsh_debugger::plugins(),
        vec![dsh_debugger::scoring::plugin()],
        dsh_access::plugins(),
        dsh_acp::plugins(),
        dsh_agent::plugins(),
        dsh_autonomy::plugins(),
        dsh_compaction::plugins(),
        dsh_context::plugins(),
        dsh_delegation::plugins(),
        dsh_external::plugins(),
        dsh_fetch::plugins(),
        dsh_headless::plugins(),
        dsh_hooks::plugins(),
        dsh_journal::plugins(dsh_debugger::open_store),
        dsh_llm::plugins(),
        dsh_lsp::plugins(),
        dsh_mcp::plugins(),
        dsh_recall::plugins(),
        dsh_rehearsal::plugins(),
        dsh_remote::plugins(),
        dsh_sandbox::plugins(),
        dsh_script::plugins(),
        dsh_sdk::plugins(),
        dsh_shell::plugins(),
        dsh_snapshots::plugins(),
        dsh_telemetry::plugins(),
        dsh_tui::plugins(),
        dsh_userland::plugins(),
        #[cfg(feature = "web")]
        dsh_web::plugins(),
        dsh_workspace::plugins(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
