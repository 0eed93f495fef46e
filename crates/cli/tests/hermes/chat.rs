//! A running `hermes chat`, for what must happen without a restart.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin},
    sync::mpsc::{Receiver, channel},
    time::Duration,
};

use hermes_testkit::wait_until;

use crate::project::Project;

pub struct Chat<'a> {
    project: &'a Project,
    pub child: Child,
    input: Option<ChildStdin>,
    replies: Receiver<String>,
}

impl Project {
    pub fn chat(&self) -> Chat<'_> {
        let log = File::create(self.path("chat.log")).expect("a log");
        let mut child = self.command(&["chat"]).stderr(log).spawn().expect("hermes to start");
        let (output, (lines, replies)) = (BufReader::new(child.stdout.take().expect("a pipe")), channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| lines.send(line))
        });
        Chat { project: self, input: child.stdin.take(), child, replies }
    }
}

impl Chat<'_> {
    pub fn send(&mut self, text: &str) {
        writeln!(self.input.as_mut().expect("an open chat"), "{text}").expect("a live chat");
    }

    /// For a turn whose reply is one line.
    #[track_caller]
    pub fn ask(&mut self, text: &str) -> String {
        self.send(text);
        let reply = self.replies.recv_timeout(Duration::from_secs(60));
        reply.unwrap_or_else(|_| panic!("no reply to {text}\n{}", self.log()))
    }

    pub fn ask_until(&mut self, text: &str, wanted: &str) {
        wait_until(&format!("{text} to give {wanted}"), || self.ask(text).contains(wanted));
    }

    pub fn log(&self) -> String {
        self.project.read("chat.log")
    }

    pub fn await_log(&self, words: &str) {
        wait_until(&format!("the log to say {words}"), || self.log().contains(words));
    }

    /// Gives the log.
    pub fn end(mut self) -> String {
        self.input = None;
        self.child.wait().expect("hermes to end");
        self.log()
    }
}

impl Drop for Chat<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
