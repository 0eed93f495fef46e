"""Types at `hermes chat` through a pseudo-terminal, and prints what the screen got."""

import os
import pty
import signal
import sys

child, terminal = pty.fork()
if child == 0:
    os.execv(sys.argv[1], [sys.argv[1], "chat"])
signal.alarm(60)
screen = b""
# A backspace, a line given up with Ctrl-C, the up arrow, and Ctrl-D.
for keys in ["你坏\x7f好\r", "never sent\x03", "\x1b[A!\r", "\x04"]:
    start = len(screen)
    # The editor turns bracketed paste on when it is ready for a line.
    while b"\x1b[?2004h" not in screen[start:]:
        screen += os.read(terminal, 4096)
    os.write(terminal, keys.encode())
sys.stdout.buffer.write(screen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
