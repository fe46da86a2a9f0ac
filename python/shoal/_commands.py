"""The commands that pip installs. They are all one program, which goes by the name that it is given."""

import os
import signal
import sys

from shoal import PREFIX


def main() -> None:
    # Python ignores these, and the job would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(os.path.join(PREFIX, "bin", "shoal"), sys.argv)
