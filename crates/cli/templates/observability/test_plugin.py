from pathlib import Path

from hermes.testing import load

FOLDER = Path(__file__).parent


def test_it_counts_events_by_type() -> None:
    with load(FOLDER) as plugin:
        plugin.send_events({"type": "start"}, {"type": "text"}, {"type": "text"}, {"type": "done"})
        assert plugin.instance.counts == {"start": 1, "text": 2, "done": 1}
