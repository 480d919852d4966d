"""Back ends that users might write, most of which misbehave."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import threadpoolctl

import sdopt
from sdopt._base.processes import CAN_FORK, run_isolated


class Rogue:
    """Answers the warm-up, which is limited to a few steps, and then does its deed."""

    @property
    def name(self):
        return type(self).__name__.lower()

    def solve(self, problem, settings):
        if settings.max_iter is None:
            self.deed()
        sdopt.solve(problem, tol=settings.tol)
        return sdopt.Answer(method=self.method())

    def deed(self):
        pass

    def method(self):
        return "external"


class Honest(Rogue):
    name, version = '=1+1 <b>$x^2$, "é"', "7.1"

    def method(self):
        threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return f"{os.getpid()} {os.environ['OPENBLAS_NUM_THREADS']} {max(threads)}"


class Raises(Rogue):
    def deed(self):
        raise ZeroDivisionError("pivot\nwas zero")


class Aborts(Rogue):
    def deed(self):
        print("last words", file=sys.stderr, flush=True)
        os.abort()


class Exits(Rogue):
    def deed(self):
        os._exit(0)


class Quits(Rogue):
    def deed(self):
        sys.exit(0)


class Hangs(Rogue):
    def deed(self):
        helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
        Path("hung.tmp").write_text(f"{os.getpid()} {helper.pid}")
        Path("hung.tmp").replace("hung.txt")
        time.sleep(600)


class HangsOnce(Hangs):
    def deed(self):
        if not Path("hung.txt").exists():
            super().deed()


class Hoards(Rogue):
    def deed(self):
        np.ones(2 * 10**8)


class Holds(Rogue):
    def deed(self):
        np.ones(10**7)


class Forks(Holds):
    def deed(self):
        run_isolated(super().deed, None, False) if CAN_FORK else super().deed()


class Lies:
    name = "lies"

    def solve(self, problem, settings):
        return sdopt.Answer({"gamma": np.zeros(problem.gamma.size)}, status="optimal")


class Forgets:
    name = "forgets"

    def solve(self, problem, settings):
        pass
