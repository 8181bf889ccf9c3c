"""Finding things on the page, as a person would."""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def message_box(page):
    return page.get_by_label("Message", exact=True)


def say(page, text):
    message_box(page).fill(text)
    button(page, "Send").click()


def answer(page):
    return page.get_by_role("article", name="Agent").last


def card(page, tool):
    return page.get_by_role("group", name=f"Approve {tool}?")
