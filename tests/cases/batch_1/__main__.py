from ..writing import each_case
from . import applications, false_alarms, machines, objects, operators, releases

for build, folder in each_case(releases, machines, objects, operators, applications, false_alarms):
    build().write(folder)
