//! OAuth for servers on HTTP: signing in through the browser, and using what that gave.

mod redirect;
mod tokens;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use dsh_actors::seams::Credentials;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};

use self::{redirect::Redirect, tokens::Tokens};

/// The settings of a sign-in, which are needed for a server that lets no client register itself.
#[derive(Clone, Default)]
pub struct SignIn {
    pub client_id: Option<String>,
    /// The browser comes back to this port. With 0, any free port is used.
    pub port: u16,
}

/// Makes an authoriser that has no token, and so adds nothing to a request. With it, every server
/// gets the same type of client, and the library's HTTP transport is compiled only once.
pub async fn without_tokens(url: Url) -> Result<AuthorizationManager> {
    Ok(AuthorizationManager::new_with_oauth_http_client(url, Arc::new(NoSignIn)).await?)
}

/// An authoriser without tokens has nothing to renew, so it needs no HTTP client of its own.
struct NoSignIn;

impl OAuthHttpClient for NoSignIn {
    fn execute(&self, _: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(std::future::ready(Err("the user has not signed in".into())))
    }
}

/// The user's sign-in at one server.
pub struct Account {
    url: Url,
    tokens: Tokens,
}

impl Account {
    pub fn new(url: Url, credentials: Credentials, home: &Path) -> Self {
        Self { tokens: Tokens::new(&url, credentials, home), url }
    }

    async fn manager(&self) -> Result<AuthorizationManager> {
        // The library builds its own clients, which need the cryptography that this sets up.
        drop(dsh_actors::http::builder(&self.url));
        let mut manager = AuthorizationManager::new(self.url.clone()).await?;
        manager.set_credential_store(self.tokens.clone());
        Ok(manager)
    }

    /// Returns what adds the token to each request and renews it, if the user has signed in.
    pub async fn authoriser(&self) -> Result<Option<AuthorizationManager>> {
        // A fault in the file of keys must not cost a server that needs none. A sign-in reports it.
        if self.tokens.load().await.ok().flatten().is_none() {
            return Ok(None);
        }
        let mut manager = self.manager().await?;
        Ok(manager.initialize_from_store().await?.then_some(manager))
    }

    /// `show` gets the address for the user's browser. `pasted` gives the one that it ends at, from
    /// a user whose browser is on another machine.
    pub async fn sign_in(
        &self,
        SignIn { client_id, port }: SignIn,
        show: impl FnOnce(&str),
        pasted: impl Future<Output = String>,
    ) -> Result<()> {
        let mut manager = self.manager().await?;
        let found = manager.resolve_metadata().await.context("cannot find out how to sign in")?;
        manager.set_metadata(found.metadata);
        let redirect = Redirect::listen(port).await?;
        let mut request = AuthorizationRequest::new(redirect.url()).with_client_name("dsh");
        if let Some(id) = client_id {
            request = request.with_preregistered_client(id);
        }
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| {
            let advice =
                "Give --client-id if its owner issues those, or else a key in its \"headers\"";
            anyhow!("the server did not let dsh begin a sign-in ({error}). {advice}")
        })?;
        let page = Url::parse(session.get_authorization_url())?;
        let is_web = page.scheme() == "https"
            || (page.scheme() == "http" && dsh_actors::http::is_loopback(&page));
        ensure!(is_web, "the server's sign-in page is not on https");
        show(page.as_str());
        let back = tokio::select! {
            back = redirect.arrival(&page) => back?,
            pasted = pasted => Url::parse(pasted.trim()).context("that is not an address")?,
        };
        if let Some((_, error)) = back.query_pairs().find(|(name, _)| name == "error") {
            anyhow::bail!("the sign-in was refused: {error}");
        }
        session.handle_callback_url(back.as_str()).await.context("the sign-in failed")?;
        Ok(())
    }

    /// Returns whether the user was signed in.
    pub async fn sign_out(&self) -> Result<bool> {
        let was_signed_in = self.tokens.load().await?.is_some();
        self.tokens.clear().await?;
        Ok(was_signed_in)
    }
}
