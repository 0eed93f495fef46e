use std::{fs, path::PathBuf, process::Command};

use hermes_environments::{EntryPoint, Python};

use crate::sandbox::{Sandbox, base_python, evaluate, output, pyproject, real, site_of, uv_install};

/// A Python that is in no virtual environment, and adds a line to `starts` whenever it starts.
fn counting(sandbox: &Sandbox, path: &str, body: &str) -> Python {
    Python { path: sandbox.script(path, &format!("echo >> \"$SANDBOX/starts\"\n{body}")) }
}

fn run_python() -> String {
    format!("exec '{}' \"$@\"", base_python().display())
}

fn user_site() -> PathBuf {
    evaluate(&Python { path: base_python() }, "import site; print(site.getusersitepackages())").into()
}

/// What another process sees: memory holds nothing for it.
fn plugins_in_a_new_process(python: &Python) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    output(command.env("LIST_PLUGINS_OF", &python.path))
}

#[tokio::test]
async fn finds_the_code_of_editable_installs() {
    let sandbox = sandbox!();
    let python = sandbox.venv("project/.venv");
    let projects = [
        ("exact", "hatchling", "", "[tool.hatch.build]\ndev-mode-exact = true"),
        ("flat", "setuptools", "", ""),
        ("flit", "flit", "", ""),
        ("hatch", "hatchling", "src/", ""),
        ("nested", "setuptools", "src/", ""),
    ];
    let expected = projects.map(|(name, backend, layout, more)| {
        sandbox.write(format!("{name}/pyproject.toml"), pyproject(name, backend, more));
        sandbox.write(format!("{name}/{layout}{name}/__init__.py"), "");
        sandbox.write(format!("{name}/{layout}{name}/plugin.py"), "");
        EntryPoint {
            group: "hermes_agent.plugins".into(),
            name: name.into(),
            entry: format!("{name}.plugin:Tools"),
            distribution: name.into(),
            version: "1.0".into(),
            summary: "Keeps a list".into(),
            code: Some(sandbox.path(&format!("{name}/{layout}{name}"))),
            source: Some(sandbox.path(name)),
            editable: true,
        }
    });
    uv_install(&python, projects.iter().flat_map(|(name, ..)| ["--editable".into(), sandbox.path(name)]));
    assert_eq!(python.entry_points(&sandbox.project()).await.unwrap(), expected);
}

#[tokio::test]
async fn reads_a_virtual_environment_without_starting_python() {
    let sandbox = sandbox!();
    let python = sandbox.venv("project/.venv");
    let declared = "[console_scripts]\nno = no:no\n[astrbot.plugins]\r\n# off = off\r\nMy Memory = memory : main [fast]\r\n";
    uv_install(&python, [sandbox.wheel("memory", "2.0", "\nSummary: part of the description", declared)]);
    let site = site_of(&python);
    sandbox.declare(&site, "~ld");
    sandbox.write(site.join("broken-1.dist-info/entry_points.txt"), b"\xff[\n=");
    fs::remove_file(&python.path).unwrap();
    counting(&sandbox, "project/.venv/bin/python", "");

    let [found] = &python.entry_points(&sandbox.project()).await.unwrap()[..] else { panic!() };
    assert_eq!([&found.group, &found.name, &found.entry], ["astrbot.plugins", "My Memory", "memory:main"]);
    assert_eq!((&*found.version, &*found.summary, &found.source, found.editable), ("2.0", "", &None, false));
    assert_eq!(found.code, Some(site.join("memory.py")));
    assert_eq!(sandbox.read("starts"), "");
}

#[tokio::test]
async fn looks_where_python_looks() {
    let sandbox = sandbox!("PYTHONPATH" = "libs");
    let python = sandbox.venv("project/.venv");
    let site = site_of(&python);
    sandbox.declare(&sandbox.path("project/libs"), "first");
    sandbox.declare(&site, "First");
    sandbox.declare(&site, "own");
    sandbox.write(site.join("more.pth"), "# a comment\n../../../../../added\n");
    sandbox.declare(&sandbox.path("added"), "added");
    sandbox.declare(&user_site(), "user");
    assert_eq!(sandbox.plugins_of(&python).await, ["first", "own", "added"]);

    let config = sandbox.read("project/.venv/pyvenv.cfg").replace("= false", "= true");
    sandbox.write("project/.venv/pyvenv.cfg", config);
    assert_eq!(sandbox.plugins_of(&python).await[..4], ["first", "own", "added", "user"]);
    // The installation that an environment stands on is found through `home`, where the executable is a copy.
    let library = site.parent().unwrap().file_name().unwrap().to_str().unwrap();
    sandbox.declare(&sandbox.path(&format!("base/lib/{library}/site-packages")), "system");
    let home = sandbox.path("base/bin");
    sandbox.write("project/.venv/pyvenv.cfg", format!("home = {}\n", home.display()));
    fs::remove_file(&python.path).unwrap();
    assert_eq!(sandbox.plugins_of(&python).await, ["first", "own", "added", "user", "system"]);
}

