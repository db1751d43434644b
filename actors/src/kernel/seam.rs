//! A seam is a service with a name: an actor that one plugin provides, and a typed handle for the rest.

use crate::{Address, Scope};

/// The handle of a seam. Declare one with [`seam!`](crate::seam).
pub trait Seam: Clone + Send + Sync + 'static {
    const NAME: &str;
    /// The trait that the providing actor implements.
    type Provider: ?Sized + 'static;

    fn new(address: Address<Self::Provider>) -> Self;
}

impl Scope {
    /// A seam that the plugin can do without. Ask at each use, as it may come and go.
    pub fn lookup<S: Seam>(&self) -> Option<S> {
        let (provided, realm) = (self.registered::<S>(), self.wiring().realm(S::NAME));
        let found = provided.iter().find(|seam| seam.scope.wiring().realm(S::NAME) == realm);
        found.map(|seam| S::clone(seam))
    }

    /// As [`Self::lookup`], but it waits for a provider that is restarting.
    pub async fn wanted<S: Seam>(&self) -> anyhow::Result<S> {
        if self.lookup::<S>().is_none() {
            self.settled().await;
        }
        self.lookup().ok_or_else(|| anyhow::anyhow!("no running row provides the seam {}", S::NAME))
    }
}

/// Declares a seam's handle and its provider's trait from one list of messages.
///
/// Each error type must be `From<Stopped>`. A message is queued when the handle's method is called.
#[macro_export]
macro_rules! seam {
    (
        $(#[$doc:meta])*
        pub $handle:ident: $provider:ident = $name:literal {
            $($(#[$method_doc:meta])* fn $method:ident($($arg:ident: $type:ty),* $(,)?) -> Result<$ok:ty, $error:ty>;)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $handle($crate::Address<dyn $provider>);

        #[doc = concat!("The actor behind [`", stringify!($handle), "`].")]
        pub trait $provider {
            $($(#[$method_doc])* fn $method(&mut self, $($arg: $type),*) -> $crate::Reply<Result<$ok, $error>>;)*
        }

        impl $handle {
            $(
                $(#[$method_doc])*
                pub fn $method(&self, $($arg: $type),*) -> impl Future<Output = Result<$ok, $error>> + Send + use<> {
                    let answer = self.0.ask(move |provider| provider.$method($($arg),*));
                    async { answer.await? }
                }
            )*
        }

        impl $crate::Seam for $handle {
            const NAME: &str = $name;
            type Provider = dyn $provider;

            fn new(address: $crate::Address<dyn $provider>) -> Self {
                Self(address)
            }
        }
    };
}
