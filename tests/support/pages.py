"""Reading the report in a browser."""


def overview(page):
    """The first answer to each question."""
    questions, answers = (page.locator(f"#overview {tags}").all_inner_texts() for tags in ("dt", "dt + dd"))
    return dict(zip(questions, answers, strict=True))


def row(page, name):
    return page.locator(".row", has=page.get_by_text(name, exact=True))


def lanes(page):
    return page.locator(".row .label span[title]").all_inner_texts()
