"""Fits cases in another process, which shares no memory of earlier requests with this one."""

import hashlib
import json
import os
import subprocess
import sys

from tests.promises.cases import Case
from tests.support.requests import ROOT


def digest(case):
    """Of the request, the report and the headers."""
    return hashlib.sha256(json.dumps(case.fitted and [case.report, dict(case.fitted.headers)]).encode()).hexdigest()


def digests_of_replica(cases, hash_seed, forgets=False):
    """A replica that `forgets` meets each case as its first."""
    command = [sys.executable, "-m", __name__, *["forgets"] * forgets]
    given = json.dumps([(case.api, case.body, case.budget) for case in cases])
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    return subprocess.check_output(command, input=given, cwd=ROOT, env=environment, text=True).split()


def _serve(forgets):
    Case("chat", {"model": "gpt-4o", "messages": []}, {}).fit()  # so that no copy has to load the tokenizer
    for fields in json.load(sys.stdin):
        if forgets and os.fork():
            os.wait()
            continue
        print(digest(Case(*fields)), flush=True)
        if forgets:
            os._exit(0)


if __name__ == "__main__":
    _serve("forgets" in sys.argv)
