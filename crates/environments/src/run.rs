//! Running another program to its end, within limits, and saying why it failed.

use std::{borrow::Cow, io, process::Stdio, time::Duration};

use hermes_platform::Family;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
};

pub(crate) const ANSWER_WITHIN: Duration = Duration::from_secs(8);
const FINISH_WITHIN: Duration = Duration::from_secs(60 * 60);
const KEPT_BYTES: usize = 64 * 1024;
const SHOWN_LINES: usize = 20;
const SHOWN_CHARACTERS: usize = 300;

/// The end of what a program printed.
pub(crate) struct Output {
    pub stdout: String,
    pub stderr: String,
}

/// For a quick question. A wrapper that hangs leaves nothing behind.
pub(crate) async fn ask(command: &mut Command) -> Result<Output, String> {
    let family = Family::found().map_err(|error| error.to_string())?;
    let output = finish(family.spawn(captured(command)), ANSWER_WITHIN).await;
    family.end(Duration::ZERO).await;
    output
}

/// For long work. The program stays in our process group, where git and ssh can ask for a password.
pub(crate) async fn work(command: &mut Command) -> Result<Output, String> {
    // In a git hook these name the user's repository, and git would work on that one.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    finish(captured(command).spawn(), FINISH_WITHIN).await
}

pub(crate) fn captured(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true)
}

async fn finish(started: io::Result<Child>, limit: Duration) -> Result<Output, String> {
    let ending = async {
        let mut child = started?;
        let (stdout, stderr) = tokio::try_join!(tail(child.stdout.take()), tail(child.stderr.take()))?;
        io::Result::Ok((child.wait().await?, Output { stdout, stderr }))
    };
    match tokio::time::timeout(limit, ending).await {
        Ok(Ok((status, output))) if status.success() => Ok(output),
        Ok(Ok((status, output))) => Err(format!("{status}{}", last_lines(&output))),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("it didn't finish within {} s", limit.as_secs())),
    }
}

async fn tail(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut kept = Vec::new();
    if let Some(mut pipe) = pipe {
        while pipe.read_buf(&mut kept).await? > 0 {
            if kept.len() > 2 * KEPT_BYTES {
                kept.drain(..kept.len() - KEPT_BYTES);
            }
        }
    }
    Ok(String::from_utf8_lossy(&kept).into_owned())
}

/// Both streams count: pip explains a conflict on one and names it on the other.
fn last_lines(output: &Output) -> String {
    let lines = output.stdout.lines().chain(output.stderr.lines()).filter(|line| !line.trim().is_empty());
    let last: Vec<_> = lines.rev().take(SHOWN_LINES).collect();
    let shown = |line| hermes_api::text::excerpt(&hide_credentials(line), SHOWN_CHARACTERS);
    last.into_iter().rev().map(|line| format!("\n    {}", shown(line))).collect()
}

/// `text` without the user, password and query of each URL in it: a token may be in any of them.
pub(crate) fn hide_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |shown, part| {
        let (url, rest) = part.split_at(part.find(char::is_whitespace).unwrap_or(part.len()));
        let authority = url.split('/').next().unwrap_or_default();
        // A colon that no port follows starts a password, which may hold a slash that nobody escaped.
        let has_password = authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let at = authority.rfind('@').or_else(|| url.find('@').filter(|_| has_password));
        let url = at.map_or(Cow::Borrowed(url), |at| format!("****{}", &url[at..]).into());
        let url = url.split_once('?').map_or(url.clone(), |(path, _)| format!("{path}?****").into());
        format!("{shown}://{url}{rest}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_credentials_and_leaves_refs() {
        for (text, shown) in [
            ("at https://ada:p@ss@host/a.git@v1 now", "at https://****@host/a.git@v1 now"),
            ("https://token@host/a and ssh://git@host:22/b", "https://****@host/a and ssh://****@host:22/b"),
            ("https://ada:p/ss@host/a", "https://****@host/a"),
            ("https://host/a.whl?signature=abc failed", "https://host/a.whl?**** failed"),
            ("https://host:8443/a.git@v1 ada@host", "https://host:8443/a.git@v1 ada@host"),
        ] {
            assert_eq!(hide_credentials(text), shown);
        }
    }
}
