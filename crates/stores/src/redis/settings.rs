//! Where Redis is, and how to use it.

use std::time::Duration;

use hermes_api::{Error, ErrorKind, Result};
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};

/// It has no `Debug`, since it holds a password.
#[derive(Clone, Default)]
pub struct RedisSettings {
    /// `redis://` or `rediss://`. The fields below override its parts. The default is `127.0.0.1:6379`.
    pub url: Option<String>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub db: Option<u32>,
    pub username: Option<String>,
    pub password: Option<String>,
    /// What every key starts with. The default is `hermes:`.
    pub prefix: Option<String>,
    /// How long a session lasts after each write. With none, for ever.
    pub ttl: Option<Duration>,
}

/// Redis refuses a time that overflows, and would do so halfway through an append.
const MAX_TTL: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

impl RedisSettings {
    pub(super) fn connection_info(&self) -> Result<ConnectionInfo> {
        let url = self.url.as_deref().unwrap_or("redis://127.0.0.1");
        // The parser's own words are left out: they may quote the password.
        let info = url.into_connection_info().map_err(|_| bad_url())?;

        let mut address = info.addr().clone();
        let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, insecure: false, .. }) =
            &mut address
        else {
            return Err(bad_url());
        };
        if let Some(name) = &self.host {
            if name.is_empty() || name.contains(['@', '/']) {
                return Err(Error::new(ErrorKind::Config, "the Redis host is not a name or an address")
                    .remedy("write a host such as 127.0.0.1, or put a whole URL under `url`"));
            }
            name.trim_matches(['[', ']']).clone_into(host);
        }
        *port = self.port.unwrap_or(*port);

        let mut login = info.redis_settings().clone().set_skip_set_lib_name();
        if let Some(db) = self.db {
            login = login.set_db(db.into());
        }
        // An empty one is what `${REDIS_PASSWORD:-}` leaves.
        if let Some(username) = self.username.as_ref().filter(|username| !username.is_empty()) {
            login = login.set_username(username);
        }
        if let Some(password) = self.password.as_ref().filter(|password| !password.is_empty()) {
            login = login.set_password(password);
        }
        Ok(info.set_addr(address).set_redis_settings(login))
    }

    /// 0 stands for no expiry.
    pub(super) fn ttl_millis(&self) -> Result<u64> {
        match self.ttl.map(|ttl| ttl.min(MAX_TTL).as_millis() as u64) {
            Some(0) => Err(Error::new(ErrorKind::Config, "the Redis ttl is less than a millisecond")
                .remedy("raise it, or leave it out to keep sessions for ever")),
            millis => Ok(millis.unwrap_or(0)),
        }
    }
}

fn bad_url() -> Error {
    Error::new(ErrorKind::Config, "the Redis URL is not valid").remedy(
        "write redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS; \
         put a password with special characters under `password`",
    )
}
