from playwright.sync_api import expect

from .harness import call, go, send


def test_new_tasks_appear_and_leave_the_open_one_alone(visit, server):
    page = visit("tasks")
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    server.run(call("add", a=13, b=1))
    hook = page.locator("[data-kind=hook]")
    hook.locator("summary").click()
    expect(page.locator("[data-kind=tool].faulty")).to_contain_text("add")

    server.run("a later one")
    expect(page.locator(".row")).to_contain_text(["a later one", "call add"])
    expect(hook.get_by_text("that number is unlucky", exact=True)).to_be_visible()
    expect(hook.locator("summary")).to_be_focused()


def test_an_unfinished_task_is_followed_to_its_end(visit, server):
    page = visit()
    expect(send(page, call("wait", file="go")).locator(".tool.running")).to_be_visible()
    go(page, "Tasks")
    expect(page.locator(".heading .badge")).to_have_text("Unfinished")
    expect(page.locator("[data-kind=tool] .endless")).to_be_visible()
    server.write("go")
    expect(page.locator(".heading .badge")).to_have_text("Done")
    expect(page.locator(".endless")).to_have_count(0)
