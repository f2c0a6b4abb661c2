"""Print shell completion for p4pf and p4pfctl.

bash:  source <(p4pf completion bash)
zsh:   source <(p4pf completion zsh)
"""

import argparse
import shlex

import shtab

from p4pf.cli.main import COMMANDS, parser_of, top_parser
from p4pf.cli.pfctl import options as pfctl


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"))


def _pfctl_parser() -> argparse.ArgumentParser:
    """Only to describe it: p4pfctl reads its flags with getopt, as pfctl does."""
    parser = argparse.ArgumentParser(prog="p4pfctl", add_help=False)
    for flag in pfctl.FLAGS:
        if flag.endswith("="):
            parser.add_argument(flag[:-1], choices=pfctl.CHOICES.get(flag[:-1]))
        else:
            parser.add_argument(flag, action="count")
    parser.add_argument("file", nargs="*")  # for what follows flags that are run together, such as -nvf
    return _with_files(parser)


def _with_files(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    for action in parser._actions:
        if not action.choices and action.nargs != 0:
            vars(action)["complete"] = shtab.FILE
    return parser


def run(args: argparse.Namespace) -> int:
    if args.shell == "zsh":
        print("(( $+functions[compdef] )) || { autoload -U compinit && compinit }")
    for parser in (top_parser({name: _with_files(parser_of(name)) for name in COMMANDS}), _pfctl_parser()):
        script = shtab.complete(parser, args.shell)
        # Sourced as it is, the script for zsh would run its completer instead of registering it.
        print(f"eval {shlex.quote(script)}" if args.shell == "zsh" else script)
    return 0
