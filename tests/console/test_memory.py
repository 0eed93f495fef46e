from playwright.sync_api import expect

from .harness import ask, button, go


def test_search_marks_what_it_found(visit, server):
    server.run("I parked on level three", session="car")
    server.run("明天去上海出差", session="出差/2")
    page = visit("memory")
    expect(page.locator(".row")).to_contain_text(["出差/2", "car"])
    search = page.get_by_role("searchbox")
    search.fill("parking")
    expect(page.locator(".row mark")).to_have_text(["parked", "parked"])
    expect(search).to_be_focused()
    search.fill("上海")
    page.locator(".row", has_text="You said: 明天").click()
    expect(page.locator(".heading")).to_have_text("出差/2")
    expect(page.locator(".found mark")).to_have_text("上海")
    search.fill("zebra (")
    expect(page.get_by_text("Nothing found")).to_be_visible()


def test_deleting_asks_first_and_empties_talk(visit, server):
    page = visit(failing=[404])
    ask(page, "forget this")
    go(page, "Memory")
    button(page, "Delete").click()
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert len(server.api("sessions")) == 1

    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    assert server.api("sessions") == []
    go(page, "Talk")
    expect(page.get_by_role("heading", name="What shall we work on?")).to_be_visible()


def test_a_long_session_is_paged_and_continues_in_talk(visit, server):
    for number in range(30):
        server.run(f"note {number}", session="long")
    page = visit("memory/long")
    pager, messages = page.locator(".pager").first, page.locator(".said")
    expect(pager).to_contain_text("11–60 of 60")
    expect(messages.last).to_have_text("You said: note 29")
    pager.get_by_role("link", name="Earlier").click()
    expect(messages.first).to_have_text("note 0")
    pager.get_by_role("link", name="Later").click()
    expect(pager).to_contain_text("51–60 of 60")

    button(page, "Continue in Talk").click()
    expect(page.locator(".turn")).to_have_count(30)
    expect(ask(page, "one more")).to_be_in_viewport()
    assert server.api("sessions/long")["end"] == 62
