//! Hears what a server says and asks of its own accord. It offers no sampling.
#![allow(deprecated, reason = "the protocol is retiring roots, but servers still ask for them")]

use reqwest::Url;
use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, Implementation,
        ListRootsResult, ProgressNotificationParam, ProtocolVersion, Root,
    },
    service::{NotificationContext, RequestContext},
};
use serde_json::json;

use crate::{call::Line, elicitation::elicit};

pub struct Listener(pub Line);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let client = Implementation::new("dsh", env!("CARGO_PKG_VERSION"));
        let mut offers = json!({"elicitation": {"form": {}}});
        if !self.0.roots.is_empty() {
            offers["roots"] = json!({});
        }
        ClientConfig::new(serde_json::from_value(offers).unwrap_or_default(), client)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        let urls = self.0.roots.iter().filter_map(|root| Url::from_file_path(root).ok());
        Ok(ListRootsResult::new(urls.map(Root::new).collect()))
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = match request {
            ElicitRequestParams::FormElicitationParams { .. } => {
                context.ct.run_until_cancelled(elicit(&self.0, &json!(request))).await
            }
            _ => None,
        };
        Ok(answer.unwrap_or(ElicitResult::new(ElicitationAction::Cancel)))
    }

    async fn on_progress(
        &self,
        news: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.0.activity.hear(&news.progress_token);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.doubt();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.doubt();
    }
}
