use std::time::Duration;

use hermes_config::{Backend, Config, Mode, Project};
use serde_json::json;

use crate::Folder;

const FULL: &str = "\
agent:
  name: demo-agent
  instructions: |
    Be brief.
    请用中文。
model:
  endpoint: http://127.0.0.1:8090/v1/chat/completions
  api_key: ${MODEL_API_KEY:-local}
  model_name: demo-model
memory:
  type: buffer
  max_messages: 30
router:
  mode: hybrid
  rules:
    - name: summarize
      pattern: 总结|摘要|汇总
      handler: chat
      timeout: 10
  default: chat
tools:
  - name: get_weather
    module: tools.weather
task:
  concurrency: 4
  timeout: 30
  retry: {max_attempts: 5, backoff: 1.5}
  cache: {ttl: 300}
";

#[test]
fn a_full_config_is_read() {
    let Config { agent, model, memory, router, tools, task, .. } = Folder::with(FULL).config();
    assert_eq!(agent.instructions.unwrap(), "Be brief.\n请用中文。\n");
    assert_eq!(model.connection.api_key.unwrap(), "local");
    assert_eq!(memory.map(|memory| (memory.window(), memory.backend())), Some((30, None)));
    assert_eq!((router.mode, router.rules[0].pattern.as_deref()), (Mode::Hybrid, Some("总结|摘要|汇总")));
    assert_eq!(tools[0].module, "tools.weather");
    assert_eq!((task.concurrency, Duration::from(task.timeout).as_secs()), (4, 30));
    assert_eq!((task.retry.max_attempts, task.retry.backoff, task.cache.ttl), (5, 1.5, 300.0));
}

