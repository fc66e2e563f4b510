"""Name every changed, missing and extra file of a release."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "release", nargs="?", metavar="DIR", help="a folder or a Hub name (default: the embedded release)"
    )


def run(args: argparse.Namespace) -> int:
    from medroute.release import manifest
    from medroute.release.locate import locate

    folder = locate(args.release)
    if differences := manifest.verify(folder):
        print(*differences.lines(), f"{folder} is NOT as it was frozen.", sep="\n")
        return 1
    print(f"{folder}: all {len(manifest.read_manifest(folder))} files are as they were frozen.")
    print(f"release digest: {manifest.digest(folder)}")
    print(f"SHA-256 of {manifest.MANIFEST}: {manifest.sha256(folder / manifest.MANIFEST)}")
    return 0
