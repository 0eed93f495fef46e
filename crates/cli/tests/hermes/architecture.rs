//! Holds each crate to what `docs/architecture.md` says it may use.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

const MAY_USE: &[(&str, &[&str])] = &[
    ("api", &[]),
    ("platform", &[]),
    ("protocol", &["api"]),
    ("dispatch", &["api"]),
    ("config", &["api"]),
    ("agent", &["api"]),
    ("http", &[]),
    ("cluster", &["api"]),
    ("telemetry", &["api", "http"]),
    ("models", &["api", "http"]),
    ("stores", &["api"]),
    ("environments", &["api"]),
    ("audio", &["api"]),
    ("speech", &["api", "audio", "dispatch"]),
    ("devices", &["api", "config", "dispatch", "speech"]),
    ("voice", &["api", "audio", "devices", "speech"]),
    ("wire-native", &["api", "devices", "dispatch", "voice"]),
    ("wire-xiaozhi", &["api", "config", "devices", "voice"]),
    ("wire-mqtt", &["api", "config", "devices"]),
    ("wire-wyoming", &["api", "devices", "speech", "wyoming-events"]),
    ("wyoming-events", &[]),
    ("builtin-board", &["api", "builtin-kit", "config"]),
    ("builtin-files", &["api", "builtin-kit", "config"]),
    ("builtin-kit", &["api"]),
    ("builtin-mcp", &["api", "config", "http", "protocol"]),
    ("builtin-recall", &["api", "builtin-kit", "config", "stores"]),
    ("builtin-schedules", &["api", "builtin-kit", "config", "http"]),
    ("builtin-shell", &["api", "builtin-kit", "config"]),
    ("builtin-skills", &["api", "builtin-files", "builtin-kit", "config"]),
    ("builtin-sql", &["api", "builtin-kit", "config"]),
    ("builtin-web", &["api", "builtin-kit", "config", "http"]),
    ("plugins", &["api", "protocol", "dispatch", "config", "environments"]),
    (
        "runtime",
        &[
            "api",
            "protocol",
            "dispatch",
            "config",
            "agent",
            "models",
            "stores",
            "cluster",
            "environments",
            "plugins",
            "speech",
            "devices",
            "builtin-board",
            "builtin-files",
            "builtin-mcp",
            "builtin-recall",
            "builtin-schedules",
            "builtin-shell",
            "builtin-skills",
            "builtin-sql",
            "builtin-web",
        ],
    ),
    ("server", &["runtime", "telemetry", "wire-native", "wire-xiaozhi", "wire-mqtt", "wire-wyoming"]),
    ("cli", &["runtime", "server", "http"]),
    ("binding", &["runtime"]),
    ("engine-kit", &["api", "protocol", "http"]),
    ("engine-llama", &["api", "protocol", "engine-kit"]),
    ("engine-whisper", &["api", "protocol", "engine-kit"]),
    ("engine-piper", &["api", "audio", "protocol", "http", "engine-kit"]),
    ("engine-services", &["api", "protocol", "http", "engine-kit", "wyoming-events"]),
    ("testkit", &[]),
    (
        "fuzz",
        &[
            "api",
            "audio",
            "config",
            "devices",
            "http",
            "models",
            "protocol",
            "stores",
            "wire-mqtt",
            "wire-native",
            "wire-xiaozhi",
            "wyoming-events",
        ],
    ),
];

#[test]
fn each_crate_uses_only_the_crates_that_it_may() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version", "1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let ours = |item: &Value| item["name"].as_str()?.strip_prefix("hermes-").map(str::to_owned);
    let packages = metadata["packages"].as_array().unwrap();
    assert_eq!(packages.len(), MAY_USE.len());
    for package in packages {
        let name = ours(package).unwrap();
        let (_, allowed) = MAY_USE.iter().find(|(listed, _)| *listed == name).unwrap();
        let dependencies =
            package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"] != "dev");
        for used in dependencies.filter_map(ours) {
            let does_io = !["api", "agent", "dispatch"].contains(&&*name);
            assert!(
                allowed.contains(&&*used) || (used == "platform" && does_io),
                "{name} may not use {used}"
            );
        }
    }
}

#[test]
fn the_loop_and_the_shared_types_do_no_io() {
    for name in ["agent", "api", "dispatch"] {
        for file in Path::new("..").join(name).join("src").read_dir().unwrap().flatten() {
            let source = fs::read_to_string(file.path()).unwrap();
            for module in ["fs::", "net::", "process::", "env::"] {
                assert!(!source.contains(module), "{} uses {module}", file.path().display());
            }
        }
    }
}

#[test]
fn only_the_platform_crate_names_a_systems_own_api() {
    let mut search = Command::new("grep");
    search.current_dir("../..").args([
        "-rlE",
        "--include=*.rs",
        "--exclude-dir=tests",
        "--exclude-dir=testkit",
    ]);
    search.args([
        r#"::(unix|windows|fd)::|rustix|windows_sys|UnixStream|"/(proc|dev|sys)/"#,
        "builtins",
        "crates",
        "engines",
        "wires",
    ]);
    let files = String::from_utf8(search.output().unwrap().stdout).unwrap();
    assert!(!files.is_empty() && files.lines().all(|file| file.starts_with("crates/platform/")), "{files}");
}