#[test]
fn a_file_as_people_save_or_type_it_reads_the_same() {
    let utf16: Vec<_> = format!("\u{feff}{FULL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        format!("\u{feff}{FULL}"),
        FULL.replace('\n', "\r\n"),
        format!("---\n# about\n\n{FULL}\n\n---\n"),
        FULL.trim_end().to_owned(),
        FULL.replace("max_messages", "Max-Messages")
            .replace("model_name", "modelName")
            .replace("task:", "TASK:"),
        FULL.replace("hybrid", "Hybrid").replace("buffer", "BUFFER"),
        FULL.replace(": 30\n", ": '30'\n").replace(": 4", ": 4.0  "),
        FULL.replace("  - name: get_weather\n    module", "  name: get_weather\n  module"),
    ];
    for variant in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        let folder = Folder::new(&[]);
        folder.write("config.yaml", &variant);
        assert!(folder.config() == Folder::with(FULL).config(), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn every_block_is_optional() {
    for text in ["", "# nothing\n", "tools: []\n", "agent:\nmodel:\nrouter:\ntools:\ntask:\n", "{}"] {
        assert!(Folder::with(text).config() == Config::default(), "{text}");
    }
}

#[test]
fn variables_work_quoted_or_not_in_numbers_and_in_flow_maps() {
    let text =
        "memory: {type: external, storage: {host: ${HOST:-a}.b, port: \"${PORT}\", db: ${DB:-${PORT}}}}";
    let storage =
        Folder::with(text).set("PORT", "7").set("HOST", "").config().memory.unwrap().storage.unwrap();
    assert_eq!((storage.host.as_deref(), storage.port, storage.db), (Some("a.b"), Some(7), Some(7)));
}

#[test]
fn a_variables_value_is_never_yaml_and_never_expanded_again() {
    for value in ["a: b # c", "[1, 2]", "null", "007", "x\nmodel: {local: y}", "${OTHER}", "*a \"'"] {
        let config = Folder::with("agent:\n  instructions: ${TEXT}\n").set("TEXT", value).config();
        assert_eq!(config.agent.instructions.unwrap(), value);
    }
}

#[test]
fn text_that_looks_like_another_type_stays_text_where_text_is_wanted() {
    let config = Folder::with("agent: {name: no, instructions: 'costs $5, $${X}'} # ${UNSET}\nmodel: {provider: OpenAI, api_key: 0123, model_name: 1.10}").config();
    assert_eq!(
        (config.agent.name.unwrap(), config.agent.instructions.unwrap()),
        ("no".into(), "costs $5, ${X}".into())
    );
    assert_eq!(config.model.connection.api_key.unwrap(), "0123");
    assert_eq!(config.model.connection.model_name.unwrap(), "1.10");
}

#[test]
fn an_extra_body_keeps_its_types_and_its_case() {
    let text =
        "model: {provider: openai, extra_body: {topK: 5, a: '5', b: False, c: [x, 0.5], d: null, e: ${N}}}";
    let body = Folder::with(text).set("N", "3").config().model.connection.extra_body;
    assert_eq!(json!(body), json!({"topK": 5, "a": "5", "b": false, "c": ["x", 0.5], "d": null, "e": 3}));
}

#[test]
fn dotenv_is_read_and_the_environment_wins() {
    let dotenv = "\u{feff}A=one\r\n\r\n# note\r\nexport B=\"two words\"\r\nC=lost\r\n";
    let folder = Folder::new(&[("config.yaml", "agent: {instructions: '${A} ${B} ${C}'}"), (".env", dotenv)]);
    assert_eq!(folder.set("C", "three").config().agent.instructions.unwrap(), "one two words three");
}

#[test]
fn dotenv_values_arrive_as_they_were_typed() {
    for (typed, value) in [
        ("sk-abc$def", "sk-abc$def"),
        (r#""pa$sword" # note"#, "pa$sword"),
        (" two words # note", "two words"),
        (r"C:\x\y#z", r"C:\x\y#z"),
        (r"'${B}\n'", r"${B}\n"),
        (r#""${B}\n\"q\"""#, "b\n\"q\""),
        ("\"one\n two\"", "one\n two"),
        ("中文", "中文"),
        ("'“好”'", "“好”"),
    ] {
        let folder = Folder::new(&[("config.yaml", ""), (".env", &format!("export\tB=b\nA={typed}\nC=c"))]);
        assert_eq!(folder.project().dotenv[1..], [("A".into(), value.into()), ("C".into(), "c".into())]);
    }
    for (typed, cause) in [("${UNSET}", "UNSET is not set"), ("'open", "never closed"), ("'a' b", "follows")]
    {
        let error = Folder::new(&[("config.yaml", ""), (".env", &format!("\nA={typed}"))]).error();
        assert!(error.starts_with(".env:2: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn what_an_input_method_or_a_word_processor_left_in_a_file_is_named() {
    for (file, typed, cause) in [
        (".env", "\nA=“abc”", "curly quotes"),
        (".env", "\nA＝b", "full-width"),
        (".env", "\nＡ=b", "full-width"),
        ("config.yaml", "\n// a note\n\n\n{\n\"agent\": {}}", "with # in place of //"),
        ("config.yaml", "agent:\n  name: a\u{1b}b", "control character"),
    ] {
        let error = Folder::new(&[("config.yaml", ""), (file, typed)]).error();
        assert!(error.starts_with(&format!("{file}:2: ")) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_skill_is_held_back_however_its_switch_is_typed() {
    for (description, switch) in [("x", "Yes"), ("x", "1"), ("Use when: x", "true # off")] {
        let folder = tempfile::tempdir().unwrap();
        let text =
            format!("---\nname: a # b\ndescription: {description}\ndisable-model-invocation: {switch}\n---");
        std::fs::write(folder.path().join("SKILL.md"), text).unwrap();
        let skill = hermes_config::SkillFile::read(&folder.path().join("SKILL.md")).unwrap();
        assert_eq!(
            (skill.name.as_deref(), &*skill.description, skill.is_offered),
            (Some("a"), description, false)
        );
    }
}

#[test]
fn a_tools_secrets_are_known_wherever_they_are_set_and_ordinary_values_are_not() {
    let dotenv = "A_API_KEY=secret-1\nDATABASE_URL=postgres://u:secret-3@db/x\nSORT_KEY=created";
    let config = "tools: {module: a, requires_env: B_TOKEN}\nmodel: {provider: openai, extra_body: {api_key: secret-5}}";
    let folder = Folder::new(&[("config.yaml", config), (".env", dotenv)]);
    let secrets = folder.set("A_API_KEY", "secret-2").set("B_TOKEN", "secret-4").project().secrets;
    assert_eq!(
        secrets.redact("secret-1 secret-2 secret-3 secret-4 secret-5 created"),
        "[redacted] ".repeat(5) + "created"
    );
}

#[test]
fn a_summarys_full_url_says_which_api_it_speaks() {
    let text =
        "model: {provider: anthropic}\nmemory: {summary: {llm_endpoint: 'http://a/v1/chat/completions'}}";
    let config = Folder::with(text).config();
    let model = config.memory.unwrap().summary().unwrap().model(&config.model).unwrap();
    assert_eq!(model.provider, Some(hermes_config::Provider::OpenAi));
}

#[test]
fn anchors_and_merges_work() {
    let text = "x-fast: &fast {timeout: 1, handler: chat}\nrouter:\n  rules:\n    - {<<: *fast, pattern: a, timeout: 2}\n";
    let rule = Folder::with(text).config().router.rules.remove(0);
    assert_eq!((&*rule.handler, Duration::from(rule.timeout.unwrap()).as_secs()), ("chat", 2));
}

#[test]
fn each_kind_of_memory_finds_its_store() {
    for (block, backend) in [
        ("buffer", None),
        ("{type: sqlite}", Some(Backend::Sqlite)),
        ("{type: window, summary: true}", Some(Backend::Sqlite)),
        ("{type: window, storage: {port: 1}}", Some(Backend::Redis)),
        ("{type: external, ttl: 5, storage: {backend: redis}}", Some(Backend::Redis)),
    ] {
        assert_eq!(
            Folder::with(&format!("memory: {block}")).config().memory.unwrap().backend(),
            backend,
            "{block}"
        );
    }
}

#[test]
fn a_fallback_gets_the_key_only_on_the_same_server() {
    let text = "model: {endpoint: 'http://a/v1', api_key: k, fallback: [small, {endpoint: 'http://b/v1'}]}";
    let chain = Folder::with(text).config().model.chain();
    let seen: Vec<_> = chain.iter().map(|model| (model.describe(), model.api_key.is_some())).collect();
    assert_eq!(
        seen,
        [("http://a/v1".into(), true), ("http://a/v1 (small)".into(), true), ("http://b/v1".into(), false)]
    );
}

#[test]
fn secrets_are_gathered_from_keys_urls_headers_and_dotenv() {
    let config = "model: {endpoint: 'http://u:secret-1@a/v1?key=secret-2', api_key: '${K}', model_name: '${M}',\n  \
                  headers: {X-Api-Key: '${H}', X-Title: public-title}, fallback: {provider: openai, api_key: ollama}}";
    let folder = Folder::new(&[("config.yaml", config), (".env", "WEATHER_TOKEN=secret-5\nCITY=Shanghai")]);
    let project = folder.set("K", "secret-3").set("H", "secret-4").set("M", "my-model").project();
    assert_eq!(
        project.secrets.redact("secret-1 secret-2 secret-3 secret-4 secret-5"),
        ["[redacted]"; 5].join(" ")
    );
    let public = "my-model public-title Shanghai ollama";
    assert_eq!(project.secrets.redact(public), public);
    assert_eq!(project.secret_variables, ["K", "H"]);
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let (mut random, folder) = (fastrand::Rng::with_seed(1), Folder::new(&[]));
    let pieces = [
        "${", "}", ":-", "\t", "\n", ": ", "- ", "&a ", "*a", "<<", "[", "{", "'", "：", "!", "-1", "1e99",
        "$",
    ];
    let mut refused = 0;
    for _ in 0..500 {
        let mut text = FULL.to_owned();
        for _ in 0..random.usize(1..4) {
            text.insert_str(
                text.floor_char_boundary(random.usize(..text.len())),
                pieces[random.usize(..pieces.len())],
            );
        }
        folder.write("config.yaml", &text);
        if let Err(error) = Project::load(&folder.lookup) {
            assert!(error.message.contains("config.yaml:") && error.message.contains("help: "), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 100);
}

#[test]
fn private_characters_stay_as_they_were_typed_or_escaped() {
    let typed = "\u{e000} \\ue009 \\U0000E012 ${A:-{\u{fdd1}\u{e019}}} $\u{fdd0}";
    let config = Folder::with(&format!("agent:\n  instructions: \"{typed}\"")).config();
    let meant = "\u{e000} \u{e009} \u{e012} {\u{fdd1}\u{e019}} $\u{fdd0}";
    assert_eq!(config.agent.instructions.as_deref(), Some(meant));
}
