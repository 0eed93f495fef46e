use std::{fs, os::unix::fs::symlink, process::Command};

use hermes_api::ErrorKind;
use hermes_environments::{own_python, was_installed};

use crate::sandbox::{Sandbox, evaluate, output, pyproject, real, site_of};

const DECLARED: &str = "[hermes.plugins]\ntodo = zz_todo:main\n";

/// One install with every kind of dependency, since each environment takes pip several seconds.
async fn installs_a_package_of_tools(sandbox: &Sandbox) {
    // These would be installed if they were looked for.
    sandbox.wheel("hermes_agent", "99.0", "", "");
    sandbox.wheel("astrbot", "99.0", "", "");
    sandbox.wheel(
        "zz_inner",
        "1.0",
        "Requires-Dist: Hermes_Agent<0.0.1\nRequires-Dist: astrbot[all]==99.0\n",
        "",
    );
    sandbox.wheel("zz_listed", "1.0", "", "");
    sandbox.wheel("zz_included", "1.0", "", "");
    let more = "dependencies = ['hermes-agent>=99', 'zz-inner']\nscripts.todo = 'todo.plugin:main'";
    sandbox.write("code/pyproject.toml", pyproject("todo", "setuptools", more));
    sandbox.write("code/todo/__init__.py", "");
    sandbox.write("code/todo/plugin.py", "def main(): print(__file__)");
    let listed =
        "\u{feff}# ours\r\nzz-listed  # why\r\n\r\n-r more.txt\r\nastrbot>=3; os_name == 'posix'\r\n";
    sandbox.write("code/requirements.txt", listed);
    let utf16 = "\u{feff}zz-included\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    sandbox.write("code/more.txt", utf16.collect::<Vec<_>>());

    let folder = sandbox.install("code").await.unwrap();
    assert_eq!(sandbox.names_in("project/plugins"), ["todo"]);
    assert_eq!(sandbox.names_in("code"), ["more.txt", "pyproject.toml", "requirements.txt", "todo"]);
    let python = own_python(&folder).unwrap();
    evaluate(&python, "import zz_inner, zz_listed, zz_included");
    let installed = sandbox.names_in(site_of(&python));
    assert!(!installed.iter().any(|name| name.starts_with("hermes") || name.starts_with("astrbot")));
    let script = output(&mut Command::new(folder.join(".venv/bin/todo")));
    assert_eq!(script, folder.join("todo/plugin.py").to_str().unwrap());
    let entry = python.entry_points(&sandbox.project()).await.unwrap().remove(0);
    assert_eq!((entry.code, entry.source), (Some(folder.join("todo")), Some(folder.clone())));
    assert!(was_installed(&folder));
}

#[tokio::test]
async fn installs_with_pip_and_never_fetches_the_host() {
    let sandbox = sandbox!("PIP_USER" = "1", "PIP_TARGET" = "{}/elsewhere");
    sandbox.offer(&["python3"]);
    installs_a_package_of_tools(&sandbox).await;
    assert!(sandbox.was_told("with pip"));
}

#[tokio::test]
async fn installs_with_uv_and_never_fetches_the_host() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3", "uv"]);
    installs_a_package_of_tools(&sandbox).await;
    assert!(sandbox.was_told("with uv"));
}

#[tokio::test]
async fn copies_a_folder_without_its_clutter_and_installs_only_its_dependencies() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3", "uv"]);
    sandbox.wheel("zz_required", "1.0", "", "");
    sandbox.wheel("zz_listed", "1.0", "", "");
    // The project is the plugin, so the copy is made inside the original.
    sandbox.write("project/manifest", "My Plugin\npython>=3.9\nzz-required\nhermes");
    sandbox
        .write("project/pyproject.toml", "\u{feff}[project]\nname = 'other'\ndependencies = ['zz-listed']");
    for clutter in [".git/HEAD", "env/pyvenv.cfg", "__pycache__/a.pyc", ".ruff_cache/CACHEDIR.TAG"] {
        sandbox.write(format!("project/{clutter}"), "");
    }
    sandbox.script("project/serve", "echo served");
    sandbox.write("weights", "1 2 3");
    symlink("../weights", sandbox.path("project/weights")).unwrap();

    let folder = sandbox.install("project").await.unwrap();
    assert_eq!(folder, sandbox.path("project/plugins/My-Plugin"));
    assert_eq!(sandbox.names_in(&folder), [".venv", "manifest", "pyproject.toml", "serve", "weights"]);
    assert_eq!(folder.metadata().unwrap().permissions(), sandbox.project().metadata().unwrap().permissions());
    assert_eq!(output(&mut Command::new(folder.join("serve"))), "served");
    assert_eq!(sandbox.read(folder.join("weights")), "1 2 3");
    evaluate(&own_python(&folder).unwrap(), "import zz_required, zz_listed");
}

