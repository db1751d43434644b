//! Which URLs `web_fetch` takes unasked. One that the model composed can carry whatever it has
//! read, so its host is subject to the network policy, as a command's is.

use dsh_actors::{
    Scope, Session,
    seams::{Approval, DeniedPages, Host, OwnServers, Sandbox},
    tool::{Invocation, ToolError},
};
use dsh_events::{Message, Role, Source, ToolCode};
use reqwest::Url;

const WEB_TOOLS: [&str; 2] = ["web_fetch", "web_search"];

/// Returns two answers: whether the host is a server of the agent's own or one that the user has
/// named, and whether the whole network is open.
pub async fn standing(
    scope: &Scope,
    session: &Session,
    host: &Host,
) -> Result<(bool, bool), ToolError> {
    let Some(sandbox) = scope.lookup::<Sandbox>() else { return Ok((false, false)) };
    let policy = sandbox.policy(session.clone(), None).await?;
    let inherited = scope.root_of(session).await?.read(Host::given_to);
    let mut is_named = policy.hosts.iter().chain(&inherited).any(|it| it.covers(host));
    let servers = scope.registered::<OwnServers>().first().cloned();
    if let Some((servers, port)) = servers.zip(host.local_port()).filter(|_| !is_named) {
        is_named = (servers.0)(session, port).await;
    }
    Ok((is_named, policy.network))
}

/// Fails unless the URL may be fetched, which the user may have to say.
pub async fn obtain(
    scope: &Scope,
    call: &Invocation,
    url: &Url,
    host: &Host,
) -> Result<(), ToolError> {
    let (is_named, is_open) = standing(scope, &call.session, host).await?;
    let root = scope.root_of(&call.session).await?;
    if is_named || is_open || was_given(&root, url) || was_given(&call.session, url) {
        return Ok(());
    }
    match scope.lookup::<Approval>() {
        Some(approval) => approval.reach(call, host, Some(format!("fetch {url}"))).await,
        None => Err(ToolError::new(ToolCode::APPROVAL_UNAVAILABLE, host.unasked())),
    }
}

/// A redirect is no call, so no guard has seen where it leads.
pub fn check_redirect(scope: &Scope, session: &Session, to: &Url) -> Result<(), ToolError> {
    let host = to.host_str().unwrap_or_default();
    match scope.registered::<DeniedPages>().iter().find_map(|it| (it.0)(session, host)) {
        None => Ok(()),
        Some(rule) => {
            let message =
                format!("the redirect to {to} was not followed, because of the user's rule {rule}");
            Err(ToolError::new("WEB_REDIRECT_DENIED", message))
        }
    }
}

/// Whether the user, a search or a page gave this very URL.
fn was_given(session: &Session, url: &Url) -> bool {
    let history = session.read(|state| state.history.clone());
    let messages = || history.iter().map(|entry| &*entry.message);
    let web_calls: Vec<_> =
        messages().flat_map(Message::calls).filter(|it| WEB_TOOLS.contains(&&*it.name)).collect();
    messages().any(|message| {
        let asked = web_calls.iter().rfind(|it| message.tool_call_id.as_ref() == Some(&it.id));
        let Some(asked) = asked else {
            // A subagent's task is written by a model.
            let is_users = message.role == Role::User && message.source == Source::User;
            return is_users
                && session.id().is_root()
                && message.texts().any(|it| names(it, url, None));
        };
        // A search may repeat its query, which the model wrote.
        if message.is_error || asked.name == "web_search" && names(&asked.arguments, url, None) {
            return false;
        }
        let text = message.text();
        let heading = text.lines().next().and_then(|line| line.strip_prefix("HTTP "));
        let page = heading.and_then(|it| Url::parse(it.rsplit(' ').next()?).ok());
        names(&text, url, page.as_ref())
    })
}

/// `page` is what the text's relative links are relative to.
fn names(text: &str, url: &Url, page: Option<&Url>) -> bool {
    let is_it = |found: Url| found.as_str().split('#').next() == url.as_str().split('#').next();
    let words = text.split(|c: char| c.is_whitespace() || "<>\"`".contains(c));
    words.flat_map(|word| word.split("](")).any(|word| {
        let word = word.trim_start_matches(['(', '[', '\'', '*']);
        // The address may end at any of the marks that follow one in a sentence or a link.
        let ends = word.match_indices(|c: char| ").,;:!?]'*".contains(c) || !c.is_ascii());
        let mut readings = ends.map(|(end, _)| &word[..end]).take(64).chain([word]);
        let is_local = page.filter(|page| page.origin() == url.origin());
        (is_local.is_some()
            || url.host_str().is_some_and(|host| word.to_ascii_lowercase().contains(host)))
            && readings.any(|it| {
                let whole = Url::parse(it).ok().filter(Url::has_host);
                let bare = || Url::parse(&format!("{}://{it}", url.scheme())).ok();
                whole
                    .or_else(bare)
                    .into_iter()
                    .chain(is_local.and_then(|page| page.join(it).ok()))
                    .any(is_it)
            })
    })
}
