use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::wait_until;

/// A real `redis-server`, from `PATH`, that writes everything through to its own folder.
pub struct Redis {
    pub port: u16,
    options: Vec<String>,
    folder: TempDir,
    process: Option<Child>,
}

impl Redis {
    pub fn start(options: &[&str]) -> Self {
        let port =
            TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port();
        let options = options.iter().map(|option| option.to_string()).collect();
        let mut redis =
            Self { port, options, folder: TempDir::new().expect("a scratch folder"), process: None };
        redis.restart();
        redis
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts it again, on the same port and data.
    pub fn restart(&mut self) {
        self.kill();
        let process = Command::new("redis-server")
            .args([
                "--bind",
                "127.0.0.1",
                "--port",
                &self.port.to_string(),
                "--save",
                "",
                "--appendonly",
                "yes",
            ])
            .args(&self.options)
            .current_dir(self.folder.path())
            .stdout(Stdio::null())
            .spawn();
        self.process = Some(process.expect("redis-server on PATH; scripts/test installs it"));
        wait_until("Redis to answer", || self.answers().unwrap_or(false));
    }

    fn answers(&self) -> std::io::Result<bool> {
        let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", self.port))?, [0; 5]);
        stream.write_all(b"PING\r\n")?;
        stream.read_exact(&mut reply)?;
        Ok(&reply != b"-LOAD")
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
