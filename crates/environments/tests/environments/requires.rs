use std::{fs, path::Path, process::Command};

use hermes_api::Result;
use hermes_environments::{Needs, Python, python_for};

use crate::sandbox::{Sandbox, base_python, output, uv_install};

async fn python_with(sandbox: &Sandbox, requires: &[&str]) -> Result<Python> {
    let requires: Vec<_> = requires.iter().map(|text| text.to_string()).collect();
    let (project, folder) = (&sandbox.project(), Some(&*sandbox.path("project/plugins/asr")));
    python_for(&Needs {
        project,
        folder,
        chosen: None,
        configured: None,
        fallback: None,
        requires: &requires,
    })
    .await
}

/// The real Python, with one thing changed in what it says of itself.
fn disguised(sandbox: &Sandbox, path: &str, edit: &str) -> Python {
    Python { path: sandbox.script(path, &format!("'{}' \"$@\" | sed '{edit}'", base_python().display())) }
}

fn of_version(sandbox: &Sandbox, path: &str, version: &str) -> Python {
    disguised(sandbox, path, &format!(r#"s/full_version": "[^"]*/full_version": "{version}/"#))
}

#[tokio::test]
async fn goes_by_the_nearest_choice_and_starts_no_python() {
    let sandbox = sandbox!();
    let [chosen, own, configured, active] =
        ["chosen", "project/plugins/asr/.venv/bin/python", "configured", "project/.venv/bin/python"]
            .map(|path| sandbox.script(path, "exit 1"));
    let config = sandbox.write("project/plugins/asr/.venv/pyvenv.cfg", "");
    let mut needs = Needs {
        project: &sandbox.project(),
        folder: Some(&sandbox.path("project/plugins/asr")),
        chosen: Some(&chosen),
        configured: Some(&configured),
        fallback: None,
        requires: &["Hermes_Agent>=99", "astrbot[all]", "hermes", "hermes-agent-rs<0"].map(String::from),
    };
    assert_eq!(python_for(&needs).await.unwrap().path, chosen);
    needs.chosen = Some(Path::new("absent"));
    assert!(python_for(&needs).await.unwrap_err().remedy.unwrap().contains("the plugin's settings"));
    needs.chosen = None;
    assert_eq!(python_for(&needs).await.unwrap().path, own);
    fs::remove_file(config).unwrap();
    assert_eq!(python_for(&needs).await.unwrap().path, configured);
    needs.configured = None;
    assert_eq!(python_for(&needs).await.unwrap().path, active);
}

#[tokio::test]
async fn takes_the_first_on_the_path_that_meets_them() {
    let sandbox = sandbox!();
    sandbox.script("bin/python3", "echo 'pyenv: python3: command not found' >&2; exit 127");
    of_version(&sandbox, "bin/python", "3.8.18");
    let newer = of_version(&sandbox, "bin/python3.13", "3.13.0");
    let older = of_version(&sandbox, "bin/python3.12", "3.12.4");
    assert_eq!(python_with(&sandbox, &["python>=3"]).await.unwrap(), newer);
    for wanted in ["python>=3.9,<3.13", "python<=3.12", "Python == 3.12", "python~=3.12.1"] {
        assert_eq!(python_with(&sandbox, &[wanted]).await.unwrap(), older);
    }
    let error = python_with(&sandbox, &["python<3.13", "absent-thing"]).await.unwrap_err();
    assert_eq!(error.message, format!("{} doesn't meet absent-thing (not installed)", older.path.display()));
    let error = python_with(&sandbox, &["python>=4"]).await.unwrap_err();
    assert!(error.message.contains("python>=4 (found 3.8.18)"), "{error}");
}

#[tokio::test]
async fn lists_all_that_is_unmet_with_a_command_that_mends_it() {
    let sandbox = sandbox!();
    sandbox.offer(&["uv"]);
    let python = sandbox.venv("project/.venv");
    let extras = "Provides-Extra: all\nProvides-Extra: fast\nProvides-Extra: slow\n\
                  Requires-Dist: zz-store[fast,all]; extra == 'all'\n\
                  Requires-Dist: zz-speed>=1; extra == 'fast'\nRequires-Dist: zz-brake; extra == 'slow'\n";
    uv_install(
        &python,
        [sandbox.wheel("zz_store", "1.0", extras, ""), sandbox.wheel("zz_maths", "1.2", "", "")],
    );
    sandbox.wheel("zz_maths", "2.0", "", "");
    sandbox.wheel("zz_speed", "1.0", "", "");
    let requires = [
        "python>=3.9",
        "ZZ.Maths>=1.21,<3; os_name == 'posix'",
        "zz-store[all]",
        "zz-store==1.*",
        "pywin32; sys_platform == 'win32'",
    ];
    let error = python_with(&sandbox, &requires).await.unwrap_err();
    let unmet = "ZZ.Maths>=1.21,<3; os_name == 'posix' (found 1.2), \
                 zz-store[all] (needs zz-store[fast,all]: needs zz-speed>=1: not installed)";
    assert_eq!(error.message, format!("{} doesn't meet {unmet}", python.path.display()));
    output(Command::new("/bin/sh").args(["-c", &error.remedy.unwrap()]));
    assert_eq!(python_with(&sandbox, &requires).await.unwrap(), python);
}

#[tokio::test]
async fn offers_an_environment_where_the_system_keeps_pip_out() {
    let sandbox = sandbox!();
    disguised(&sandbox, "bin/python3", r#"s/managed": false/managed": true/"#);
    sandbox.write("project/plugins/asr/__init__.py", "");
    let remedy = python_with(&sandbox, &["absent-thing"]).await.unwrap_err().remedy.unwrap();
    let folder = sandbox.path("project/plugins/asr");
    assert_eq!(shlex::split(&remedy).unwrap(), ["hermes", "plugins", "install", folder.to_str().unwrap()]);
}

#[tokio::test]
async fn refuses_what_is_no_requirement() {
    let sandbox = sandbox!();
    for text in
        ["", "numpy=1", "numpy->=1", "--index-url=x", "a[b-]", "a @ https://ada:secret@", &"a".repeat(1001)]
    {
        let error = python_with(&sandbox, &[text]).await.unwrap_err();
        assert!(error.message.contains("is no requirement") && !error.message.contains("secret"), "{error}");
    }
    assert!(python_with(&sandbox, &["a"; 501]).await.unwrap_err().message.contains("more than the 500"));
}
