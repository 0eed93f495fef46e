use std::{fs, io::Write, time::Duration};

use hermes_api::ErrorKind;
use hermes_environments::{Needs, own_python, python_for, was_installed};

use crate::sandbox::{Sandbox, evaluate};

const INSTALLED: &str = "project/plugins/notes";

async fn install_notes(sandbox: &Sandbox) {
    sandbox.offer(&["python3", "uv"]);
    sandbox.write("code/manifest", "notes");
    sandbox.install("code").await.unwrap();
}

fn installed(path: &str) -> String {
    format!("{INSTALLED}/{path}")
}

#[tokio::test]
async fn replaces_the_code_and_keeps_all_else() {
    let sandbox = sandbox!();
    for file in ["code.py", "old/dropped.py", "seed.json", "both.py"] {
        sandbox.write(format!("code/{file}"), "first");
    }
    install_notes(&sandbox).await;
    for file in ["seed.json", "both.py", "old/kept.txt", "state/a", "taken"] {
        sandbox.write(installed(file), "mine");
    }
    let mut open = fs::File::create(sandbox.write(installed("data/log"), "")).unwrap();
    fs::remove_dir_all(sandbox.path("code/old")).unwrap();
    for file in ["code.py", "both.py", "state", "taken"] {
        sandbox.write(format!("code/{file}"), "second");
    }
    // Rebuilding only the environment doesn't make the folder a hand-written one.
    assert!(was_installed(&sandbox.install(INSTALLED).await.unwrap()));

    sandbox.install("code").await.unwrap();
    open.write_all(b"mine").unwrap();
    for file in ["code.py", "both.py", "state", "taken"] {
        assert_eq!(sandbox.read(installed(file)), "second");
    }
    assert_eq!(sandbox.names_in(installed("old")), ["kept.txt"]);
    assert!(sandbox.was_told("the update replaces both.py") && sandbox.was_told("made to seed.json"));

    sandbox.install("code").await.unwrap();
    let aside = ["both.py", "state/a", "taken"].map(|file| format!(".before-update-1/{file}"));
    for file in aside.iter().map(String::as_str).chain(["seed.json", "data/log", "old/kept.txt"]) {
        assert_eq!(sandbox.read(installed(file)), "mine", "{file}");
    }
    assert_eq!(sandbox.names_in("project/plugins"), ["notes"]);
}

#[tokio::test]
async fn never_replaces_a_hand_written_folder() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3", "uv"]);
    sandbox.write("code/manifest", "notes");
    sandbox.write(installed("__init__.py"), "mine");
    assert!(!was_installed(&sandbox.install(INSTALLED).await.unwrap()));
    for source in ["code", "notes"] {
        assert_eq!(sandbox.install(source).await.unwrap_err().kind, ErrorKind::Conflict);
    }
    assert_eq!(sandbox.names_in(INSTALLED), [".venv", "__init__.py"]);
}

#[tokio::test]
async fn a_failure_leaves_what_was_installed() {
    let sandbox = sandbox!("UV_OFFLINE" = "1");
    sandbox.wheel("zz_listed", "1.0", "", "");
    sandbox.write("code/requirements.txt", "zz-listed");
    install_notes(&sandbox).await;
    sandbox.write("code/new.py", "");
    for source in ["code", INSTALLED] {
        sandbox.write(format!("{source}/requirements.txt"), "zz-listed>=2");
        let error = sandbox.install(source).await.unwrap_err();
        assert!(
            error.message.starts_with("uv couldn't") && error.message.contains("zz-listed>=2"),
            "{error}"
        );
        assert_eq!(sandbox.names_in("project/plugins"), ["notes"]);
        assert_eq!(sandbox.names_in(INSTALLED), [".venv", "manifest", "requirements.txt"]);
        evaluate(&own_python(&sandbox.path(INSTALLED)).unwrap(), "import zz_listed");
    }
}

#[tokio::test]
async fn an_install_shows_nothing_until_it_ends_and_others_wait_for_it() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3"]);
    sandbox.script("bin/uv", "touch \"$SANDBOX/started\"; exec sleep 600");
    sandbox.write("code/manifest", "notes");
    sandbox.write("project/plugins/.installing-killed/manifest", "notes");
    let until = async |has_happened: &dyn Fn() -> bool| {
        while !has_happened() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let interrupt = async {
        until(&|| sandbox.path("started").exists() && sandbox.was_told("waiting for another")).await;
        sandbox.names_in("project/plugins")
    };
    tokio::select! {
        ended = sandbox.install("code") => panic!("{ended:?}"),
        ended = sandbox.install("code") => panic!("{ended:?}"),
        names = interrupt => assert!(matches!(&names[..], [name] if name.starts_with('.') && !name.ends_with("killed"))),
    }
    assert!(sandbox.names_in("project/plugins").is_empty());
}

#[tokio::test]
async fn says_when_an_environment_has_lost_its_python() {
    let sandbox = sandbox!();
    install_notes(&sandbox).await;
    fs::remove_file(sandbox.path(&installed(".venv/bin/python"))).unwrap();
    let (project, folder) = (&sandbox.project(), Some(&*sandbox.path(INSTALLED)));
    let needs = Needs { project, folder, chosen: None, configured: None, fallback: None, requires: &[] };
    assert!(python_for(&needs).await.unwrap_err().remedy.unwrap().starts_with("hermes plugins install "));
    // On another thread, as a host may run it.
    let folder = tokio::spawn(async move { sandbox.install(INSTALLED).await }).await.unwrap().unwrap();
    assert_eq!(python_for(&needs).await.ok(), own_python(&folder));
}
