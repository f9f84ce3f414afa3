from ..writing import each_case
from . import applications, false_alarms, nodes, operators, releases, stores

for build, folder in each_case(applications, false_alarms, nodes, operators, releases, stores):
    build().write(folder)
