"""Runs pip, passing over every dependency on the packages that the first argument lists.

Pip has no option for that, and no stand-in package could meet every version that a plugin may ask for.
But it asks each requirement, direct or not, whether it applies here before fetching anything.
"""

import sys

from pip._internal.cli.main import main


def pass_over(names):
    from pip._internal.req.req_install import InstallRequirement
    from pip._vendor.packaging.utils import canonicalize_name

    applies = InstallRequirement.match_markers

    def match_markers(self, *arguments, **options):
        return canonicalize_name(self.name or "") not in names and applies(self, *arguments, **options)

    InstallRequirement.match_markers = match_markers


pass_over(sys.argv[1].split(","))
sys.exit(main(sys.argv[2:]))
