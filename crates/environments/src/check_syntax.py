"""Prints the first syntax error in the files that the arguments name."""

import sys


def mistake(path):
    try:
        with open(path, "rb") as file:
            compile(file.read(), path, "exec", dont_inherit=True)
    except FileNotFoundError:
        return None  # Editors and version control remove files at any moment.
    except SyntaxError as error:
        return f"{path}:{error.lineno or 1}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"{path}:1: {str(error) or 'too deeply nested'}"
    except OSError as error:
        return f"{path}:1: {error.strerror}"
    return None


first = next(filter(None, map(mistake, sys.argv[1:])), "")
sys.stdout.buffer.write(first.encode(errors="surrogateescape"))
