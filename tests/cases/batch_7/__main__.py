from ..writing import each_case
from . import applications, cluster, false_alarms, metrics_only
from .builder import Case

for build, folder in each_case(applications, cluster, false_alarms, metrics_only):
    case = Case(folder.name)
    build(case)
    case.write(folder)
