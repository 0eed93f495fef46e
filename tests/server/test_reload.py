from .served_hermes import DEADLINE, meanwhile, refusal, wait_for

NEW_KEY = "new-key-3a8c5e1b7d"


def config_error(hermes):
    return hermes.get("/api/v1/status")["config_error"]


def instructions(hermes):
    hermes.run("instructed")
    return hermes.heard("instructed").conversation[0][1]


def test_edits_apply_under_load_and_leave_no_worker_behind(project):
    hermes = project(memory={"type": "buffer"}).start()
    hermes.run("remember me", session="kept")
    children, plugin = hermes.children(), hermes.call("context").rpartition("pid")[2]
    with hermes.steady_requests(clients=3):
        with hermes.reloading():
            hermes.edit(agent={"instructions": "Be thorough."})
        assert instructions(hermes) == "Be thorough."

        with hermes.reloading():
            hermes.rewrite("tools/desk.py", "first edition", "later edition")
        assert hermes.call("edition") == "later edition"

        with hermes.reloading():
            hermes.write("agents/poet.yaml", "agent: {instructions: Rhyme.}")
        hermes.run("a verse", agent="poet")
        assert hermes.heard("a verse").conversation[0] == ("system", "Rhyme.")

        with hermes.reloading():
            (hermes.folder / "agents/poet.yaml").unlink()
        assert refusal(hermes.post("a verse", agent="poet")) == (404, "not_found")
    hermes.run("again", session="kept")
    assert ("user", "remember me") in hermes.heard("again").conversation
    assert hermes.call("context").rpartition("pid")[2] == plugin
    wait_for("replaced workers to end", lambda: len(hermes.children()) == len(children))


def test_a_running_task_finishes_as_it_began_and_keeps_its_place(project):
    hermes = project().start()
    old_worker = int(hermes.call("worker"))
    first = meanwhile(hermes.run, "hold edit", session="across")
    hermes.heard("hold edit")
    with hermes.reloading():
        hermes.edit(agent={"instructions": "Be thorough."})
    second = meanwhile(hermes.run, "next", session="across")
    hermes.wait_for_load(1, 1)
    hermes.model.release("edit")
    assert (first.result(DEADLINE)["output"], second.result(DEADLINE)["output"]) == ("held", "echo: next")
    sent = [content for _, content in hermes.heard("next").conversation]
    assert sent == ["Be thorough.", "hold edit", "held", "next"]
    wait_for("the old worker to end", lambda: old_worker not in hermes.children())


def test_tasks_from_before_an_edit_count_against_the_new_limits(project):
    hermes = project(task={"concurrency": 1, "queue": 5}).start()
    tasks = [meanwhile(hermes.run, "hold limits") for _ in range(3)]
    hermes.wait_for_load(1, 2)
    with hermes.reloading():
        hermes.edit(task={"queue": 2})
    assert hermes.load() == (1, 2)
    assert refusal(hermes.post("one too many")) == (429, "busy")
    hermes.model.release("limits")
    assert [task.result(DEADLINE)["output"] for task in tasks] == ["held"] * 3


def test_a_broken_edit_changes_nothing_and_is_reported(project):
    hermes = project().start()
    good, children = hermes.config, hermes.children()
    changes = {"agent": {"instructions": "Be thorough."}, "plugins": {"lab": {"greeting": "Howdy"}}}
    mistakes = {
        "timeuot": {"task": {"timeuot": 3}},
        "tools.missing": {"tools": [{"module": "tools.missing"}]},
        "nobody": {"router": {"default": "nobody"}},
    }
    with hermes.steady_requests():
        for word, mistake in mistakes.items():
            hermes.config = {**good, **mistake}
            with hermes.reloading():
                hermes.edit(**changes)
            assert word in config_error(hermes)
            assert word in hermes.log
            assert (instructions(hermes), hermes.call("greet")) == ("Be brief.", "Hello")
        assert hermes.get("/readyz") == {"status": "ready"}
        wait_for("the refused edits' workers to end", lambda: hermes.children() == children)

        hermes.config = good
        with hermes.reloading():
            hermes.edit(**changes)
        assert (config_error(hermes), instructions(hermes)) == (None, "Be thorough.")
        wait_for("the plugin's new setting", lambda: hermes.call("greet") == "Howdy")


def test_a_wrong_plugin_setting_is_reported(project):
    hermes = project().start()
    assert hermes.call("greet") == "Hello"
    with hermes.reloading():
        hermes.edit(plugins={"lab": {"greeting": "Howdy", "concurrency": "many"}})
    wait_for("the log to say why", lambda: "plugins.lab.concurrency" in hermes.log)
    assert hermes.call("greet") == "Hello"
    assert "concurrency" in str([config_error(hermes), hermes.get("/api/v1/plugins/lab")["error"]])


def test_a_broken_tool_leaves_the_old_one_running(project):
    hermes = project().start()
    with hermes.reloading():
        hermes.rewrite("tools/desk.py", 'return "first edition"', "return (")
    assert "desk.py" in config_error(hermes)
    assert hermes.call("edition") == "first edition"


def test_one_edit_can_enable_a_plugin_and_route_to_it(project):
    hermes = project(plugins={"lab": {"enabled": False}}).start()
    with hermes.reloading():
        rules = [{"pattern": "greet", "handler": "greet"}]
        hermes.edit(plugins={"lab": {"enabled": True}}, router={"rules": rules})
    assert config_error(hermes) is None
    wait_for("the plugin", lambda: hermes.call("greet") == "Hello")


def test_a_key_that_is_changed_live_is_used_and_kept_secret(project):
    hermes = project().start()
    with hermes.reloading():
        hermes.write(".env", f"MODEL_API_KEY={NEW_KEY}\n")
    replies = [hermes.post(text).text for text in ["call spill", "collapse", "fail 401"]]
    assert hermes.heard("fail 401").headers["authorization"] == f"Bearer {NEW_KEY}"
    wait_for("the tool's output", lambda: "MODEL_API_KEY=" in hermes.log)
    for text in [*replies, hermes.log]:
        assert NEW_KEY not in text


def test_the_report_of_a_broken_edit_keeps_its_new_secrets(project):
    hermes = project().start()
    hermes.write("picky.py", "import os\nraise ValueError('refused ' + os.environ['SHOP_API_KEY'])\n")
    with hermes.reloading():
        hermes.write(".env", (hermes.folder / ".env").read_text() + f"SHOP_API_KEY={NEW_KEY}\n")
        hermes.edit(tools=[{"module": "picky", "requires_env": ["SHOP_API_KEY"]}])
    error = wait_for("the report", lambda: config_error(hermes))
    assert "refused [redacted]" in error
    assert NEW_KEY not in hermes.log
