//! The port on loopback to which the user's browser comes back.

use super::failed;
use crate::server::listener::Listener;
use dsh_kernel::Error;
use std::collections::BTreeMap;
use tokio::sync::watch;
use url::form_urlencoded;

type Query = BTreeMap<String, String>;

pub struct Callback {
    listener: Listener,
    /// Only a request that repeats this comes from our login.
    pub state: String,
    pasted: watch::Sender<Option<Query>>,
}

impl Callback {
    pub async fn listen(port: u16, state: String) -> Result<Self, Error> {
        Ok(Self { listener: Listener::bind(&format!("127.0.0.1:{port}")).await?, state, pasted: Default::default() })
    }

    pub fn address(&self) -> String {
        format!("{}/callback", self.listener.origin)
    }

    /// Takes the address at which a browser on another machine ended.
    pub fn submit(&self, address: &str) -> Result<(), Error> {
        let query = self.query_of(address.trim()).ok_or_else(|| {
            failed(format!("that is not the answer to this login; it starts with {}?", self.address()))
        })?;
        self.pasted.send_replace(Some(query));
        Ok(())
    }

    pub async fn wait(&self) -> Result<Query, Error> {
        let mut pasted = self.pasted.subscribe();
        tokio::select! {
            query = self.serve() => query,
            Ok(query) = pasted.wait_for(Option::is_some) => Ok(query.clone().unwrap_or_default()),
        }
    }

    async fn serve(&self) -> Result<Query, Error> {
        loop {
            let exchange = self.listener.accept().await?;
            match self.query_of(&exchange.head.target) {
                Some(query) => {
                    exchange.respond_with_text(200, "You can close this page, and go back to dsh.");
                    return Ok(query);
                }
                None => exchange.respond_with_text(404, "This is not the login that dsh is waiting for."),
            }
        }
    }

    fn query_of(&self, address: &str) -> Option<Query> {
        let (_, query) = address.split('#').next()?.split_once('?')?;
        let query: Query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        (query.get("state") == Some(&self.state)).then_some(query)
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        self.listener.close();
    }
}
