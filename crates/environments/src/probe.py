"""Describes this interpreter. Runs on any version, so that one that is too old can say so."""

import sys

# The empty entry is the project's folder, which may hold a json.py of its own.
sys.path[:] = [folder for folder in sys.path if folder]


def describe():
    import json
    import os
    import platform
    import site
    import sysconfig

    # What .pth files add is left out: those change while the interpreter doesn't.
    sites = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    sites += site.getsitepackages()
    sites += [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    implementation = getattr(sys, "implementation", None)
    markers = {
        "implementation_name": implementation.name if implementation else "",
        "implementation_version": "{}.{}.{}".format(*implementation.version) if implementation else "0",
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_release": platform.release(),
        "platform_system": platform.system(),
        "platform_version": platform.version(),
        "python_full_version": "{}.{}.{}".format(*sys.version_info),
        "python_version": "{}.{}".format(*sys.version_info),
        "sys_platform": sys.platform,
    }
    is_base = sys.prefix == getattr(sys, "base_prefix", sys.prefix)
    managed = is_base and os.path.exists(os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED"))
    facts = {"executable": sys.executable, "markers": markers, "sites": sites, "externally_managed": managed}
    return json.dumps(facts)


# A .pth file may have printed half a line.
print("\n" + describe())
