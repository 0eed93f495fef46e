use std::net::TcpListener;

use super::{is_inactive, says};
use crate::project::{Project, is_alive};

const SERVER: &str = "import os, signal, socket, sys, time
signal.signal(signal.SIGTERM, lambda *_: (print('terminated', file=open('notes', 'a'), flush=True), sys.exit()))
time.sleep(0.3)
server = socket.create_server(('127.0.0.1', int(sys.argv[1])))
print('listening', flush=True)
while True:
    with server.accept()[0] as client:
        client.sendall(str(os.getpid()).encode())
";
const CLIENT: &str = "def initialize(self):
    self.ask()
def shutdown(self):
    note('shutdown', bool(self.ask()))
@tool
def ask(self):
    import socket
    return socket.create_connection(('127.0.0.1', self.config['service_port'])).recv(99).decode()";

fn served(keys: &str) -> Project {
    let project = Project::obedient("");
    project.write("plugins/served/server.py", SERVER);
    project.plugin("served", &format!("service: [python, server.py, '{{port}}']\n{keys}"), CLIENT);
    project
}

/// One that the system never hands out by itself, so that no other test can get it meanwhile.
fn free_port(from: u16) -> u16 {
    (from..).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a free port")
}

#[test]
fn a_service_is_started_awaited_logged_and_stopped_after_its_plugin() {
    let project = served("");
    let ran = project.hermes(&["run", "call ask"]);
    says(&ran.err, &["plugin served: listening"]);
    assert!(!is_alive(ran.ok().trim().parse().unwrap()));
    assert_eq!(project.notes(), ["shutdown True", "terminated"]);
}

#[test]
fn a_service_that_dies_comes_back_with_its_plugin() {
    let project = served("");
    let mut chat = project.chat();
    let first = chat.ask("call ask");
    let pid = rustix::process::Pid::from_raw(first.parse().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    chat.await_log("lost its service");
    assert!(is_alive(chat.ask("call ask").parse().unwrap()));
}

#[test]
fn on_a_fixed_port_a_reload_makes_calls_wait() {
    let project = served(&format!("service_port: {}", free_port(21_000)));
    let mut chat = project.chat();
    let first: u32 = chat.ask("call ask").parse().unwrap();
    project.write("plugins/served/server.py", &format!("{SERVER}\n"));
    hermes_testkit::wait_until("the new service", || chat.ask("call ask").parse::<u32>().unwrap() != first);
    assert!(!is_alive(first));
}

#[test]
fn ports_come_from_the_range_and_one_in_use_is_explained() {
    let (project, first) = (Project::obedient(""), free_port(22_000));
    let _taken = TcpListener::bind(("127.0.0.1", first)).unwrap();
    project.returning("a", &format!("service_port_range: [{first}, 22999]"), "self.config['service_port']");
    project.returning("b", &format!("service_port_range: {first}-22999"), "self.config['service_port']");
    project.returning("c", &format!("service_port: {first}"), "1");
    let ports: Vec<u16> = project.ask("call a; b").split(" | ").map(|port| port.parse().unwrap()).collect();
    assert!(ports[0] != ports[1] && ports.iter().all(|port| (first + 1..23_000).contains(port)), "{ports:?}");
    is_inactive(&project.listed(), "c", &[&format!("port {first} is in use")]);
}

#[test]
fn a_service_that_fails_or_never_listens_is_the_reason() {
    let project = Project::obedient("");
    project.returning("fails", "service: sh -c 'echo no model file; exit 4'", "1");
    project.returning("mute", "service: [sleep, 600]\nstartup_timeout_ms: 500", "1");
    project.returning("absent", "service: {command: [no-such-server]}", "1");
    let plugins = project.listed();
    is_inactive(&plugins, "fails", &["lost its service, which exited with status 4", "no model file"]);
    is_inactive(&plugins, "mute", &["its service doesn't listen on port"]);
    is_inactive(&plugins, "absent", &["no-such-server can't be started", "install it"]);
}