#[tokio::test]
async fn gives_a_hand_written_folder_its_environment_where_it_is() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3", "uv"]);
    sandbox.write("code/pyproject.toml", pyproject("todo", "hatchling", ""));
    sandbox.write("code/todo/__init__.py", "");
    sandbox.venv("code/.venv");
    let folder = sandbox.path("project/plugins/mine");
    fs::create_dir(folder.parent().unwrap()).unwrap();
    symlink(sandbox.path("code"), &folder).unwrap();

    for source in ["project/plugins/mine/", "code"] {
        assert_eq!(sandbox.install(source).await.unwrap(), folder);
        assert_eq!(sandbox.names_in("code"), [".venv", ".venv-before-1", "pyproject.toml", "todo"]);
    }
    let place = evaluate(&own_python(&folder).unwrap(), "import sys, todo; print(todo.__path__[0])");
    assert_eq!(place, sandbox.path("code/todo").to_str().unwrap());
    assert!(!was_installed(&folder) && !was_installed(&sandbox.path("code")));
}

#[tokio::test]
async fn clones_a_repository_at_any_reference() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3", "uv", "git"]);
    sandbox.write("notes.git/__init__.py", "one");
    sandbox.write("notes.git/extras/clock/__init__.py", "tick");
    sandbox.write("notes.git/.venv/committed", "");
    sandbox.commit("notes.git", "v1");
    let commit = output(real("git").current_dir(sandbox.path("notes.git")).args(["rev-parse", "HEAD"]));
    output(real("git").current_dir(sandbox.path("notes.git")).args(["branch", "old/one"]));
    sandbox.write("notes.git/__init__.py", "two");
    sandbox.commit("notes.git", "v2");
    let url = sandbox.url("notes.git");

    for (source, code) in [
        (format!("git+{url}@v1"), "one"),
        (url.clone(), "two"),
        (format!("{url}#old/one"), "one"),
        (format!("{url}@{commit}"), "one"),
    ] {
        let folder = sandbox.install(&source).await.unwrap();
        assert_eq!(sandbox.read("project/plugins/notes/__init__.py"), code);
        assert_eq!(sandbox.names_in(&folder), [".venv", "__init__.py", "extras"]);
        assert!(!folder.join(".venv/committed").exists());
    }
    sandbox.install(&format!("{url}#subdirectory=extras/clock")).await.unwrap();
    assert_eq!(sandbox.names_in("project/plugins/clock"), [".venv", "__init__.py"]);
    for (ending, cause) in [("@v9", "v9"), ("@--help", "no branch"), ("#subdirectory=..", "has no folder")] {
        let error = sandbox.install(&format!("{url}{ending}")).await.unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
    assert_eq!(sandbox.names_in("project/plugins"), ["clock", "notes"]);
}

#[tokio::test]
async fn lets_a_build_take_its_version_from_git() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3", "uv", "git"]);
    let project = pyproject("todo", "hatchling", "[tool.hatch.version]\nsource = 'vcs'");
    let project =
        project.replace("version = '1.0'", "dynamic = ['version']").replace("'hatchling'", "'hatch-vcs'");
    sandbox.write("code/pyproject.toml", project);
    sandbox.write("code/todo/__init__.py", "");
    sandbox.commit("code", "v4.2");
    let folder = sandbox.install("./code").await.unwrap();
    assert_eq!(
        own_python(&folder).unwrap().entry_points(&sandbox.project()).await.unwrap()[0].version,
        "4.2"
    );
    assert!(!folder.join(".git").exists());
}

