"""Print shell completion for p4pf and p4pfctl.

bash:  source <(p4pf completion bash)
zsh:   source <(p4pf completion zsh)
"""

import argparse
import re
from collections.abc import Iterable, Iterator

from p4pf.cli.main import COMMANDS, parser_of
from p4pf.cli.pfctl import options as pfctl

_ZSH = "autoload -U +X compinit bashcompinit && compinit && bashcompinit"
# Where no list of words applies, `-o default` offers file names.
_SCRIPT = """\
_p4pf() {{
    local command=${{COMP_WORDS[0]##*/}} word=${{COMP_WORDS[COMP_CWORD]}} words=
    [ "$command" = p4pf ] && [ "$COMP_CWORD" -gt 1 ] && command=${{COMP_WORDS[1]}}
    case "$command ${{COMP_WORDS[COMP_CWORD-1]}} $word" in
{cases}
    esac
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _p4pf p4pf p4pfctl"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"))


def _cases() -> Iterator[tuple[str, Iterable[object]]]:
    """Patterns over the command, the previous word and the current one, with the words to offer."""
    yield "'p4pf '*", (*COMMANDS, "--help", "--version")
    yield (
        "'p4pfctl '*' -'*",
        dict.fromkeys(re.findall(r"(?<![\w-])--?[A-Za-z]+\b", pfctl.HELP.partition("\n\n")[2])),
    )
    values = {
        "-s": pfctl.SHOW,
        "-F": pfctl.FLUSH,
        "-T": pfctl.TABLE,
        "-o": pfctl.OPTIMIZE,
        "--dialect": pfctl.DIALECTS,
    }
    for flag, choices in values.items():
        yield f"'p4pfctl {flag} '*", choices
    for name in COMMANDS:
        actions = parser_of(name)._actions
        yield f"'{name} '*' -'*", [flag for action in actions for flag in action.option_strings]
        for action in actions:
            for flag in (action.option_strings or [name]) if action.choices else ():
                yield f"'{name} {flag} '*", action.choices or ()


def run(args: argparse.Namespace) -> int:
    cases = (f"        {pattern}) words='{' '.join(map(str, words))}' ;;" for pattern, words in _cases())
    if args.shell == "zsh":
        print(_ZSH)
    print(_SCRIPT.format(cases="\n".join(cases)))
    return 0
