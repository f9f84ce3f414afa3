from ..writing import each_case
from . import applications, false_alarms, nodes, platform, releases, stores

for build, folder in each_case(releases, stores, platform, nodes, applications, false_alarms):
    build().write(folder)
