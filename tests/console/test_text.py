"""Text from users, models and plugins stays text, and Markdown becomes only what it should."""

import re

from playwright.sync_api import expect

from .harness import HERE, ask, call, go

MARKUP = "<img src=x onerror=alert(1)>"
RENDER = """async (texts) => {
    const { markdown } = await import("./console/js/markdown/blocks.js");
    return texts.map((text) => {
        const root = markdown(text);
        root.querySelectorAll(".code-head").forEach((head) => head.remove());
        for (const element of root.querySelectorAll("*")) {
            ["title", "target", "rel", "tabindex"].forEach((name) => element.removeAttribute(name));
        }
        return root.innerHTML;
    });
}"""
MARKDOWN = {
    "# Title\ntext\nmore\n\n---": "<h3>Title</h3><p>text\nmore</p><hr>",
    "*a* **b** ~~c~~": "<p><em>a</em> <strong>b</strong> <del>c</del></p>",
    "***a***": "<p><em><strong>a</strong></em></p>",
    "*a**b**c*": "<p><em>a<strong>b</strong>c</em></p>",
    "**注意：**内容": "<p><strong>注意：</strong>内容</p>",
    r"snake_case_name 2*3*4 a * b \*c\*": "<p>snake_case_name 2*3*4 a * b *c*</p>",
    "`*a*` `` ` `` **open `tick": "<p><code>*a*</code> <code>`</code> **open `tick</p>",
    "```sh\n# <b>\n": '<div class="code"><pre><code># &lt;b&gt;\n</code></pre></div>',
    "3. a\n   - b\n\n4. c": '<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>',
    "> a\n> > b": "<blockquote><p>a</p><blockquote><p>b</p></blockquote></blockquote>",
    "a|b\n-|-:\n1|x\\|y": '<div class="table"><table><thead><tr><th>a</th><th class="right">b</th></tr>'
    '</thead><tbody><tr><td>1</td><td class="right">x|y</td></tr></tbody></table></div>',
    "[a *b*](https://x.test/c_(d))": '<p><a href="https://x.test/c_(d)">a <em>b</em></a></p>',
    "(https://x.test/a). 见http://x.test。": '<p>(<a href="https://x.test/a">https://x.test/a</a>). '
    '见<a href="http://x.test">http://x.test</a>。</p>',
    "[a](mailto:a@x.test)": '<p><a href="mailto:a@x.test">a</a></p>',
    "[https://a.test](https://b.test)": '<p><a href="https://b.test">https://a.test</a></p>',
    "![cat](https://x.test/c.png)": '<p><a href="https://x.test/c.png">cat</a></p>',
    "[a](javascript:alert(1))[b](data:text/html,x)[c](//x.test)[d](#/tasks)": "<p><span>a</span>"
    "<span>b</span><span>c</span><span>d</span></p>",
}


def test_markup_stays_text_on_every_page(visit, server):
    server.write(f"plugins/{MARKUP}/plugin.yaml", "version: [")
    server.run(MARKUP, session=MARKUP)
    page = visit()

    def shows_as_text(selector):
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_attached()
        expect(page.locator("main img")).to_have_count(0)

    reply = ask(page, call("echo", text=MARKUP))
    for selector in (".question", ".outcome", ".tool pre", ".markdown"):
        shows_as_text(selector)
    reply.get_by_role("link", name="Timeline").click()
    for selector in (".row", ".heading", "[data-kind=tool] pre", "[data-kind=prompt]"):
        shows_as_text(selector)
    go(page, "Plugins")
    page.locator(".row", has_text="Tools for the tests").click()
    shows_as_text(".log")
    page.locator(".row", has_text=MARKUP).click()
    shows_as_text(".heading")
    go(page, "Memory")
    page.get_by_role("searchbox").fill("onerror")
    page.locator(".row:has(mark)", has=page.locator(".clipped", has_text=MARKUP)).first.click()
    for selector in (".excerpt", ".heading", ".said"):
        shows_as_text(selector)


def test_markdown(visit):
    page = visit()
    assert dict(zip(MARKDOWN, page.evaluate(RENDER, list(MARKDOWN)))) == MARKDOWN
    link = ask(page, "![cat](https://x.test/cat.png)").get_by_role("link", name="cat")
    expect(link).to_have_attribute("rel", "noopener noreferrer")


def test_hostile_markdown_is_neither_deep_nor_endless(visit):
    units = [
        "[",
        "[a](",
        "[a](b ",
        "![",
        "*a ",
        "*a _b ",
        "a* ",
        "`",
        "` `` ",
        "> ",
        "- ",
        " ",
        "|",
        "<http:",
    ]
    units += ["http://.", "~", "\n", "|\n-\n", "[a]((", "\\"]
    depths = visit().evaluate(
        """async (units) => {
            const { markdown } = await import("./console/js/markdown/blocks.js");
            const deeper = (most, child) => Math.max(most, depth(child));
            const depth = (node) => [...node.children].reduce(deeper, 0) + 1;
            const texts = units.map((unit) => `${unit.repeat(100_000 / unit.length)}x`);
            texts.push("*a _b ".repeat(10_000) + "b_ a* ".repeat(10_000));
            return texts.map((text) => depth(markdown(text)));
        }""",
        units,
    )
    assert max(depths) < 40


def test_no_script_parses_markup():
    scripts = list((HERE.parents[1] / "console").rglob("*.js"))
    parsers = re.compile(r"(inner|outer|Adjacent|set)HTML|DOMParser|ContextualFragment|document\.write")
    assert scripts
    assert [script.name for script in scripts if parsers.search(script.read_text(encoding="utf-8"))] == []
