"""`edge-track doctor`"""

from edge_tracker.cli import checks
from edge_tracker.cli.options import Parser
from edge_tracker.runtime.board import Board


def report(board: Board) -> int:
    """Prints each finding as it is made, so that the last line shows where a bad driver hangs."""
    faults = 0
    for title, check in checks.SECTIONS.items():
        print(title)
        for finding in check(board):
            print(f"  {finding.status:<8}{finding.subject}: {finding.detail}", flush=True)
            if finding.cure:
                print(f"  {'':<8}-> {finding.cure}")
            faults += finding.status == "missing"
    print(f"{faults} missing" if faults else "Nothing that is needed is missing")
    return 1 if faults else 0


def run(arguments: list[str]) -> int:
    description = "Report the board, versions, cameras and GStreamer elements, with any cures."
    Parser("edge-track doctor", description).parse_args(arguments)
    return report(Board())
