"""Spreads `dsh batch` over a Ray cluster, one shard to a Ray task.

    python ray_driver.py --shards 8 -- /shared/tasks.jsonl --out /shared/results --jobs 20

Every node needs `dsh` on its PATH, the model's key, and those paths. Ray runs the shard of a lost worker again, and
that run does only the tasks that have no result yet.
"""

import argparse
import subprocess
import sys

import ray  # type: ignore[import-not-found, unused-ignore]

RETRIES = 5


class Unfinished(Exception):
    """dsh was stopped or is still held up by a lost worker's lock, so another try may finish the shard."""


def run_shard(arguments: list[str], index: int, count: int) -> int:
    # Without setpriv, dsh would outlive a worker that is killed, and keep the shard's lock.
    command = ["setpriv", "--pdeathsig", "KILL", "dsh", "batch", *arguments, "--shard", f"{index}/{count}"]
    code = subprocess.run(command, check=False).returncode
    if code not in (0, 2, 3):
        raise Unfinished(f"shard {index} ended with code {code}")
    return code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shards", type=int, required=True)
    parser.add_argument("arguments", nargs="+", help="for dsh batch, after --")
    options = parser.parse_args()
    ray.init(address="auto")
    shard = ray.remote(max_retries=RETRIES, retry_exceptions=[Unfinished], scheduling_strategy="SPREAD")(run_shard)
    codes: list[int] = ray.get([shard.remote(options.arguments, index, options.shards) for index in range(options.shards)])
    return min((code for code in codes if code), default=0)


if __name__ == "__main__":
    sys.exit(main())
