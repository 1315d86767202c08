"""The server gives up a long prompt when its client leaves, and when it is told to stop."""

import select
import signal

from packages import ENDLESS_PROMPT, TRIPWIRE, chat_model
from serving import CHAT, ServerCase, said
from support import CC, run


class LongPrefill(ServerCase):
    def test_it_stops_when_the_client_leaves_and_on_a_signal(self):
        # The server looks for its client once a second, so the tripwire must be further off.
        keys = chat_model(self.folder(), num_hidden_layers=4)
        program = self.compile(self.spec(**keys, serve=True), "--cc", " ".join([TRIPWIRE, *CC]))
        server, short = self.serve(program, "--threads", 1, "--max", 8), {"input": "Hi"}
        expected = server.ask("/complete", short)
        server.ask("/reset", b"")

        def start(path, body):
            idle, client = server.ticks(), server.open(path, body)
            while server.ticks() < idle + 50:  # far more than tokenizing the prompt takes
                self.assertEqual(select.select([client], [], [], 0.05)[0], [], "it has answered")
            return client

        start("/complete", {"input": ENDLESS_PROMPT}).close()
        self.assertEqual(server.ask("/complete", short), expected)
        with start(CHAT, said(ENDLESS_PROMPT)):
            server.stop()


class Tripwire(ServerCase):
    def test_a_prompt_that_is_not_stopped_reaches_it(self):
        """With a sliding window, so that getting there costs little."""
        keys = chat_model(self.folder(), model_type="mistral", sliding_window=16)
        program = self.compile(self.spec(**keys), "--cc", " ".join([TRIPWIRE, *CC]))
        result = run(program, "--max", 1, stdin=ENDLESS_PROMPT)
        self.assertIn(-result.returncode, (signal.SIGILL, signal.SIGTRAP), result.err)
