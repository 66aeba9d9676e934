"""`toolpen inspect`: show what an image holds, without running it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ref", metavar="REF", help="an archive, a Docker image, or a reference in a registry"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--sbom", action="store_true", help="print the CycloneDX bill of materials")
    parser.add_argument(
        "--verify-key",
        metavar="KEY",
        help="refuse a pack that this cosign public key has not signed",
    )


def run(arguments: argparse.Namespace) -> int:
    import json

    from toolpen.cli.progress import progress
    from toolpen_runtime.image.store import summary
    from toolpen_runtime.packs.references import open_built_image

    with progress():
        image = open_built_image(arguments.ref, verify_key=arguments.verify_key)
    if arguments.sbom:
        print(json.dumps(summary.bill_of_materials(image), indent=2))
    elif arguments.json:
        print(json.dumps(summary.as_json(image), indent=2))
    else:
        print(summary.as_text(image))
    return 0
