use std::{env, fs, path::Path};

use hermes_environments::{Python, cache_folder, check_programs, own_python};

use crate::sandbox::{base_python, site_of};

#[test]
fn prefers_the_environment_nearest_to_the_user() {
    let sandbox =
        sandbox!("VIRTUAL_ENV" = "{}/active", "CONDA_PREFIX" = "{}/conda", "CONDA_DEFAULT_ENV" = "work");
    let order = [
        "active/bin/python",
        "conda/bin/python",
        "project/.venv/bin/python",
        "project/venv/bin/python",
        "embedding",
        "bin/python3",
        "bin/python",
        "bin/python3.12",
        "bin/python3.9",
    ];
    let find = || Python::find(None, &sandbox.project(), Some(&sandbox.path("embedding")));
    for expected in order.map(|path| sandbox.script(path, "")) {
        assert_eq!(find().unwrap().path, expected);
        fs::remove_file(expected).unwrap();
    }
    assert_eq!(find().unwrap_err().message, "no Python was found");
}

#[test]
fn passes_over_the_base_of_conda() {
    let sandbox = sandbox!("CONDA_PREFIX" = "{}/conda", "CONDA_DEFAULT_ENV" = "base");
    sandbox.script("conda/bin/python", "");
    let expected = sandbox.script("project/.venv/bin/python", "");
    assert_eq!(Python::find(None, &sandbox.project(), None).unwrap().path, expected);
}

#[test]
fn takes_a_choice_as_a_name_an_environment_or_a_path() {
    let sandbox = sandbox!();
    let (named, inside) = (sandbox.script("bin/pypy", ""), sandbox.script("project/env/bin/python", ""));
    let find = |chosen| Python::find(Some(Path::new(chosen)), &sandbox.project(), None);
    assert_eq!(find("pypy").unwrap().path, named);
    for chosen in ["env", "./env", "env/bin/python"] {
        assert_eq!(find(chosen).unwrap().path, inside);
    }
    assert_eq!(find("absent").unwrap_err().message, "absent is no Python");
    assert_eq!(cache_folder(), Some(sandbox.path("cache/hermes-agent-rs")));
}

#[tokio::test]
async fn tells_the_version_and_a_clashing_package() {
    let sandbox = sandbox!();
    assert_eq!(own_python(&sandbox.project()), None);
    let python = sandbox.venv("project/.venv");
    assert_eq!(own_python(&sandbox.project()).as_ref(), Some(&python));
    assert!(python.version().await.unwrap().starts_with("Python 3."));
    sandbox.declare(&site_of(&python), "hermes_agent_rs");
    assert_eq!(python.clashing_package(&sandbox.project()).await, None);
    sandbox.declare(&site_of(&python), "Hermes_Agent");
    assert_eq!(python.clashing_package(&sandbox.project()).await.as_deref(), Some("1.0"));
}

#[tokio::test]
async fn checks_syntax_without_running_or_writing() {
    let sandbox = sandbox!("PYTHONPATH" = "{}/code");
    let python = Python { path: base_python() };
    sandbox.write("code/sitecustomize.py", "raise SystemExit(3)");
    let mut files = vec![sandbox.write("code/good.py", "\u{feff}raise SystemExit('\\d')\r\n"); 300];
    files.push(sandbox.path("code/gone.py"));
    python.check_syntax(&files).await.unwrap();
    for (content, line) in [(&b"a = 1\nreturn a\n"[..], 2), (b"\n\ndef (:\n", 3), (b"\0", 1), (b"'\xff'", 1)]
    {
        let bad = sandbox.write("code/bad.py", content);
        let error =
            python.check_syntax(&[&files[..], std::slice::from_ref(&bad)].concat()).await.unwrap_err();
        assert!(error.message.starts_with(&format!("{}:{line}: ", bad.display())), "{error}");
    }
    assert_eq!(sandbox.names_in("code"), ["bad.py", "good.py", "sitecustomize.py"]);
}

#[tokio::test]
async fn names_the_command_for_missing_programs() {
    let sandbox = sandbox!();
    sandbox.script("bin/sox", "");
    check_programs(&["sox".into(), env::current_exe().unwrap().display().to_string()]).await.unwrap();
    let check =
        async || check_programs(&["sox", "ffmpeg", "ffprobe", "a; b"].map(String::from)).await.unwrap_err();
    assert_eq!(check().await.message, "ffmpeg, ffprobe, a; b are not on PATH or installed");
    assert!(check().await.remedy.unwrap().contains("this system's package manager"));
    sandbox.script("bin/brew", "");
    assert_eq!(check().await.remedy.unwrap(), "brew install 'a; b' ffmpeg");
    sandbox.script("bin/apt-get", "");
    assert!(check().await.remedy.unwrap().ends_with("apt-get install 'a; b' ffmpeg"));
}

#[tokio::test]
async fn ignores_the_version_of_a_system_dependency() {
    let sandbox = sandbox!();
    sandbox.script("bin/sox", "");
    sandbox.script("bin/brew", "");
    check_programs(&["sox>=14.4", "sox >= 14, <15", "sox (>= 14)", "sox~=14.4", "sox 14"].map(String::from))
        .await
        .unwrap();
    assert_eq!(
        check_programs(&["ffmpeg>=4.0".into()]).await.unwrap_err().remedy.unwrap(),
        "brew install ffmpeg"
    );
}

#[tokio::test]
async fn counts_installed_packages_and_libraries() {
    let sandbox = sandbox!();
    let is_met = async |name: &str| check_programs(&[name.into()]).await.is_ok();
    let files = "libsndfile.so.1 libGL.so.1 libglib-2.0.so.0 libsox.so.3";
    sandbox.script("bin/ldconfig", &format!(r"printf '\t%s (libc6,x86-64) => /lib/a\n' {files}"));
    sandbox.script(
        "bin/dpkg-query",
        "case $3 in tzdata|-l) echo installed;; gone) echo config-files;; *) exit 1;; esac",
    );
    sandbox.script("bin/rpm", r#"echo "about $3"; [ "$3" = glibc ]"#);
    for name in
        ["libsndfile1", "libsndfile", "libsndfile.so.1", "libgl1", "libglib2.0-0", "tzdata>=2020", "glibc"]
    {
        assert!(is_met(name).await, "{name}");
    }
    for name in ["libsndfile2", "libsnd", "libc6", "sox", "gone", "-l"] {
        assert!(!is_met(name).await, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_package_manager_that_hangs_is_given_up_on() {
    let sandbox = sandbox!();
    sandbox.script("bin/rpm", "exec /bin/sleep 60");
    let error = check_programs(&["glibc".into()]).await.unwrap_err();
    assert!(error.message.ends_with("rpm didn't say within 8 s what is installed"), "{error}");
}