#[tokio::test]
async fn sees_each_change_after_a_scan_was_kept() {
    let sandbox = sandbox!();
    let python = sandbox.venv("project/.venv");
    let site = site_of(&python);
    // As `setup.py develop` leaves it.
    sandbox.write(site.join("old.egg-link"), format!("{}\n../", sandbox.path("old/src").display()));
    sandbox.write("old/src/old.py", "");
    let declared = sandbox.write("old/src/old.egg-info/entry_points.txt", "");
    let settled = async || {
        sandbox.age();
        sandbox.plugins_of(&python).await
    };
    assert!(settled().await.is_empty());
    assert_eq!(sandbox.names_in("cache/hermes-agent-rs/environments").len(), 1);

    sandbox.write(declared, "[hermes.plugins]\nold = old");
    let found = python.entry_points(&sandbox.project()).await.unwrap().remove(0);
    assert_eq!((found.code, found.source), (Some(sandbox.path("old/src/old.py")), Some(sandbox.path("old"))));
    assert!(found.editable);

    settled().await;
    // An installer makes the folder first, and fills it after a poll has seen it.
    fs::create_dir(site.join("new-1.0.dist-info")).unwrap();
    assert_eq!(sandbox.plugins_of(&python).await, ["old"]);
    sandbox.declare(&site, "new");
    assert_eq!(settled().await, ["new", "old"]);
    fs::remove_dir_all(site.join("new-1.0.dist-info")).unwrap();
    assert_eq!(sandbox.plugins_of(&python).await, ["old"]);
}

#[tokio::test]
async fn asks_any_other_python_once() {
    let sandbox = sandbox!("PYTHONPATH" = "{}/project");
    if let Some(path) = std::env::var_os("LIST_PLUGINS_OF") {
        return println!("{:?}", sandbox.plugins_of(&Python { path: path.into() }).await);
    }
    let user_site = user_site();
    for module in ["json", "linecache", "platform"] {
        sandbox.write(format!("project/{module}.py"), "raise SystemExit(3)");
    }
    let python = counting(&sandbox, "bin/python3", &format!("printf Hello\n{}", run_python()));
    let (first, second) = tokio::join!(sandbox.plugins_of(&python), sandbox.plugins_of(&python));
    assert!(first == second && !first.contains(&"late".into()));
    sandbox.declare(&user_site, "late");
    assert!(plugins_in_a_new_process(&python).contains("\"late\""));
    assert_eq!(sandbox.read("starts").len(), 1);

    let cache = sandbox.path("cache/hermes-agent-rs/environments");
    sandbox.names_in(&cache).iter().for_each(|name| _ = sandbox.write(cache.join(name), "[\"half"));
    assert!(plugins_in_a_new_process(&python).contains("\"late\""));
    assert_eq!(sandbox.read("starts").len(), 2);

    counting(&sandbox, "bin/python3", &run_python());
    sandbox.plugins_of(&python).await;
    assert_eq!(sandbox.read("starts").len(), 3);
}

#[tokio::test]
async fn asks_a_shim_again_when_its_version_changes_even_with_no_cache() {
    let sandbox = sandbox!();
    sandbox.write("cache", "a file, where the folder should be");
    let python = counting(&sandbox, "pyenv/shims/python3", &run_python());
    for (starts, file) in [(1, "other"), (1, "project/other"), (2, ".python-version"), (3, "pyenv/version")] {
        sandbox.write(file, "3.12");
        sandbox.plugins_of(&python).await;
        assert_eq!(sandbox.read("starts").len(), starts);
    }
}

#[tokio::test]
async fn remembers_a_python_that_fails_or_hangs() {
    let sandbox = sandbox!();
    let cases = [
        ("echo 'no such version' >&2; exit 1", "no such version"),
        ("echo nonsense", "doesn't answer as Python would"),
        ("sleep 600 & echo $! > \"$SANDBOX/sleeper\"; wait", "didn't finish within 8 s"),
    ];
    for (before, (body, cause)) in cases.into_iter().enumerate() {
        let python = counting(&sandbox, "bin/python3", body);
        for _ in 0..2 {
            let error = python.entry_points(&sandbox.project()).await.unwrap_err();
            assert!(error.message.contains(cause) && error.remedy.is_some(), "{error}");
        }
        assert_eq!(sandbox.read("starts").len(), before + 1);
    }
    let ps = real("ps").args(["-o", "stat=", "-p", sandbox.read("sleeper").trim()]).output().unwrap();
    assert!(!ps.stdout.trim_ascii().starts_with(b"S"));
}