#[tokio::test]
async fn installs_a_package_by_name_or_from_a_file() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3", "uv"]);
    let first = sandbox.wheel("zz_todo", "1.0+cpu", "Requires-Dist: hermes-agent\n", DECLARED);
    sandbox.wheel("zz_todo", "2.0", "", DECLARED);
    sandbox.write("sdist/zz_todo-3.0/pyproject.toml", pyproject("zz_todo", "flit", "").replace("1.0", "3.0"));
    sandbox.write("sdist/zz_todo-3.0/zz_todo.py", "def main(): print('3.0')");
    output(real("tar").current_dir(sandbox.path("sdist")).args(["czf", "../download.tar.gz", "zz_todo-3.0"]));

    for (source, version) in
        [(first.to_str().unwrap(), "1.0+cpu"), ("ZZ.Todo >= 2", "2.0"), ("download.tar.gz", "3.0")]
    {
        let folder = sandbox.install(source).await.unwrap();
        assert_eq!(folder, sandbox.path("project/plugins/zz-todo"));
        assert_eq!(sandbox.names_in(&folder), [".venv"]);
        assert_eq!(evaluate(&own_python(&folder).unwrap(), "import zz_todo; zz_todo.main()"), version);
    }
    sandbox.wheel("zz_library", "1.0", "Requires-Dist: zz-todo\n", "");
    let error = sandbox.install("zz-library").await.unwrap_err();
    assert_eq!(error.message, "zz-library is no plugin: it declares no plugin entry point");
    assert_eq!(sandbox.names_in("project/plugins"), ["zz-todo"]);
}

#[tokio::test]
async fn refuses_bad_sources_before_running_anything() {
    let sandbox = sandbox!();
    sandbox.offer(&["python3"]);
    sandbox.write("notes/readme.txt", "");
    sandbox.write("escape/manifest", "../escape");
    sandbox.write("hidden/manifest", ".hidden");
    sandbox.write("option/manifest", "option\n--index-url=x");
    sandbox.write("future/__init__.py", "");
    sandbox.write("future/pyproject.toml", "[project]\nrequires-python = '>=4'");
    sandbox.write("broken/pyproject.toml", "[project]\n\nname = ");
    for (source, cause) in [
        (" ", "is no path, git URL or package"),
        ("--target=/", "doesn't exist"),
        ("-e", "is no path, git URL or package"),
        ("a; rm b", "is no path, git URL or package"),
        ("./absent", "doesn't exist"),
        ("absent.whl", "doesn't exist"),
        ("notes/readme.txt", "neither a folder nor"),
        ("notes", "has no manifest"),
        ("hermes-agent", "runs plugins, and isn't one"),
        ("ftp://localhost/a", "is not an https"),
        ("file:///absent", "git is not on PATH"),
        ("escape", "can't name a plugin's folder"),
        ("hidden", "can't name a plugin's folder"),
        ("option", "is no requirement"),
        ("future", "no Python meets python >=4"),
        ("broken", "pyproject.toml:3: "),
    ] {
        let error = sandbox.install(source).await.unwrap_err();
        assert!(error.message.contains(cause) && error.remedy.is_some(), "{source}: {error}");
    }
    assert!(sandbox.names_in("project/plugins").is_empty());
    assert_eq!(sandbox.names_in("project"), ["plugins"]);
}

#[tokio::test]
async fn shows_a_tools_last_lines_without_credentials() {
    let sandbox = sandbox!();
    sandbox.script("bin/git", "seq 100000 >&2; echo \"fatal: $4 refused\" >&2; exit 128");
    let error = sandbox.install("https://ada:secret@localhost/todo.git").await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Failed);
    assert!(error.message.ends_with("100000\n    fatal: https://****@localhost/todo.git refused"), "{error}");
    assert!(error.message.len() < 1000 && sandbox.was_told("cloning") && !sandbox.was_told("secret"));
}
