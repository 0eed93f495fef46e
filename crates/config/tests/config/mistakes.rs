use crate::Folder;

#[test]
fn each_mistake_names_its_line_its_cause_and_a_remedy() {
    for (text, line, cause, remedy) in [
        ("agent:\n\tname: a\n", 2, "tab", "spaces"),
        ("agent:\n  name: a\n\tinstructions: b\n", 3, "tab", "spaces"),
        ("agent: {}\ntool: []\n", 2, "unknown key `tool`", "did you mean `tools`?"),
        ("task:\n  retry:\n    max_attemps: 1\n", 3, "in `task.retry`", "did you mean `max_attempts`?"),
        ("model:\nendpoint: http://a\n", 2, "unknown key `endpoint`", "under `model:`"),
        ("task: {}\nagent: {}\ntask: {}\n", 3, "duplicate key `task`, first set on line 1", "remove"),
        ("task:\n  max_steps: 1\n  max-steps: 2\n", 3, "duplicate key", "remove"),
        ("router:\n  rules:\n    - handler: chat\n      pattern: (a\n", 4, "regular expression", "bracket"),
        (
            "router:\n  rules:\n    - handler: chat\n      pattern: \"\\d\"\n",
            4,
            "not valid YAML",
            "single quotes",
        ),
        ("router:\n  rules:\n    - handler: chat\n      pattern: [abc]\n", 4, "takes one value", "quotes"),
        ("router:\n  rules:\n    - pattern: a\n", 3, "has no `handler`", "add `handler:`"),
        ("router:\n  mode: hybird\n", 2, "`hybird`", "did you mean `hybrid`?"),
        ("router:\n  mode: disk\n", 2, "`disk`", "keyword, hybrid"),
        ("memory:\n  type: window\n  window_size: many\n", 3, "not a number", "whole number"),
        ("memory:\n  type: buffer\n  ttl: 5\n", 3, "only sessions in Redis", "remove"),
        ("task:\n  timeout: 30s\n", 2, "not a number", "no unit"),
        ("task:\n  timeout: NaN\n", 2, "out of range", "number from"),
        ("task:\n  concurrency: 0\n", 2, "out of range", "from 1"),
        ("model:\n  endpoint: localhost:8080\n", 2, "not a URL", "http://127.0.0.1"),
        ("model:\n  model_name: gpt\n", 1, "no `endpoint`", "provider: openai"),
        ("model:\n  endpoint: http://a\n  local: b/c\n", 3, "not both", "fallback"),
        ("model:\n  endpoint: http://a\n  api_key: ${NO_SUCH}\n", 3, "NO_SUCH is not set", ".env"),
        ("agent:\n  name: ${open\n", 2, "starts no variable", "$${"),
        ("agent:\n  name：a\n", 2, "not `key: value`", "full-width"),
        ("agent：\n  name: a\n", 1, "not `key: value`", "full-width"),
        ("agent:\n  name:a\n", 2, "not `key: value`", "space after the colon"),
        ("agent:\n\u{3000}name: a\n", 2, "", "ordinary spaces"),
        ("tools:\n  - get_weather\n", 2, "no built-in tool", "module"),
        ("tools: [files, shel]\n", 1, "no built-in tool", "did you mean `shell`?"),
        ("tools: [files，fetch]\n", 1, "no built-in tool", "ASCII comma"),
        ("handlers: [files]\n", 1, "has no `module`", "module"),
        ("agent:\n  name:\u{a0}a\n  python: b\n", 2, "not `key: value`", "no-break"),
        ("```yaml\nagent: {}\n```\n", 1, "not `key: value`", "remove the ```"),
        ("- a\n", 1, "the file must be a block", "agent, model"),
        ("agent: {}\n---\ntask: {}\n", 3, "second YAML document", "remove"),
    ] {
        let error = Folder::with(text).error();
        let (message, help) = error.split_once("\n  help: ").unwrap();
        let is_right = message.starts_with(&format!("config.yaml:{line}: ")) && message.contains(cause);
        assert!(is_right && help.contains(remedy) && !help.contains('\n'), "{text}\ngave: {error}");
    }
}

#[test]
fn all_mistakes_are_reported_at_once_in_order() {
    let error = Folder::with("task: {timeout: x}\ntool: []\nagent: {name: '${A}'}\n").error();
    let places: Vec<_> =
        error.lines().filter_map(|line| line.strip_prefix("config.yaml:")?.chars().next()).collect();
    assert_eq!(places, ['1', '2', '3']);
}

#[test]
fn no_message_shows_a_secret() {
    for text in [
        "model:\n  api_key: sk-hidden\n\tendpoint: a\n",
        "model:\n  api_key:sk-hidden\n",
        "model: {api_key:sk-hidden}\n",
        "model: {endpoint: 'ftp://u:sk-hidden@a'}\n",
        "task: {timeout: '${KEY}'}\n",
        "model:\n  api_key: !sk-hidden\n",
        "model:\n  api_key: 'sk-hidden\n",
    ] {
        let error = Folder::with(text).set("KEY", "sk-hidden").error();
        assert!(!error.contains("hidden"), "{error}");
    }
    let error = Folder::new(&[("config.yaml", ""), (".env", "A=1\nKEY: sk-hidden\n")]).error();
    assert!(error.starts_with(".env:2: ") && !error.contains("hidden"), "{error}");
}

#[test]
fn input_past_a_limit_is_refused() {
    let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb: String = std::iter::once("x-0: &a0 text\n".into()).chain((1..20).map(level)).collect();
    for (text, limit) in [
        (bomb, "4 MiB"),
        ("#".repeat(2 << 20), "1 MiB"),
        (format!("x-a: {}{}", "[".repeat(40), "]".repeat(40)), "32 deep"),
        (format!("devices:\n  ? {}\n  : {{}}", "k".repeat(1025)), "a key is over the limit of 1 KiB"),
    ] {
        assert!(Folder::with(&text).error().contains(limit));
    }
}

#[test]
fn variables_may_add_four_mebibytes_to_a_file() {
    let value = "x".repeat(1 << 19);
    let in_config = |count| Folder::with(&format!("skills:\n{}", "- ${A}\n".repeat(count)));
    let in_env = |count| Folder::new(&[("config.yaml", ""), (".env", &"B=${A}\n".repeat(count))]);
    assert_eq!(in_config(8).set("A", &value).config().skills.len(), 8);
    assert_eq!(in_env(8).set("A", &value).project().variable("B"), Some(&*value));
    for (folder, place) in [(in_config(9), "config.yaml:10"), (in_env(9), ".env:9")] {
        let error = folder.set("A", &value).error();
        assert!(error.starts_with(&format!("{place}: variables add more than 4 MiB")), "{error}");
    }
}

#[test]
fn another_encoding_is_refused_by_name() {
    let folder = Folder::new(&[]);
    folder.write("config.yaml", b"agent: {name: \xc4\xe3\xba\xc3}");
    assert!(folder.error().contains("not UTF-8"));
}

#[test]
fn nous_researchs_config_is_recognised() {
    let folder = Folder::new(&[(
        "home/.hermes/config.yaml",
        "model:\n  provider: auto\n  default: some/model\nterminal: {}\n",
    )]);
    let error = folder.error();
    assert!(error.contains("Nous Research") && !error.contains("unknown key"), "{error}");
}
