//! One type for every transport, so that the library's handshake and message loop are compiled once.

use dsh_actors::BoxFuture;
use futures_util::TryFutureExt;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{DynamicTransportError, Transport},
};

type Sent = Result<(), DynamicTransportError>;

pub struct BoxedTransport(Box<dyn DynTransport>);

impl BoxedTransport {
    pub fn new(transport: impl Transport<RoleClient> + 'static) -> Self {
        Self(Box::new(transport))
    }
}

/// This is [`Transport`] with boxed futures, since that trait cannot be made into an object.
trait DynTransport: Send {
    fn send_boxed(&mut self, message: ClientJsonRpcMessage) -> BoxFuture<'static, Sent>;
    fn receive_boxed(&mut self) -> BoxFuture<'_, Option<ServerJsonRpcMessage>>;
    fn close_boxed(&mut self) -> BoxFuture<'_, Sent>;
}

impl<T: Transport<RoleClient> + 'static> DynTransport for T {
    fn send_boxed(&mut self, message: ClientJsonRpcMessage) -> BoxFuture<'static, Sent> {
        Box::pin(self.send(message).map_err(DynamicTransportError::new::<T, RoleClient>))
    }

    fn receive_boxed(&mut self) -> BoxFuture<'_, Option<ServerJsonRpcMessage>> {
        Box::pin(self.receive())
    }

    fn close_boxed(&mut self) -> BoxFuture<'_, Sent> {
        Box::pin(self.close().map_err(DynamicTransportError::new::<T, RoleClient>))
    }
}

impl Transport<RoleClient> for BoxedTransport {
    type Error = DynamicTransportError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Sent> + Send + 'static {
        self.0.send_boxed(message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<ServerJsonRpcMessage>> + Send {
        self.0.receive_boxed()
    }

    fn close(&mut self) -> impl Future<Output = Sent> + Send {
        self.0.close_boxed()
    }
}
