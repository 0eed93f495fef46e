from playwright.sync_api import expect

from .harness import ask, button, call, go, send


def test_a_tool_call_shows_and_leads_to_its_timeline(visit):
    page = visit()
    expect(page.get_by_role("heading", name="What shall we work on?")).to_be_visible()
    reply = ask(page, call("add", a=20, b=22))
    expect(reply.locator(".markdown")).to_have_text("The tool said: 42")
    expect(reply.locator(".reply-foot")).to_contain_text("214 tokens")
    reply.locator("summary").click()
    expect(reply.locator("pre")).to_have_text(['{ "a": 20, "b": 22 }', "42"])
    expect(reply.locator(".took")).to_contain_text("s")

    reply.get_by_role("link", name="Timeline").click()
    expect(page.locator(".kind")).to_have_text(
        ["Route", "Prompt", "Model", "Tool", "Prompt", "Model", "Done"]
    )
    route, prompt = page.locator("[data-kind=route]"), page.locator("[data-kind=prompt]").first
    route.locator("summary").click()
    expect(route.get_by_text("sums", exact=True)).to_be_visible()
    expect(prompt.get_by_text("Be brief.")).to_be_hidden()
    prompt.locator("summary").click()
    expect(prompt.get_by_text("Be brief.")).to_be_visible()
    expect(page.locator("[data-kind=model]").first).to_contain_text("100 in · 7 out")


def test_a_reply_streams_and_goes_on_behind_another_page(visit, server):
    page = visit()
    reply = send(page, "hold go")
    expect(reply).to_have_text("AssistantFirst half.")
    go(page, "Plugins")
    expect(page.get_by_role("heading", name="Plugins")).to_be_visible()
    server.write("go")
    go(page, "Talk")
    expect(reply.locator(".markdown")).to_have_text("First half. Second half.")
    expect(reply.get_by_role("link", name="Timeline")).to_be_visible()


def test_tools_show_while_they_run_and_overlap_in_the_timeline(visit, server):
    page = visit()
    reply = send(page, "\n".join([call("wait", file="one"), call("wait", file="two")]))
    expect(reply.locator(".tool.running")).to_have_count(2)
    server.write("two")
    expect(reply.locator(".tool.done")).to_contain_text("found two")
    expect(reply.locator(".tool.running")).to_contain_text('file: "one"')
    server.write("one")
    reply.get_by_role("link", name="Timeline").click()
    bars = page.locator("[data-kind=tool] .length")
    expect(bars).to_have_count(2)
    one, two = (bar.bounding_box() for bar in bars.all())
    assert one["x"] <= two["x"] < one["x"] + one["width"]


def test_stop_cancels_the_task(visit):
    page = visit(failing=[404])
    reply = send(page, "hold never")
    expect(reply).to_contain_text("First half.")
    button(page, "Stop").click()
    expect(reply).to_contain_text("Stopped")
    expect(ask(page, "again")).to_contain_text("You said: again")
    reply.get_by_role("link", name="Timeline").click()
    expect(page.locator(".sheet > .notice")).to_contain_text("cancelled")


def test_a_failure_gives_its_remedy_and_can_be_tried_again(visit):
    page = visit()
    reply = ask(page, "fail")
    expect(reply).to_contain_text("the model is on strike")
    expect(reply).to_contain_text("What to do: pay it")
    button(reply, "Try again").click()
    expect(page.locator(".reply .notice")).to_have_count(2)
    reply.get_by_role("link", name="Timeline").click()
    expect(page.locator(".heading .badge")).to_have_text("Failed")
    expect(page.locator("[data-kind=model]")).to_contain_text("No reply")


def test_a_session_survives_a_reload_until_a_new_one_is_started(visit):
    page = visit()
    ask(page, "first")
    timeline = ask(page, "second\n" + call("add", a=1, b=2)).get_by_role("link", name="Timeline")
    address = timeline.get_attribute("href")
    page.reload()
    expect(page.locator(".reply .markdown")).to_have_text(["You said: first", "The tool said: 3"])
    expect(page.locator(".tool.done")).to_contain_text("add")
    expect(timeline).to_have_attribute("href", address)

    button(page, "New session").click()
    ask(page, "afresh")
    page.reload()
    expect(page.locator(".reply .markdown")).to_have_text(["You said: afresh"])


def test_another_agent_can_be_picked(visit, server):
    page = visit()
    page.get_by_label("Agent").select_option("translator")
    ask(page, "hej")
    assert [task["agent"] for task in server.api("tasks")] == ["translator"]
    page.reload()
    expect(page.get_by_label("Agent")).to_have_value("translator")
    expect(page.locator(".reply")).to_contain_text("You said: hej")


def test_enter_sends_except_with_shift_or_while_composing(visit):
    page = visit()
    field = page.get_by_role("textbox", name="Message")
    expect(field).to_be_focused()
    page.keyboard.type("one")
    page.keyboard.press("Shift+Enter")
    ime = page.context.new_cdp_session(page)
    ime.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    ime.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    ime.send("Input.insertText", {"text": "你好"})
    # Safari's Enter comes after the composition has ended.
    field.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    expect(field).to_have_value("one\n你好")
    expect(page.locator(".turn")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator(".reply")).to_contain_text("You said: one 你好")
    expect(field).to_have_value("")


def test_a_download_shows_its_progress(visit):
    # A real download needs the network, so this one stream is made up.
    page = visit()
    page.evaluate("""() => {
        const real = fetch;
        const data = JSON.stringify({ event: "progress", message: "fetching a model", bytes: [25e7, 1e9] });
        const start = (stream) => stream.enqueue(new TextEncoder().encode(`data: ${data}\\n\\n`));
        window.fetch = async (url, options) =>
            options.method === "POST" ? new Response(new ReadableStream({ start })) : real(url, options);
    }""")
    reply = send(page, "hello")
    expect(reply.get_by_role("progressbar", name="fetching a model")).to_have_js_property("position", 0.25)
    expect(reply).to_contain_text("250 MB / 1.00 GB")
