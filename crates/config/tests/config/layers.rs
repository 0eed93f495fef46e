use crate::Folder;

fn name(folder: &Folder) -> String {
    folder.project().agents.remove(0).name
}

#[test]
fn the_lookup_goes_from_the_flag_to_the_folder_to_home_to_defaults() {
    let mut folder = Folder::new(&[]);
    assert_eq!(name(&folder), "hermes");
    assert!(folder.project().folder.ends_with("home/.hermes"));
    for file in ["home/.hermes/config.yaml", "astrbot_config.yml", "config.yaml"] {
        folder.write(file, format!("agent: {{name: {file}}}"));
        assert_eq!(name(&folder), file);
    }
    folder.lookup.config = Some("other/mine.yaml".into());
    assert!(folder.error().starts_with("other/mine.yaml doesn't exist"));
    folder.write("other/mine.yaml", "agent: {name: mine}");
    assert_eq!(name(&folder), "mine");
    assert!(folder.project().path("data").ends_with("other/data"));
}

#[test]
fn plugins_in_a_folder_with_no_config_are_said_to_be_skipped() {
    let folder = Folder::new(&[("plugins/a/__init__.py", "")]);
    assert!(folder.project().notices[0].contains("skipped ./plugins"));
    folder.write("config.yaml", "");
    assert!(folder.project().notices.is_empty());
}

#[test]
fn an_overlay_merges_maps_replaces_lists_and_needs_no_variable_that_it_overrides() {
    let base = "model: {endpoint: 'http://a', api_key: '${DEV}'}\ntools: [{module: a}]\ntask: {max_steps: 3}\nmemory: buffer";
    let top = "model: {api_key: p}\ntools: []\ntask:\nmemory: null";
    let config =
        Folder::new(&[("config.yaml", base), ("config.prod.yaml", top)]).set("HERMES_ENV", "prod").config();
    let model = config.model.connection;
    assert_eq!((model.endpoint.unwrap(), model.api_key.unwrap()), ("http://a".into(), "p".into()));
    assert_eq!((config.tools.len(), config.task.max_steps, config.memory.is_some()), (0, 3, false));
}

#[test]
fn either_layer_may_stand_alone_and_the_flag_beats_the_variable() {
    for file in ["config.yaml", "config.prod.yaml"] {
        let mut folder =
            Folder::new(&[(file, "agent: {name: a}"), ("config.dev.yaml", "bad")]).set("HERMES_ENV", "dev");
        folder.lookup.env = Some("prod".into());
        assert_eq!(name(&folder), "a");
    }
}

#[test]
fn a_mistake_is_placed_in_the_file_that_has_it() {
    let folder =
        Folder::new(&[("config.yaml", "task: {max_steps: 1}"), ("config.prod.yaml", "\ntask: {queue: x}")]);
    assert!(folder.set("HERMES_ENV", "prod").error().starts_with("config.prod.yaml:2: "));
}

#[test]
fn an_agent_inherits_what_it_leaves_out_but_not_the_name_or_another_kinds_keys() {
    let main = "agent: {name: main, instructions: Hi}\nmodel: {endpoint: 'http://a', api_key: k, temperature: 1}\n\
                memory: {type: external, storage: {port: 1}, max_messages: 7}";
    let own = "model: {local: a/b}\nmemory: {type: buffer}";
    let folder = Folder::new(&[("config.yaml", main), ("agents/quiet.yml", own), ("agents/notes.txt", "")]);
    let agent = folder.project().agents.pop().unwrap();
    let (model, memory) = (agent.config.model.connection, agent.config.memory.unwrap());
    assert_eq!((&*agent.name, agent.config.agent.instructions.as_deref()), ("quiet", Some("Hi")));
    assert_eq!((model.describe(), model.temperature), ("local (a/b)".into(), Some(1.0)));
    assert_eq!((memory.backend(), memory.window()), (None, 7));
}

#[test]
fn two_agents_may_not_share_a_name() {
    let folder = Folder::new(&[("config.yaml", "agent: {name: a}"), ("agents/a.yaml", "")]);
    assert!(folder.error().starts_with("agents/a.yaml: another agent is named `a`"));
}

#[test]
fn a_dot_in_an_agents_file_name_is_an_overlay_only_beside_its_base() {
    let names =
        ["config.yaml", "agents/a.yaml", "agents/a.prod.yaml", "agents/gpt-4.1.yaml", "agents/.#a.yaml"];
    let agents = Folder::new(&names.map(|name| (name, ""))).project().agents;
    assert_eq!(agents.iter().map(|agent| &*agent.name).collect::<Vec<_>>(), ["hermes", "a", "gpt-4.1"]);
}
