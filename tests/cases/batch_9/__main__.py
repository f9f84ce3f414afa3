from ..writing import each_case

# Importing them registers their cases.
from . import applications, builder, false_alarms, platform  # noqa: F401

for build, folder in each_case(builder):
    case = builder.Case(folder.name)
    build(case)
    case.write(folder)
