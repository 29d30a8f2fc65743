import pytest


@pytest.fixture
def opened(browser, cli, tmp_path):
    """Runs a command whose last argument is to be the page, and opens that. Any error or request fails the test."""
    trouble, contexts = [], []

    def open_page(*arguments, **settings):
        assert cli(*arguments, "page.html").status == 0
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        for event in ("pageerror", "dialog", "console"):
            page.on(event, trouble.append)
        page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def report(opened):
    return lambda *evidence, **settings: opened("report", *evidence, "-o", **settings)
