"""A Ray cluster of two nodes on loopback. It prints its address, and ends with standard input."""

import os
import sys

from troth.batch.ray_setup import LOOPBACK, NO_STATISTICS, without_api_server

if __name__ == "__main__":
    os.environ.update(LOOPBACK | NO_STATISTICS)
    from ray.cluster_utils import Cluster

    cluster = Cluster(enable_token_auth=False)
    try:
        with without_api_server():
            cluster.add_node(num_cpus=1, include_dashboard=False, no_monitor=True)
        cluster.add_node(num_cpus=1)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
