from ..writing import each_case
from . import applications, false_alarms, nodes, operators, releases, stores, traffic

for build, folder in each_case(
    releases, stores, nodes, operators, traffic, applications, false_alarms
):
    build().write(folder)
