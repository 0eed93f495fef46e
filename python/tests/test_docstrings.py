"""Every docstring style gives the same descriptions."""

import pytest

from hermes._schema.docstring import parse_docstring

STYLES = {
    "google": """Look it up.

        Args:
            city (str): The name,
                note: in full.
            days (dict(a: b), optional):
                How many.

        Returns:
            city: not a parameter.
        Raises:
            ValueError: Never.
        """,
    "level with its heading": """
        Look it up.
        Args:
        city: The name,
          note: in full.
        days: How many.
        Returns:
        Text.
        """,
    "bullets": """Look it up.

        Parameters:
        - `city`: The name, note: in full.
        - days - How many.
        """,
    "numpy": """
        Look it up.

        Parameters
        ----------
        city : str
            The name,
            note: in full.

        days
            How many.

        Returns
        -------
        str
            Text.
        """,
    "sphinx": """Look it up.

        :param str city: The name,
            note: in full.
        :type city: str
        :param days: How many.
        :returns: Text.
        :rtype: str
        """,
    "chinese": """Look it up.

        参数：
            city（字符串）：The name, note: in full.
            days: How many.

        返回: 天气
        """,
    "begun on the heading's line": """Look it up.

        Args: city: The name, note: in full.
              days: How many.
        """,
    "tabs": "Look it up.\r\n\tArgs:\r\n\t\tcity: The name, note: in full.\r\n\t\tdays: How many.\r\n\t",
}


@pytest.mark.parametrize("style", STYLES)
def test_a_style_is_read(style):
    parameters = {"city": "The name, note: in full.", "days": "How many."}
    assert parse_docstring(STYLES[style]) == ("Look it up.", parameters)


def test_prose_and_notes_stay_in_the_description():
    docstring = """Returns the time.

        Use it when: asked.

        Args:
            zone: Where.

        Note:
            It is slow.
        """
    assert (
        parse_docstring(docstring)[0] == "Returns the time.\n\nUse it when: asked.\n\nNote:\n    It is slow."
    )


@pytest.mark.parametrize("docstring", ["Returns: the time.", "返回：当前时间"])
def test_a_docstring_that_says_only_what_is_returned_is_kept(docstring):
    assert parse_docstring(docstring) == (docstring, {})


def test_a_docstring_may_be_absent_or_begin_with_its_parameters():
    assert parse_docstring(None) == ("", {})
    assert parse_docstring("Args:\n        a: One.\n        b: Two.\n    ") == (
        "",
        {"a": "One.", "b": "Two."},
    )
