//! Ends a child and all its descendants, even if the host is killed first.
//!
//! A small shell leads the child's process group and waits on a pipe that only the host holds. Being
//! outside both, it works when the host is gone and when the child is stuck in native code. Descendants
//! that left the group are found by a variable that they inherited, where there is a `/proc`.

use std::{io, process::Stdio};

use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

const WATCHDOG: &str = r#"trap '' HUP INT TERM TTIN TTOU
read -r order || { kill -TERM 0; sleep 0.5; }
for file in $(grep -lsF "$1=" /proc/[0-9]*/environ); do file=${file%/environ}; kill -KILL "${file#/proc/}"; done
kill -KILL 0"#;

/// Dropping it ends the family too, after a moment's grace.
pub(crate) struct Family(Child);

impl Family {
    pub fn found(command: &mut Command) -> io::Result<(Self, Child)> {
        let mark = format!("HERMES_FAMILY_{:016X}", fastrand::u64(..));
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "hermes-watchdog", &mark])
            .env_clear()
            .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = watchdog.id().ok_or(io::ErrorKind::NotFound)?;
        Ok((Self(watchdog), command.env(mark, "1").process_group(group as i32).spawn()?))
    }

    /// Kills every member now, and waits until that is done.
    pub async fn end(mut self) {
        if let Some(orders) = &mut self.0.stdin {
            let _ = orders.write_all(b"\n").await;
        }
        let _ = self.0.wait().await;
    }
}
