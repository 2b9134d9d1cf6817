"""Makes editable installs import a worktree's code in place of the original's.

Python runs this module at start-up, after it has read its .pth files. The file "folders" beside it names the top of the
original repository and that of the worktree, with a NUL between them.
"""
import os
import sys

HERE = os.path.dirname(__file__)
PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def read(path):
    try:
        with open(path, "rb") as file:
            data = file.read()
    except EnvironmentError:
        return ""
    return data if isinstance(data, str) else os.fsdecode(data)


ORIGINAL, _, WORKTREE = read(os.path.join(HERE, "folders")).partition("\0")


def follow(path):
    """Returns the worktree's counterpart of a path in the original, if it has one. Installed packages stay."""
    if not os.path.isabs(path) or os.path.basename(path) in PACKAGE_FOLDERS or (path + os.sep).startswith(WORKTREE + os.sep):
        return path
    for name in (os.path.normpath(path), os.path.realpath(path)):
        moved = WORKTREE + name[len(ORIGINAL):]
        if (name + os.sep).startswith(ORIGINAL + os.sep) and (os.path.exists(moved) or os.path.exists(moved + ".py")):
            return moved
    return path


def follow_search_path():
    """Covers .pth files. They are read again because Python drops a folder that is missing, as the original is in a sandbox."""
    sys.path[:] = [follow(path) for path in sys.path if path != HERE]
    for folder in [path for path in sys.path if os.path.basename(path) in PACKAGE_FOLDERS and os.path.isdir(path)]:
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
            for line in read(os.path.join(folder, name)).splitlines():
                path = os.path.join(folder, line.rstrip())
                moved = follow(path)
                if moved != path and moved not in sys.path:
                    sys.path.append(moved)


def follow_finders():
    """Covers the import hooks of setuptools, and those of the package editables, which Hatch and PDM use."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            follow_values(getattr(module, "MAPPING", {}))
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(follow, paths)
    for finder in sys.meta_path:
        follow_values(getattr(finder, "_redirections", {}))


def follow_values(paths):
    for name in paths:
        paths[name] = follow(paths[name])


def run_shadowed_module():
    """Runs the sitecustomize that Python would have found without this one."""
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        pass
    finally:
        sys.modules.setdefault(__name__, own)


follow_search_path()
follow_finders()
run_shadowed_module()
