"""The local suite, on a three-node NATS cluster."""

from sentinel_cli.local.processes import free_port
from sentinel_cli.local.suite import BUS, Suite
from sentinel_runtime import bus_access

NODES = [BUS, f"{BUS}-2", f"{BUS}-3"]


class ClusterSuite(Suite):
    def _start_bus(self):
        ports = {name: free_port() for name in NODES}
        routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports.values())
        for name, port in ports.items():
            cluster = f'cluster {{ name: bench, listen: "127.0.0.1:{port}", routes: [{routes}] }}'
            self._start_bus_node(name, f"server_name: {name}\n{cluster}\n")

    def bus(self, user=bus_access.OPERATOR):
        urls = ",".join(f"nats://127.0.0.1:{self.children.by_name[name].port}" for name in NODES)
        return super().bus(user).model_copy(update={"url": urls, "replicas": 3})
