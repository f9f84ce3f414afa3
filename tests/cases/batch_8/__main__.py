from ..writing import each_case
from . import applications, false_alarms, metrics_only, platform, stores
from .builder import World

for build, folder in each_case(applications, stores, platform, metrics_only, false_alarms):
    case = World(folder.name)
    build(case)
    case.write(folder)
