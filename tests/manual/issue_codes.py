"""Find the code of every issue that a package can raise, by reading its source."""

import ast
from typing import NamedTuple


class Call(NamedTuple):
    """A call that makes an issue: its file, and its argument `code`."""

    path: str
    code: ast.expr


def _parameters(function):
    names = [argument.arg for argument in function.args.args + function.args.kwonlyargs]
    return [name for name in names if name not in ("self", "cls")]


def _name(function):
    """Methods get a dot, since a function may have the same name."""
    is_method = any(argument.arg == "self" for argument in function.args.args)
    return f".{function.name}" if is_method else function.name


def _calls(node, function=None):
    """Yield every call beneath a node, with the innermost function round it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Call):
            yield child, function
        yield from _calls(child, child if isinstance(child, ast.FunctionDef) else function)


def _code_of(call, makers):
    """The call's argument `code`, or None if it makes no issue or leaves the code at its default."""
    if isinstance(call.func, ast.Attribute) and ast.unparse(call.func) != "warnings.warn":
        position = makers.get(f".{call.func.attr}", makers.get(call.func.attr))
    else:
        position = makers.get(ast.unparse(call.func))
    if position is None:
        return None
    if position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == "code"), None)


def calls_that_make_issues(trees, classes):
    """Every call of one of the classes, or of a function that hands its own `code` on to one.

    The default of such a function's `code` counts as a call too.
    """
    every_call = []
    for path, tree in trees.items():
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        # A file may have its own function under the name of one that makes issues.
        unrelated = {_name(each) for each in functions if "code" not in _parameters(each)}
        for call, function in _calls(tree):
            if not (isinstance(call.func, ast.Name) and call.func.id in unrelated):
                every_call.append((path, call, function))
    makers = dict.fromkeys(classes, 0)
    known = 0
    while known < len(makers):
        known = len(makers)
        found = []
        for path, call, function in every_call:
            code = _code_of(call, makers)
            if code and function and ast.unparse(code) == "code" and "code" in _parameters(function):
                makers[_name(function)] = _parameters(function).index("code")
                defaults = zip(reversed(function.args.args), reversed(function.args.defaults), strict=False)
                found += [Call(path, default) for name, default in defaults if name.arg == "code"]
            elif code:
                found.append(Call(path, code))
    return found


def codes_of(expression, path, trees):
    """The codes that an expression in a file can be, or None if the source does not make that plain.

    A variable part of a code is written in capitals, as in looks_like_PARADIGM.
    """
    match expression:
        case ast.Constant(str(code)):
            return {code}
        case ast.JoinedStr(parts):
            names = (
                part.value if isinstance(part, ast.Constant) else ast.unparse(part.value).upper()
                for part in parts
            )
            return {"".join(names)}
        case ast.Attribute(attr="code"):
            return set()  # It is another issue's.
        case ast.IfExp(body=first, orelse=second):
            both = [codes_of(first, path, trees), codes_of(second, path, trees)]
            return None if None in both else set.union(*both)
        case ast.Name(name):
            for line in trees[path].body:
                if isinstance(line, ast.ImportFrom) and name in (each.name for each in line.names):
                    return codes_of(expression, f"{line.module.replace('.', '/')}.py", trees)
                if isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) == name:
                    return codes_of(line.value, path, trees)
    return None
