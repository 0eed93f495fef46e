//! The connection to Redis: made when first needed, and made again when it breaks.

use std::time::Duration;

use hermes_api::{Error, ErrorKind, Result};
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, FromRedisValue, RedisError, RedisResult,
    ScriptInvocation, aio::MultiplexedConnection,
};
use tokio::sync::Mutex;

/// For one call, with any connecting and waiting that it takes.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const LOADING_POLL: Duration = Duration::from_millis(50);

pub struct Link {
    client: Client,
    /// Empty while there is no connection that is thought to work.
    connection: Mutex<Option<MultiplexedConnection>>,
}

impl Link {
    pub fn new(info: ConnectionInfo) -> Result<Self> {
        if matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            // This fails only if the process has already chosen a provider, which then serves.
            #[allow(deprecated, reason = "ring is the one provider that Hermes is built with")]
            let _ = rustls::crypto::ring::default_provider().install_default();
        }
        let client = Client::open(info).map_err(|error| Error::new(ErrorKind::Config, error.category()))?;
        Ok(Self { client, connection: Mutex::default() })
    }

    pub fn address(&self) -> &ConnectionAddr {
        self.client.get_connection_info().addr()
    }

    /// May send `call` more than once, so running it again must change nothing.
    pub async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T> {
        let Ok(outcome) = tokio::time::timeout(TIME_LIMIT, self.persist(call)).await else {
            // Whoever holds the lock is already making a new connection.
            if let Ok(mut connection) = self.connection.try_lock() {
                *connection = None;
            }
            let message = format!("Redis at {} gave no answer in {TIME_LIMIT:?}", self.address());
            return Err(Error::new(ErrorKind::Timeout, message)
                .remedy("check the host and port, and that the server isn't stalled or still loading"));
        };
        outcome.map_err(|error| self.explain(&error))
    }

    async fn persist<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> RedisResult<T> {
        let mut reconnected = false;
        loop {
            let error = match call.invoke_async(&mut self.connect().await?).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if error.code() == Some("LOADING") {
                tokio::time::sleep(LOADING_POLL).await;
                continue;
            }
            // After a failover, the old connection leads to a replica and the name to the new primary.
            if !error.is_io_error() && !error.is_unrecoverable_error() && error.code() != Some("READONLY") {
                return Err(error);
            }
            *self.connection.lock().await = None;
            if std::mem::replace(&mut reconnected, true) {
                return Err(error);
            }
        }
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = &*slot {
            return Ok(connection.clone());
        }
        let no_limits = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let connection = self.client.get_multiplexed_async_connection_with_config(&no_limits).await?;
        Ok(slot.insert(connection).clone())
    }

    fn explain(&self, error: &RedisError) -> Error {
        let mut cause = error.to_string();
        // A server that doesn't know a command quotes its arguments.
        if let Some(password) = self.client.get_connection_info().redis_settings().password() {
            cause = cause.replace(password, "[redacted]");
        }
        const LOG_IN: &str = "check the username and the password";
        let (kind, remedy) = match error.code() {
            _ if error.kind() == redis::ErrorKind::AuthenticationFailed => (ErrorKind::Auth, LOG_IN),
            Some("NOAUTH" | "WRONGPASS") => (ErrorKind::Auth, LOG_IN),
            Some("NOPERM") => {
                (ErrorKind::Auth, "let this user run scripts, and read and write under the prefix")
            }
            Some("OOM") => (ErrorKind::Storage, "raise its maxmemory, delete sessions, or set a ttl"),
            Some("MISCONF") => (ErrorKind::Storage, "free some space on its disk, and see its log"),
            Some("READONLY") => (ErrorKind::Storage, "name the primary, not a replica"),
            Some("FORMAT") => (ErrorKind::Storage, "upgrade Hermes, or choose another prefix"),
            Some("WRONGTYPE") => {
                (ErrorKind::Storage, "another program uses these keys; choose another prefix")
            }
            _ if error.is_io_error() && cause.contains("certificate") => {
                (ErrorKind::Config, "check the host's name, or name the authority's file in SSL_CERT_FILE")
            }
            _ if error.is_io_error() => {
                (ErrorKind::Unavailable, "start redis-server, or correct the host and port")
            }
            _ => (
                ErrorKind::Storage,
                "check the port and db, and that this is Redis 5 or later, not a cluster",
            ),
        };
        Error::new(kind, format!("can't use Redis at {}: {cause}", self.address())).remedy(remedy)
    }
}
