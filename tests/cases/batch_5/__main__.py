from ..writing import each_case
from . import applications, platform, quiet, releases

for build, folder in each_case(applications, platform, quiet, releases):
    build().write(folder)
